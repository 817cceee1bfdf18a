"""Finding the outside programs that some tests need."""

import os
import shutil
import sys
from pathlib import Path

import pytest


def missing(reason):
    """Skip the test, or fail it where every outside part is required, as in CI."""
    if os.environ.get("SHIFTWATCH_TEST_REQUIRE") == "1":
        pytest.fail(f"{reason} SHIFTWATCH_TEST_REQUIRE=1 forbids skipping.", pytrace=False)
    pytest.skip(reason)


def program(*names):
    """The path of the first of `names` on PATH, in a conda environment or in Debian's places."""
    folders = [
        *os.get_exec_path(),
        Path(os.environ.get("CONDA_PREFIX", sys.prefix), "bin"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        "/usr/sbin",
    ]
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
            return found
    return missing(f"{names[0]} is not installed.")

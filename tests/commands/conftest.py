from typing import NamedTuple

import pytest

from shiftwatch import cli
from tests.support.events import expo_csv
from tests.support.service import unique

QUICK = {"toys": 200, "widths": [0.5], "centres": 20, "scan": False, "window": 1}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def shiftwatch(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder and with caches of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHIFTWATCH_CACHE_DIR", str(tmp_path / "cache"))

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            cli.main(list(map(str, arguments)))
        return Outcome(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def monitor(embedded, monkeypatch):
    """A new monitor of the feature x, on the service that the environment now names."""
    monkeypatch.setenv("SHIFTWATCH_URL", embedded.url)
    monkeypatch.setenv("SHIFTWATCH_TOKEN", embedded.token)
    return embedded.add_monitor(unique("daq"), expo_csv(5000, seed=0), QUICK)["name"]

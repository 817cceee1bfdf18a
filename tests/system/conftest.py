import contextlib

import pytest

from shiftwatch_backend.config import Config
from shiftwatch_backend.opening import open_service
from shiftwatch_backend.system.backup import restore
from tests.support.inprocess import open_api
from tests.system.make_stored import FOLDER

SMALL_BACKUP = FOLDER / "0.1.0.zip"


@pytest.fixture
def open_restored():
    """Restores a backup, and gives an administrator's client. No jobs or timers run."""
    with contextlib.ExitStack() as stack:

        def opened(folder, backup=SMALL_BACKUP, **config):
            with contextlib.closing(open_service(Config(data_dir=folder, **config))) as service:
                restore(service, backup)
            return stack.enter_context(open_api(folder, **config))

        yield opened

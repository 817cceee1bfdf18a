import errno
import functools
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from shiftwatch_backend.files import isolation, read_events
from shiftwatch_stats.errors import InputError
from tests.files.forms import content, events, values

EVENTS = events(50)


@pytest.mark.parametrize("ending", [signal.SIGSEGV, signal.SIGALRM])
def test_a_reader_that_crashes_or_hangs_costs_only_its_own_file(ending):
    with pytest.raises(InputError, match="The file is damaged"):
        isolation.run(functools.partial(signal.raise_signal, ending), 0)
    assert values(read_events(content("hdf5 blosc", EVENTS))) == EVENTS.to_dict("list")


def test_a_reader_that_is_ended_from_outside_does_not_blame_the_file():
    with pytest.raises(ChildProcessError, match="status 9"):
        isolation.run(functools.partial(os._exit, 9), 0)


@pytest.mark.parametrize("fault", [ImportError(), MemoryError(), OSError(errno.EIO, "I/O error")])
def test_a_fault_of_the_machine_is_not_put_down_to_the_file(monkeypatch, fault):
    monkeypatch.setattr("shiftwatch_backend.files.formats.Format.open", Mock(side_effect=fault))
    with pytest.raises(type(fault)):
        read_events(content("csv", EVENTS))


def test_a_large_file_is_parsed_outside_the_interpreter_that_threads_share(monkeypatch):
    monkeypatch.setattr(isolation, "LARGE_BYTES", 100)
    monkeypatch.setattr("shiftwatch_backend.files.formats.Format.open", None)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read_events, content("csv", EVENTS)).result()
    assert values(reading) == EVENTS.to_dict("list")

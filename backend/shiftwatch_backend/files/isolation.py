"""Reads a file in a process of its own, where it can neither crash nor stall the caller.

multiprocessing would import the caller's script again, and may not be used in a Celery worker.
"""

import atexit
import contextlib
import pickle
import queue
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import IO

import pyarrow as pa

from shiftwatch_backend.files.report import Reading
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Sample

LARGE_BYTES = 2**22
_SECONDS = 60
_SLOWEST_BYTES_PER_SECOND = 2**18
_SERVE = f"from {__name__} import serve; serve()"


class _Reader:
    def __init__(self) -> None:
        # -P keeps the working folder, which may hold anything, out of the import path.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def ask(self, job: Callable[[], Reading], seconds: int) -> Reading | Exception:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        _send((job, seconds), self.process.stdin)
        report = pickle.load(self.process.stdout)
        if isinstance(report, Exception):
            return report
        columns = {column.name: pickle.load(self.process.stdout) for column in report.columns}
        return Reading(Sample(columns), report)

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self.process:
            self.process.kill()


_idle: queue.SimpleQueue[_Reader] = queue.SimpleQueue()


def run(job: Callable[[], Reading], size: int) -> Reading:
    """The job's outcome, for a file of `size` bytes. Processes are kept for the next small file."""
    reader = _take()
    try:
        outcome = reader.ask(job, _SECONDS + size // _SLOWEST_BYTES_PER_SECOND)
    except BaseException as error:
        reader.close()
        if isinstance(error, EOFError | pickle.UnpicklingError):
            raise _died(reader.process.returncode) from None
        raise
    if size > LARGE_BYTES:
        reader.close()
    else:
        _idle.put(reader)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def serve() -> None:
    """The other side: answer jobs until the caller goes away."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while requests.peek(1):  # type: ignore[union-attr]
        job, seconds = pickle.load(requests)
        signal.alarm(seconds)
        try:
            sample, report = job()
        except (InputError, OSError, ImportError, MemoryError) as error:
            _send(error, replies)
        else:
            _send(report, replies)
            # Each column is let go once it is sent, so the two sides hold about one copy in all.
            columns = list(sample.columns.values())
            del sample
            while columns:
                _send(columns.pop(0), replies)
                pa.default_memory_pool().release_unused()
        signal.alarm(0)


def _take() -> _Reader:
    with contextlib.suppress(queue.Empty):
        while (reader := _idle.get_nowait()).process.poll() is not None:
            reader.close()
        return reader
    return _Reader()


def _send(item: object, pipe: IO[bytes]) -> None:
    pickle.dump(item, pipe, protocol=5)
    pipe.flush()


def _died(status: int) -> Exception:
    if status in (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT, -signal.SIGFPE):
        return InputError("The file is damaged: the library that reads it crashed. Write it again.")
    if status == -signal.SIGALRM:
        return InputError("The file is damaged: reading it did not come to an end. Write it again.")
    return ChildProcessError(f"The process that read the file ended with status {status}.")


@atexit.register
def _close_idle() -> None:
    while not _idle.empty():
        _idle.get().close()

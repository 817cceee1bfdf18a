"""A lane's process. All that it does is compute, so a crash there costs one attempt at one job."""

import gc
import multiprocessing
import os
import signal
import threading
import traceback
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any

from shiftwatch_backend.config import Config
from shiftwatch_backend.errors import is_disk_full
from shiftwatch_backend.jobs.tables import Lane
from shiftwatch_stats.errors import InputError

_NICENESS: dict[Lane, int] = {"live": 0, "calibration": 12, "analysis": 15}
_IDLE_SECONDS = 5


class Child:
    """The runner's end. Messages are (what, content) pairs."""

    def __init__(self, config: Config, lane: Lane) -> None:
        # CUDA does not survive a fork.
        spawning = multiprocessing.get_context("spawn")
        self.pipe, theirs = spawning.Pipe()
        self.process = spawning.Process(target=_main, args=(config, lane, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def end(self) -> str:
        """Kill the process, and say how it ended."""
        self.process.kill()
        self.process.join()
        self.pipe.close()
        code = self.process.exitcode or 0
        return f"signal {signal.Signals(-code).name}" if code < 0 else f"exit status {code}"


def _main(config: Config, lane: Lane, runner: Connection) -> None:
    # Ctrl-C and service managers signal the whole group, but the runner decides when a job ends.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _share_the_cores(lane)

    # torch reads its thread settings when it is imported.
    from shiftwatch_stats.device import default_device
    from shiftwatch_stats.engine import release_memory
    from shiftwatch_worker.context import Context

    gc.freeze()  # A full collection of all that torch imports would hold up a verdict.
    context = Context(config, runner)
    runner.send(("device", str(default_device())))
    while True:
        try:
            if lane != "live" and not runner.poll(_IDLE_SECONDS):
                release_memory()
            function, task = runner.recv()
        except EOFError:
            return
        try:
            runner.send(("done", resolve_name(function)(task, context)))
        except Exception as error:
            runner.send(described(error))


def described(error: Exception) -> tuple[str, Any]:
    """The message for an error. Bad input is not worth another attempt."""
    if isinstance(error, InputError):
        return "refused", str(error)
    if is_disk_full(error):
        return "disk full", None
    return "error", (f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def _share_the_cores(lane: Lane) -> None:
    os.nice(_NICENESS[lane])
    if lane == "live":
        os.environ.setdefault(
            "OMP_NUM_THREADS", str(min(4, max(1, (os.process_cpu_count() or 1) // 2)))
        )


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

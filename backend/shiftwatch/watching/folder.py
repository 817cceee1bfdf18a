"""Finds the files that are finished. It polls, since network file systems send no events."""

import contextlib
import fcntl
import signal
import stat
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from shiftwatch.watching.journal import Stamp
from shiftwatch.watching.pattern import Pattern


class Found(NamedTuple):
    name: str
    stamp: Stamp
    labels: dict[str, Any]


class Folder:
    """A file is finished when it has not changed for `settle` seconds and nobody writes to it."""

    def __init__(self, path: Path, pattern: Pattern, settle: float) -> None:
        self.path = path
        self._pattern = pattern
        self._settle = settle
        self._unchanged_since: dict[tuple[str, Stamp], float] = {}
        self.unfinished = 0

    def finished(self, is_new: Callable[[str, Stamp], bool]) -> list[Found]:
        """The new files, in order of run, sequence and time of writing."""
        now = time.monotonic()
        new = [file for file in self._listing() if is_new(file.name, file.stamp)]
        # The watcher's own clock decides, since a file server's may be off.
        since = {file[:2]: self._unchanged_since.get(file[:2], now) for file in new}
        self._unchanged_since = since
        ready = [
            file
            for file in new
            if now - since[file[:2]] >= self._settle and not _is_written_to(self.path / file.name)
        ]
        self.unfinished = len(new) - len(ready)
        return sorted(ready, key=_order)

    def _listing(self) -> list[Found]:
        files = []
        with contextlib.suppress(OSError):
            for path in self.path.glob("*/" * self._pattern.depth + "*"):
                name = "/".join(path.parts[-1 - self._pattern.depth :])
                if (labels := self._pattern.labels(name)) is not None and (stamp := stamp_of(path)):
                    files.append(Found(name, stamp, labels))
        return files


def stamp_of(path: Path) -> Stamp | None:
    """None for what is no file, or is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def _order(file: Found) -> tuple[int, int, int, str]:
    run, sequence = file.labels.get("run", 0), file.labels.get("sequence", 0)
    return run, sequence, file.stamp.modified_ns, file.name


def _is_written_to(path: Path) -> bool:
    """Linux refuses a read lease on a file that is open for writing, to the file's owner."""
    if sys.platform != "linux":
        return False
    try:
        with path.open("rb") as file:
            # A writer that comes during the lease raises a signal; this one is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False

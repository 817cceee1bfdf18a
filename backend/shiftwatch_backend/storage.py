"""Files in the data folder. The database names them by their path within it."""

import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shiftwatch_backend.config import MIB, Config
from shiftwatch_backend.errors import DiskFull

SCRATCH = "incoming"
_ABANDONED_SECONDS = 6 * 3600


class Storage:
    def __init__(self, config: Config) -> None:
        self.root = config.data_dir
        self._reserve = config.min_free_bytes

    def path(self, key: str) -> Path:
        return self.root / key

    def put(self, folder: str, content: bytes | Path) -> str:
        """Store a new file durably, and return its key. A path from `scratch` is moved."""
        key = f"{folder}/{uuid.uuid4().hex}"
        self.write(key, content)
        return key

    def write(self, key: str, content: bytes | Path, *, durable: bool = True) -> None:
        """Readers see the whole file or none. If `durable`, it also outlasts a power cut."""
        path = self.path(key)
        self._make_folder(path.parent)
        with self.scratch() as partial:
            if isinstance(content, bytes):
                partial.write_bytes(content)
            else:
                content.replace(partial)
            if durable:
                _sync(partial)
            partial.replace(path)
        if durable:
            _sync(path.parent)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A name for a file that is being written, and that is gone after the `with`."""
        self._make_folder(self.path(SCRATCH))
        path = self.path(f"{SCRATCH}/{uuid.uuid4().hex}")
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def clear_scratch(self) -> None:
        """Delete what killed processes left half written."""
        for path in self.path(SCRATCH).glob("*"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.path(key).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.path(folder), ignore_errors=True)

    def require_room(self, n_bytes: int) -> None:
        """Refuse new events while there is still room to judge those already accepted."""
        free = shutil.disk_usage(self.root).free
        if free - n_bytes < self._reserve:
            raise DiskFull(
                f"The data folder's disk is full: {free // MIB} MiB are free, and "
                f"{self._reserve // MIB} MiB are kept in reserve. Nothing was stored. "
                "Free some space or shorten the retention, then send the file again."
            )

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            _sync(folder.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

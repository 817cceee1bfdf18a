"""Files in the data folder. The database names them by their path within it."""

import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from shiftwatch_backend.config import MIB, Config
from shiftwatch_backend.errors import DiskFull


class Storage:
    def __init__(self, config: Config) -> None:
        self.root = config.data_dir
        self._reserve = config.min_free_bytes

    def path(self, key: str) -> Path:
        return self.root / key

    def put(self, folder: str, content: bytes | BinaryIO) -> str:
        """Store a new file durably, and return its key."""
        key = f"{folder}/{uuid.uuid4().hex}"
        self.write(key, content)
        return key

    def write(self, key: str, content: bytes | BinaryIO, *, durable: bool = True) -> None:
        """Readers see the whole file or none. If `durable`, it also outlasts a power cut."""
        path = self.path(key)
        self._make_folder(path.parent)
        partial = path.with_name(f"{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    shutil.copyfileobj(content, file, MIB)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        if durable:
            _sync(path.parent)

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


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

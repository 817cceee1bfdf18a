"""Remembers across restarts which files were sent.

A file is noted only after the service has it. If the watcher dies in between, it sends the file
again and the service knows the repeat.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from shiftwatch_stats.errors import InputError


class Stamp(NamedTuple):
    size: int
    modified_ns: int


class Entry(NamedTuple):
    stamp: Stamp
    digest: str


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        rows = database.execute("SELECT name, size, modified_ns, digest FROM sent")
        self.sent = {
            json.loads(name): Entry(Stamp(*stamp), digest) for name, *stamp, digest in rows
        }

    def add(self, name: str, entry: Entry) -> None:
        # As JSON, a name that is not valid Unicode can be stored too.
        row = (json.dumps(name), *entry.stamp, entry.digest)
        self._database.execute("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?)", row)
        self.sent[name] = entry


def default_path(*identity: object) -> Path:
    name = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    return user_state_path("shiftwatch") / f"watch-{name}.sqlite"


@contextmanager
def opened(path: Path) -> Iterator[Journal]:
    """The journal, locked against a second watcher for as long as it is open."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(path, timeout=1, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise _unusable(path, error) from None
    with closing(database):
        try:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS sent (name PRIMARY KEY, size, modified_ns, digest);"
                "COMMIT;"
            )
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"Another `shiftwatch watch` is using {path}.") from None
            raise _unusable(path, error) from None
        yield Journal(database)


def _unusable(path: Path, error: Exception) -> InputError:
    return InputError(f"The journal {path} cannot be used: {error}. Name another with --journal.")

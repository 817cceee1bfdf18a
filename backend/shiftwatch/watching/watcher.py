"""Sends a folder's finished files in order, whatever happens to the service or to one file."""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shiftwatch.client import Client
from shiftwatch.errors import Refused, Unavailable
from shiftwatch.watching.folder import Folder, Found, stamp_of
from shiftwatch.watching.journal import Entry, Journal, Stamp
from shiftwatch_stats.errors import InputError

_POLL_SECONDS = 0.25
_LONGEST_PAUSE = 15
_FILES_FAULT = (400, 409, 413, 415, 422)
# A file on which the service itself fails this often must not hold up the others for ever.
_SERVER_ERRORS = 5


@dataclass
class Watcher:
    client: Client
    monitor: str
    folder: Folder
    journal: Journal
    options: dict[str, Any]
    """Passed to every upload, unless the file's name says otherwise."""
    say: Callable[[str], None]
    refused: dict[str, Stamp] = field(default_factory=dict)
    """Tried again once they change, and after a restart."""
    _server_errors: Counter[str] = field(default_factory=Counter)

    def run(self, *, once: bool) -> None:
        """Send files until stopped or, with `once`, until none is left."""
        failures = 0
        while True:
            started = time.monotonic()
            files = self.folder.finished(self._is_new)
            # Listing a huge folder may take a tenth of the time, and no more.
            pause = max(_POLL_SECONDS, 9 * (time.monotonic() - started))
            try:
                for file in files:
                    self._send(file)
                    failures = 0
            except (Refused, Unavailable) as error:
                if once:
                    raise
                if failures == 0:
                    self.say(f"{error} The files wait, and will be sent when it is possible.")
                failures += 1
                pause = min(_POLL_SECONDS * 2 ** min(failures, 10), _LONGEST_PAUSE)
            if once and not self.folder.unfinished:
                return
            time.sleep(pause)

    def _is_new(self, name: str, stamp: Stamp) -> bool:
        sent = self.journal.sent.get(name)
        return stamp not in (sent and sent.stamp, self.refused.get(name))

    def _send(self, file: Found) -> None:
        path = self.folder.path / file.name
        if stamp_of(path) != file.stamp:
            return
        try:
            if self._was_sent(file, path):
                return
            digest = _digest(path, file.stamp.size)
            labels = self.options | file.labels
            identified = None not in (labels.get("run"), labels.get("sequence"))
            key = hashlib.sha256(os.fsencode(file.name + digest)).hexdigest()
            batch = self.client.upload(
                self.monitor, path, key=None if identified else key, **labels
            )
        except Unavailable as error:
            self._server_errors[file.name] += error.status == 500
            if self._server_errors[file.name] < _SERVER_ERRORS:
                raise
            self._refuse(file, error)
        except (InputError, OSError) as error:
            if isinstance(error, Refused) and error.status not in _FILES_FAULT:
                raise
            self._refuse(file, error)
        else:
            self.journal.add(file.name, Entry(file.stamp, digest))
            self.refused.pop(file.name, None)
            self.say(f"{file.name}: sent as batch {batch['id']}.")

    def _was_sent(self, file: Found, path: Path) -> bool:
        """Whether the file still starts with what was sent under its name."""
        sent = self.journal.sent.get(file.name)
        if sent is None or sent.stamp.size == 0 or _digest(path, sent.stamp.size) != sent.digest:
            return False
        if file.stamp.size == sent.stamp.size:
            self.journal.add(file.name, Entry(file.stamp, sent.digest))
            return True
        raise InputError(
            "It grew after it was sent, and is not counted twice. Raise --settle, or write files "
            "under a name that ends in .tmp and rename them when they are complete."
        )

    def _refuse(self, file: Found, error: Exception) -> None:
        self.refused[file.name] = file.stamp
        self.say(f"{file.name}: refused. {error}")


def _digest(path: Path, size: int) -> str:
    """Of the file's first `size` bytes."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(size - file.tell(), 2**20)):
            digest.update(block)
    return digest.hexdigest()

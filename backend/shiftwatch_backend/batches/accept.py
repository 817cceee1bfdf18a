"""Taking a batch in: admit, read, store, commit. Only then is the upload answered."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio import to_thread
from cachetools import LRUCache
from sqlalchemy import bindparam, select
from sqlalchemy.exc import OperationalError

from shiftwatch_backend.api.uploads import digest_of, size_of
from shiftwatch_backend.batches import queries
from shiftwatch_backend.batches.appending import append, require_short_queue
from shiftwatch_backend.batches.identity import identity_of
from shiftwatch_backend.batches.schemas import Labels, Receipt
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import Conflict, is_disk_full
from shiftwatch_backend.events import BatchFile, BatchReader
from shiftwatch_backend.files import Reading, read_events, write_events
from shiftwatch_backend.monitors.lookup import no_monitor
from shiftwatch_backend.monitors.tables import Monitor, Revision, folder_of
from shiftwatch_backend.service import Service
from shiftwatch_stats.errors import InputError

_LARGEST_GROUP = 50

_ADMISSION = (
    select(Monitor.id, Monitor.accepted - Monitor.advanced, Revision.id, Revision.number)
    .outerjoin(
        Revision,
        (Revision.monitor_id == Monitor.id)
        & (Revision.status == "active")
        & Revision.condition.is_not_distinct_from(bindparam("condition")),
    )
    .where(Monitor.name == bindparam("name"))
)


@dataclass(frozen=True)
class Admission:
    """A monitor with room for a batch. It has no revision for a condition that it does not know."""

    name: str
    monitor_id: int
    revision_id: int | None
    revision: int | None
    reader: BatchReader | None


@dataclass
class Stored:
    """A batch whose file is on disk, and whose row is yet to be committed."""

    admission: Admission
    batch: Batch
    key: str | None
    outcome: Batch | Exception | None = None
    """The batch itself, the one that it repeats, or the refusal."""


class Inbox:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._readers: LRUCache[int, BatchReader] = LRUCache(2000)
        self._readers_lock = threading.Lock()
        self._pending: dict[int, list[Stored]] = defaultdict(list)
        self._turns: dict[int, anyio.Lock] = defaultdict(anyio.Lock)

    def admit(self, name: str, labels: Labels) -> Admission:
        """The refusals that need no look at the file."""
        asked = {"name": name, "condition": labels.condition}
        with self._service.reading() as session:
            connection = session.connection()
            found = connection.execute(_ADMISSION, asked).first() if name.isprintable() else None
        if found is None:
            raise no_monitor(name)
        monitor_id, backlog, revision_id, number = found
        require_short_queue(self._service, name, backlog)
        reader = None if revision_id is None else self._reader(revision_id)
        return Admission(name, monitor_id, revision_id, number, reader)

    def store(self, name: str, labels: Labels, key: str | None, source: bytes | Path) -> Stored:
        admission = self.admit(name, labels)
        report = self._read(admission, source, labels.table).report
        batch = Batch(
            **labels.model_dump(exclude={"wait"}),
            monitor_id=admission.monitor_id,
            # The revision that has read the file judges it, even if another now takes over.
            revision_id=admission.revision_id,
            digest=digest_of(source),
            n_events=report.n_events,
            n_bytes=size_of(source),
            read=report.model_dump(mode="json"),
        )
        batch.identity = identity_of(batch, key, empty=report.n_rows == 0)
        folder = f"{folder_of(admission.monitor_id)}/{utcnow():%Y-%m-%d}"
        batch.file = self._service.storage.put(folder, source)
        return Stored(admission, batch, key)

    async def commit(self, stored: Stored) -> Receipt:
        """Uploads that arrive while their monitor's last commit is under way share the next."""
        monitor_id = stored.admission.monitor_id
        pending = self._pending[monitor_id]
        pending.append(stored)
        async with self._turns[monitor_id]:
            while stored.outcome is None:
                group, pending[:] = pending[:_LARGEST_GROUP], pending[_LARGEST_GROUP:]
                await to_thread.run_sync(self._commit_group, group)
        if stored.outcome is stored.batch and not stored.batch.finished:
            revision, name = stored.admission.revision, stored.admission.name
            return queries.describe(Receipt, stored.batch, None, revision, name, 0)
        return await to_thread.run_sync(self._unusual_receipt, stored, stored.outcome)

    def _commit_group(self, group: list[Stored]) -> None:
        outcomes: list[Batch | Exception]
        try:
            with self._service.writing() as session:
                outcomes = append(session, [stored.batch for stored in group])
        except Exception as error:
            outcomes = [error] * len(group)
        for stored, outcome in zip(group, outcomes, strict=True):
            stored.outcome = outcome

    def _unusual_receipt(self, stored: Stored, outcome: Batch | Exception) -> Receipt:
        # If the connection broke during the commit, the batch may be there and need its file.
        unsure = isinstance(outcome, OperationalError) and not is_disk_full(outcome)
        try:
            if isinstance(outcome, Exception):
                raise outcome
            if outcome.digest != stored.batch.digest and not self._same_events(stored, outcome):
                named = "Idempotency-Key" if stored.key else "run, sequence and source"
                raise Conflict(
                    f"Batch {outcome.id} has the same {named} but other events. Nothing was "
                    "stored. Give each batch its own sequence, source or Idempotency-Key."
                )
        finally:
            if outcome is not stored.batch and not unsure:
                self._service.storage.delete(stored.batch.files)
        with self._service.reading() as session:
            receipt = queries.one(session, Receipt, outcome.id)
        receipt.duplicate = outcome is not stored.batch
        return receipt

    def _same_events(self, stored: Stored, first: Batch) -> bool:
        """Other bytes may hold the same events, as when a retry has compressed them anew."""

        def events(batch: Batch) -> bytes:
            path = BatchFile.of(batch).path(self._service.config)
            return write_events(self._read(stored.admission, path, batch.table).sample)

        try:
            return first.n_events == stored.batch.n_events and events(first) == events(stored.batch)
        except InputError:
            return False

    def _read(self, admission: Admission, source: bytes | Path, table: str | None) -> Reading:
        if admission.reader is None:
            return read_events(source, table=table, limits=self._service.config.limits)
        return admission.reader.read(source, table, self._service.config)

    def _reader(self, revision_id: int) -> BatchReader:
        with self._readers_lock:
            if revision_id not in self._readers:
                with self._service.reading() as session:
                    revision = session.get_one(Revision, revision_id)
                    self._readers[revision_id] = BatchReader.of(revision)
            return self._readers[revision_id]

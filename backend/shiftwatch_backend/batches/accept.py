"""Taking a batch in. Once `accept` returns, the batch is on disk and will be judged, once."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms import hooks
from shiftwatch_backend.api.uploads import digest_of, size_of
from shiftwatch_backend.batches.fitting import Fitted, finish, queue_fit
from shiftwatch_backend.batches.schemas import Labels
from shiftwatch_backend.batches.tables import Batch, Verdict
from shiftwatch_backend.calibration.nulls import retry_failed
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import Busy, Conflict, Gone, is_disk_full
from shiftwatch_backend.events import BatchReader
from shiftwatch_backend.files import Reading, read_events, write_events
from shiftwatch_backend.monitors.lookup import monitor_named, revision_for, revision_numbered
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.references.health import check_size
from shiftwatch_backend.service import Service
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.results import Result


@dataclass(frozen=True)
class Admission:
    """A monitor that has room for a batch, and how it reads one."""

    monitor: Monitor
    reader: BatchReader | None
    """None if the monitor has no reference for the batch's condition."""
    revision: int | None


def admit(service: Service, name: str, labels: Labels) -> Admission:
    """The refusals that need no look at the file, and so come before it is received."""
    with service.reading() as session:
        monitor = monitor_named(session, name)
        _require_short_queue(service, monitor)
        revision = revision_for(session, monitor.id, labels.condition)
        if revision is None:
            return Admission(monitor, None, None)
        return Admission(monitor, BatchReader.of(revision), revision.number)


def accept(
    service: Service, admission: Admission, labels: Labels, key: str | None, source: bytes | Path
) -> tuple[Batch, bool]:
    """The batch, and whether it had been accepted before."""
    reading = _read(service, admission, source, labels.table)
    batch = Batch(
        **labels.model_dump(exclude={"wait"}),
        digest=digest_of(source),
        n_events=reading.report.n_events,
        n_bytes=size_of(source),
        read=reading.report.model_dump(mode="json"),
    )
    batch.identity = _identity(batch, key, empty=reading.report.n_rows == 0)
    stored = service.storage.put(f"{admission.monitor.folder}/{utcnow():%Y-%m-%d}", source)
    batch.file = stored
    try:
        with service.writing() as session:
            monitor = monitor_named(session, admission.monitor.name, lock=True)
            first = _with_identity(session, monitor, batch.identity)
            if first is None:
                _require_short_queue(service, monitor)
                _append(session, monitor, batch, admission)
    except Exception as error:
        # If the connection broke during the commit, the batch may be there and need its file.
        if not isinstance(error, OperationalError) or is_disk_full(error):
            service.storage.delete([stored])
        raise
    if first is None:
        return batch, False
    service.storage.delete([stored])
    if first.digest != batch.digest and not _has_events(service, admission, first, reading):
        named = "Idempotency-Key" if key else "run, sequence and source"
        raise Conflict(
            f"Batch {first.id} has the same {named} but other events. Nothing was stored. "
            "Give each batch its own sequence, source or Idempotency-Key."
        )
    return first, True


def run_again(session: Session, monitor: Monitor, batch: Batch) -> None:
    """Queue a batch that failed, or whose condition was unknown, for the present revision."""
    if not batch.finished or (batch.status == "done" and batch.revision_id is not None):
        raise Conflict(f"Batch {batch.id} is {batch.status}. Only a failed batch can be run again.")
    if batch.file is None:
        raise Gone(f"The events of batch {batch.id} have been deleted by retention.")
    revision = revision_for(session, monitor.id, batch.condition)
    if revision is None:
        raise Conflict(_unknown_condition(batch))
    retry_failed(session, revision)
    session.execute(delete(Verdict).where(Verdict.batch_id == batch.id))
    batch.revision_id, batch.error = revision.id, None
    queue_fit(session, batch, revision.awaited)
    monitor.version += 1


def _append(session: Session, monitor: Monitor, batch: Batch, admission: Admission) -> None:
    if monitor.id != admission.monitor.id:
        raise Busy(f"Monitor {monitor.name!r} was replaced during the upload. Send it again.")
    revision = None
    if admission.revision is not None:
        # The revision that has read the file judges it, even if another has just taken over.
        revision = revision_numbered(session, monitor, admission.revision)
    now = utcnow()
    monitor.accepted += 1
    monitor.version += 1
    monitor.has_exposure |= batch.exposure is not None
    batch.monitor_id, batch.position = monitor.id, monitor.accepted
    batch.revision_id = revision.id if revision else None
    batch.received_at, batch.time = now, batch.taken_at or now
    batch.exposure_required = monitor.has_exposure
    batch.status = "queued"
    session.add(batch)
    session.flush()
    hooks.on_accept(session, monitor, now, batch.taken_at)
    if revision is None:
        reason = _unknown_condition(batch)
        result = Result(n_events=batch.n_events, p_value=None, z=None, reason=reason)
        finish(session, monitor, batch, Fitted(result))
    else:
        queue_fit(session, batch, revision.awaited)
        if batch.position == 1:
            check_size(session, revision, batch.n_events)


def _read(
    service: Service, admission: Admission, source: bytes | Path, table: str | None
) -> Reading:
    if admission.reader is None:
        return read_events(source, table=table, limits=service.config.limits)
    return admission.reader.read(source, table, service.config)


def _identity(batch: Batch, key: str | None, *, empty: bool) -> str | None:
    """Two empty batches without labels are two pieces of news, so they have no identity."""
    labels: list[object]
    if key:
        labels = [key]
    elif batch.run is not None and batch.sequence is not None:
        labels = [batch.run, batch.sequence, batch.source]
    elif empty and batch.taken_at is None:
        return None
    else:
        labels = [batch.run, batch.sequence, batch.source, batch.condition, batch.exposure]
        labels += [str(batch.taken_at), batch.table, batch.digest]
    return hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:32]


def _with_identity(session: Session, monitor: Monitor, identity: str | None) -> Batch | None:
    if identity is None:
        return None
    return session.scalar(select(Batch).filter_by(monitor_id=monitor.id, identity=identity))


def _has_events(service: Service, admission: Admission, first: Batch, reading: Reading) -> bool:
    """Whether other bytes hold the same events, as when a retry has compressed them anew."""
    if first.file is None:
        return False
    try:
        stored = _read(service, admission, service.storage.path(first.file), first.table)
    except InputError:
        return False
    return write_events(stored.sample) == write_events(reading.sample)


def _require_short_queue(service: Service, monitor: Monitor) -> None:
    if monitor.accepted - monitor.advanced >= service.config.max_queued_batches:
        raise Busy(
            f"Monitor {monitor.name!r} has {monitor.accepted - monitor.advanced} batches awaiting "
            "a verdict, which is the limit (SHIFTWATCH_MAX_QUEUED_BATCHES). Nothing was stored. "
            "Check that a worker is running, then send the batch again."
        )


def _unknown_condition(batch: Batch) -> str:
    if batch.condition is None:
        return "The batch names no condition, and the monitor has references only by condition."
    return (
        f"The monitor has no reference for the condition {batch.condition!r}. "
        "Add one to its 'conditions', then run the batch again."
    )

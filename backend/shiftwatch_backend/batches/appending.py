"""Giving batches their places in a monitor's order, and their jobs."""

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms import hooks
from shiftwatch_backend.batches.advance import revision_of
from shiftwatch_backend.batches.fitting import Fitted, finish, queue_fit
from shiftwatch_backend.batches.tables import Batch, Verdict
from shiftwatch_backend.calibration.nulls import retry_failed
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import Busy, Conflict, Gone, NotFound
from shiftwatch_backend.monitors.lookup import lock_monitor, revision_for
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.references.health import check_size
from shiftwatch_backend.service import Service, service_of
from shiftwatch_stats.results import Result

_EARLIER = select(Batch).where(
    Batch.monitor_id == bindparam("monitor_id"),
    Batch.identity.in_(bindparam("identities", expanding=True)),
)


def append(session: Session, batches: list[Batch]) -> list[Batch | Exception]:
    """For each of one monitor's batches: itself, the batch that it repeats, or a refusal."""
    monitor = lock_monitor(session, batches[0].monitor_id)
    if monitor is None:
        raise NotFound("The monitor was deleted during the upload.")
    asked = {"monitor_id": monitor.id, "identities": [b.identity for b in batches if b.identity]}
    known = {batch.identity: batch for batch in session.scalars(_EARLIER, asked)}
    outcomes: list[Batch | Exception] = []
    for batch in batches:
        try:
            if batch.identity is None or batch.identity not in known:
                _place(session, monitor, batch)
                known[batch.identity] = batch
            outcomes.append(known[batch.identity])
        except Busy as refusal:
            outcomes.append(refusal)
    session.flush()
    for batch, outcome in zip(batches, outcomes, strict=True):
        if outcome is batch:
            _set_going(session, monitor, batch)
    return outcomes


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


def require_short_queue(service: Service, name: str, backlog: int) -> None:
    if backlog >= service.config.max_queued_batches:
        raise Busy(
            f"Monitor {name!r} has {backlog} batches awaiting a verdict, which is the limit "
            "(SHIFTWATCH_MAX_QUEUED_BATCHES). Nothing was stored. Check that a worker is running, "
            "then send the batch again."
        )


def _place(session: Session, monitor: Monitor, batch: Batch) -> None:
    require_short_queue(service_of(session), monitor.name, monitor.accepted - monitor.advanced)
    monitor.accepted += 1
    monitor.version += 1
    monitor.has_exposure |= batch.exposure is not None
    batch.status, batch.position, batch.received_at = "queued", monitor.accepted, utcnow()
    batch.time = batch.taken_at or batch.received_at
    batch.exposure_required = monitor.has_exposure
    session.add(batch)


def _set_going(session: Session, monitor: Monitor, batch: Batch) -> None:
    revision = revision_of(session, batch)
    hooks.on_accept(session, monitor, batch.received_at, batch.taken_at)
    if revision is None:
        reason = _unknown_condition(batch)
        result = Result(n_events=batch.n_events, p_value=None, z=None, reason=reason)
        finish(session, monitor, batch, Fitted(result))
        return
    queue_fit(session, batch, revision.awaited)
    if batch.position == 1:
        check_size(session, revision, batch.n_events)


def _unknown_condition(batch: Batch) -> str:
    if batch.condition is None:
        return "The batch names no condition, and the monitor has references only by condition."
    return (
        f"The monitor has no reference for the condition {batch.condition!r}. "
        "Add one to its 'conditions', then run the batch again."
    )

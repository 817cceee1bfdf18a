"""The cursor: it passes a monitor's batches in order, and settles each one's window and alarms."""

from collections.abc import Iterator, Mapping
from functools import partial

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms import hooks
from shiftwatch_backend.alarms.observation import Observation
from shiftwatch_backend.batches import notices
from shiftwatch_backend.batches.cursor import Cursor, Step
from shiftwatch_backend.batches.peaks import mark_peaks
from shiftwatch_backend.batches.tables import OWN_VERDICT, Batch, Verdict
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.database.connection import after_commit
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.tables import URGENT
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.service import service_of
from shiftwatch_stats.results import Result, Window

Windows = Mapping[tuple[str, ...], Window | str | None]
"""By the fits that they aggregate: the window, or why there is none."""
Span = list[tuple[Batch, Verdict | None]]
"""The batches from the cursor to the last fitted one, where the caller has them at hand."""

SPARK_POINTS = 40
_STRIDE = 32
_SPAN = (
    select(Batch, Verdict)
    .outerjoin(Verdict, OWN_VERDICT)
    .where(Batch.monitor_id == bindparam("monitor_id"))
    .where(Batch.position.between(bindparam("first"), bindparam("last")))
    .order_by(Batch.position)
)


def advance(session: Session, monitor: Monitor, windows: Windows, span: Span | None = None) -> None:
    """Move as far as the finished batches and the given windows allow. Needs the monitor's lock."""
    service, start = service_of(session), monitor.advanced
    notices.announce(session)
    for batch, verdict, step in upcoming(session, monitor, span):
        if verdict and len(step.window) > 1:
            if tuple(step.window) not in windows:
                return request_windows(session, monitor)
            verdict.result = with_window(verdict.result, windows[tuple(step.window)])
        spent = {*monitor.cursor.fits, *filter(None, [batch.fit_file])} - {*step.cursor.fits}
        after_commit(session, partial(service.storage.delete, spent))
        batch.fit_file, batch.worst_z = None, verdict.result.worst_z() if verdict else None
        monitor.cursor, monitor.advanced = step.cursor, batch.position
        monitor.spark = [*monitor.spark, batch.worst_z][-SPARK_POINTS:]
        mark_peaks(session, monitor.id, batch.position)
        seen = observe(session, batch, verdict.result if verdict else None, late=step.late)
        hooks.on_advance(session, monitor, seen, utcnow())
    if monitor.advanced - start == _STRIDE:
        request_windows(session, monitor)
    return None


def upcoming(
    session: Session, monitor: Monitor, span: Span | None = None
) -> Iterator[tuple[Batch, Verdict | None, Step]]:
    """The finished batches that follow the cursor without a gap, and the cursor after each."""
    if span is None:
        last = min(monitor.fitted, monitor.advanced + _STRIDE)
        asked = {"monitor_id": monitor.id, "first": monitor.advanced + 1, "last": last}
        span = [(batch, verdict) for batch, verdict in session.execute(_SPAN, asked)]
    cursor = monitor.cursor
    for batch, verdict in span:
        if not batch.finished:
            return
        step = step_over(cursor, batch, batch.fit_file, revision_of(session, batch))
        yield batch, verdict, step
        cursor = step.cursor


def step_over(cursor: Cursor, batch: Batch, fit: str | None, revision: Revision | None) -> Step:
    return cursor.step(
        fit=fit,
        revision_id=revision.id if revision else None,
        run=batch.run,
        taken_at=batch.taken_at,
        received_at=batch.received_at,
        length=revision.window if revision else 1,
    )


def request_windows(session: Session, monitor: Monitor, waits_for: str | None = None) -> None:
    queue.enqueue(
        session, "window", monitor.id, monitor_id=monitor.id, priority=URGENT, waits_for=waits_for
    )


def with_window(result: Result, window: Window | str | None) -> Result:
    if isinstance(window, str):
        return result.model_copy(update={"notes": [*result.notes, f"No window. {window}"]})
    return result.model_copy(update={"window": window})


def observe(
    session: Session, batch: Batch, result: Result | None, *, late: bool, again: bool = False
) -> Observation:
    revision = revision_of(session, batch)
    return Observation(
        batch_id=batch.id,
        time=batch.time,
        n_events=batch.n_events,
        result=result,
        error=batch.error,
        run=batch.run,
        sequence=batch.sequence,
        condition=batch.condition,
        exposure=batch.exposure,
        windowed=revision is None or revision.window > 1,
        late=late,
        again=again,
    )


def revision_of(session: Session, batch: Batch) -> Revision | None:
    if batch.revision_id is None:
        return None
    revision = session.get_one(Revision, batch.revision_id)
    # The session holds rows weakly, and would query this one again for every batch.
    session.info[Revision, revision.id] = revision
    return revision

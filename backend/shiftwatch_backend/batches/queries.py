"""Batches, joined to their results."""

from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.orm import Session

from shiftwatch_backend.batches.schemas import BatchDetail, BatchOut, Point, Receipt
from shiftwatch_backend.batches.tables import OWN_VERDICT, Batch, Verdict
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.references.tables import Reference
from shiftwatch_stats.results import Result

JOINED = (
    select(Batch, Verdict.result, Revision.number, Monitor.name, Monitor.advanced)
    .join(Monitor, Monitor.id == Batch.monitor_id)
    .outerjoin(Verdict, OWN_VERDICT)
    .outerjoin(Revision, Revision.id == Batch.revision_id)
)
"""Rows for `describe`."""

_SETTLED = JOINED.where(
    Batch.id.in_(bindparam("ids", expanding=True)),
    Batch.status.in_(("done", "failed")),
    Batch.position <= Monitor.advanced,
)


def describe[Out: BatchOut](
    shape: type[Out],
    batch: Batch,
    result: Result | None,
    revision: int | None,
    monitor: str,
    advanced: int,
) -> Out:
    out = shape.model_validate(batch)
    out.result, out.revision, out.monitor = result, revision, monitor
    out.settled = batch.finished and batch.position <= advanced
    out.has_events = batch.file is not None
    return out


def point(batch: Batch, result: Result | None, revision: int | None) -> Point:
    out = Point(
        id=batch.id,
        position=batch.position,
        status=batch.status,
        time=batch.time,
        run=batch.run,
        sequence=batch.sequence,
        revision=revision,
        n_events=batch.n_events,
        exposure=batch.exposure,
        worst_z=result.worst_z() if result else None,
        reason=result.reason if result else batch.error,
    )
    if result:
        out.z, out.p_value = result.z, result.p_value
        out.members = {member.name: member.z for member in result.members}
        out.nuisances = {nuisance.name: nuisance.pull for nuisance in result.nuisances}
        out.expected_events = result.rate.expected if result.rate else None
        if result.window:
            out.window_z, out.window_p_value = result.window.z, result.window.p_value
    return out


def batch_numbered(session: Session, batch_id: int) -> Batch:
    batch = session.get(Batch, batch_id)
    if batch is None:
        raise _no_batch(batch_id)
    return batch


def one[Out: BatchOut](session: Session, shape: type[Out], batch_id: int) -> Out:
    row = session.execute(JOINED.where(Batch.id == batch_id)).first()
    if row is None:
        raise _no_batch(batch_id)
    return describe(shape, *row)


def detail(session: Session, batch_id: int) -> BatchDetail:
    batch, out = batch_numbered(session, batch_id), one(session, BatchDetail, batch_id)

    def neighbour(where: ColumnElement[bool]) -> int | None:
        return session.scalar(select(Batch.id).where(Batch.monitor_id == batch.monitor_id, where))

    out.previous = neighbour(Batch.position == batch.position - 1)
    out.next = neighbour(Batch.position == batch.position + 1)
    out.reference = session.scalar(
        select(Reference.name).join(Revision).where(Revision.id == batch.revision_id)
    )
    return out


def settled_among(session: Session, batch_ids: list[int]) -> list[Receipt]:
    rows = session.execute(_SETTLED, {"ids": batch_ids})
    return [describe(Receipt, *row) for row in rows]


def _no_batch(batch_id: int) -> NotFound:
    return NotFound(f"There is no batch {batch_id}.")

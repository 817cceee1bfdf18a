"""Good runs or batches become a reference."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from shiftwatch_backend import events
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.errors import Conflict, NotFound
from shiftwatch_backend.files import TooLarge, write_events_to
from shiftwatch_backend.monitors import revisions
from shiftwatch_backend.monitors.lookup import monitor_named, revision_for
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.references.registry import register
from shiftwatch_backend.references.schemas import Promotion
from shiftwatch_backend.runs.certification import runs_between
from shiftwatch_backend.runs.ranges import Ranges
from shiftwatch_backend.service import Service
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import schema_of


def promote(service: Service, name: str, promotion: Promotion, by: str) -> int | None:
    """Gives the number of the revision that `promotion.then` asks for."""
    with service.reading() as session:
        monitor = monitor_named(session, name)
        batches = _chosen(session, monitor, promotion)
        condition = batches[0].condition
        active = revision_for(session, monitor.id, condition)
        active = active or revision_for(session, monitor.id, None)
        if active is None:
            raise Conflict(f"Monitor {name!r} has no settings to read these batches with.")
        test, joined = revisions.test_of(active), events.of_batches(batches, active)
    if sum(batch.n_events for batch in batches) > service.config.limits.rows:
        raise TooLarge("These batches hold more events than the limit 'rows'. Promote fewer.")
    service.storage.require_room(sum(batch.n_bytes for batch in batches))
    with service.storage.scratch() as path:
        sample = joined.read(service.config)
        schema_of(sample, test.settings)
        write_events_to(sample, path)
        del sample
        register(
            service,
            [path],
            name=promotion.name,
            description=promotion.description or _origin(monitor, batches),
            by=by,
            selected_by=active.selection,
        )
    if promotion.then == "nothing":
        return None
    checked = revisions.check(service, test.model_copy(update={"reference": promotion.name}))
    with service.writing() as session:
        monitor = monitor_named(session, name, lock=True)
        revision = revisions.draft(session, monitor, condition, checked, by)
        if promotion.then == "switch":
            revisions.activate(session, revision)
        return revision.number


def _chosen(session: Session, monitor: Monitor, promotion: Promotion) -> list[Batch]:
    own = select(Batch).where(Batch.monitor_id == monitor.id)
    named = session.scalars(own.where(Batch.id.in_(promotion.batches))).all()
    of_runs = session.scalars(own.where(Batch.run.in_(promotion.runs))).all()
    if absent := set(promotion.batches) - {batch.id for batch in named}:
        raise NotFound(f"Monitor {monitor.name!r} has no batch {min(absent)}.")
    if absent := set(promotion.runs) - {batch.run for batch in of_runs}:
        raise NotFound(f"Monitor {monitor.name!r} has no batch of run {min(absent)}.")
    bad = {
        run.number: run.bad(monitor.name)
        for number in set(promotion.runs)
        for run in runs_between(session, number, number, [monitor.name])
    }
    batches = [
        batch
        for batch in {*named, *(b for b in of_runs if not _is_within(b, bad))}
        if promotion.condition in (None, batch.condition)
    ]
    if not batches:
        raise InputError("No batch is left: all are flagged bad, or of another condition.")
    if len(conditions := {batch.condition for batch in batches}) > 1:
        listed = ", ".join(sorted(map(repr, conditions)))
        raise InputError(f"These batches have several conditions: {listed}. Name one.")
    return sorted(batches, key=lambda batch: batch.position)


def _is_within(batch: Batch, ranges: Mapping[int, Ranges]) -> bool:
    """A batch without a sequence number may be any part of its run."""
    return batch.run is not None and any(
        batch.sequence is None or first <= batch.sequence <= last
        for first, last in ranges.get(batch.run, [])
    )


def _origin(monitor: Monitor, batches: Sequence[Batch]) -> str:
    runs = sorted({batch.run for batch in batches if batch.run is not None})
    listed = f", run{'s' * (len(runs) > 1)} {', '.join(map(str, runs))}" if runs else ""
    return f"{len(batches)} batch{'es' * (len(batches) > 1)} of {monitor.name}{listed}."

"""A revision's life: draft, pending while it calibrates, active, retired."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from shiftwatch_backend import events
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.calibration import nulls
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.database.connection import after_commit
from shiftwatch_backend.errors import Conflict
from shiftwatch_backend.files import Selection
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.tables import URGENT, Job
from shiftwatch_backend.monitors.lookup import lock_monitor, revision_for
from shiftwatch_backend.monitors.schemas import Test
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.references.registry import reference_named
from shiftwatch_backend.service import Service, service_of
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import Schema, schema_of
from shiftwatch_stats.plan import MIN_EVENTS, Rung


@dataclass(frozen=True)
class Checked:
    test: Test
    schema: Schema


def test_of(revision: Revision) -> Test:
    return Test(
        reference=revision.reference.name,
        settings=revision.settings,
        selection=Selection.model_validate(revision.selection or {}),
        variations=revision.variations,
    )


def as_of_now(test: Test) -> Test:
    """Without the masks that have expired."""
    return test.model_copy(update={"settings": test.settings.at(utcnow())})


def check(service: Service, test: Test) -> Checked:
    """Refuse a test that could not work. This reads the references, so hold no transaction."""
    test = as_of_now(test)
    selection = test.selection.model_dump(mode="json")
    with service.reading() as session:
        reference, *varied = [
            events.of_reference(reference_named(session, name), selection, test.settings)
            for name in (test.reference, *test.variations.values())
        ]
    schema = schema_of(reference.read(service.config), test.settings)
    for nuisance, variation in zip(test.variations, varied, strict=True):
        try:
            schema.check(variation.read(service.config))
        except InputError as error:
            raise InputError(f"The variation {nuisance!r}: {error}") from None
    return Checked(test, schema)


def draft(
    session: Session,
    monitor: Monitor,
    condition: str | None,
    checked: Checked,
    by: str,
    note: str = "",
) -> Revision:
    """Add a revision and start calibrating it. Like all that follows, needs the monitor's lock."""
    test = checked.test
    last = session.scalar(select(func.max(Revision.number)).filter_by(monitor_id=monitor.id))
    revision = Revision(
        monitor_id=monitor.id,
        number=(last or 0) + 1,
        condition=condition,
        status="draft",
        reference=reference_named(session, test.reference),
        settings=test.settings,
        selection=test.selection.model_dump(mode="json"),
        variations=test.variations,
        schema=checked.schema,
        note=note,
        created_by=by,
        expires_at=min((m.expires for m in test.settings.masks if m.expires), default=None),
    )
    session.add(revision)
    session.flush()
    queue.enqueue(session, "prepare", revision.id, monitor_id=monitor.id, priority=URGENT)
    monitor.version += 1
    return revision


def activate(session: Session, revision: Revision) -> None:
    """Let the revision take over as soon as it is calibrated."""
    nulls.retry_failed(session, revision)
    pending = revision_for(session, revision.monitor_id, revision.condition, "pending")
    if pending is not None and pending is not revision:
        retire(session, pending)
    if revision.status == "active":
        return
    revision.status = "pending"
    if revision.plan is not None:
        start_calibration(session, revision)
    take_over_if_calibrated(session, revision)


def start_calibration(session: Session, revision: Revision) -> None:
    in_use = list(_rungs_in_use(session, revision))
    first = nulls.plan_of(revision).first_rungs(_waiting_size(session, revision))
    nulls.foresee(session, revision, in_use or first)


def take_over_if_calibrated(session: Session, revision: Revision) -> None:
    held = nulls.nulls_of(session, revision)
    revision.ready |= bool(held) and all(null.stages for null in held if null.rung.batches == 1)
    if revision.status != "pending":
        return
    active = revision_for(session, revision.monitor_id, revision.condition)
    if active is not None:
        if active.ready and not (revision.ready and all(null.stages for null in held)):
            return
        retire(session, active)
    revision.status = "active"
    for null in held:
        nulls.continue_with(session, revision, null)


def retire(session: Session, revision: Revision) -> None:
    """It still judges the batches that it has accepted."""
    revision.status = "retired"
    nulls.stop_refining(session, revision)


def discard(session: Session, monitor: Monitor, revision: Revision) -> None:
    """Delete a draft, or call off a pending switch."""
    if revision.status == "pending":
        retire(session, revision)
    elif revision.status != "draft":
        raise Conflict(
            f"Revision {revision.number} is {revision.status}. Only a draft can be deleted."
        )
    else:
        own = Job.kind.in_(("prepare", "toys", "replay")) & (Job.subject == revision.id)
        session.execute(delete(Job).where(Job.monitor_id == monitor.id, own))
        storage = service_of(session).storage
        after_commit(session, partial(storage.delete_folder, revision.folder))
        session.delete(revision)
    monitor.version += 1


def lift_expired_masks(service: Service) -> None:
    """Periodic. A mask stays in force until the revision without it is calibrated."""
    due = select(Revision).where(Revision.status == "active", Revision.expires_at <= utcnow())
    with service.reading() as session:
        monitor_ids = {revision.monitor_id for revision in session.scalars(due)}
    for monitor_id in monitor_ids:
        with service.writing() as session:
            monitor = lock_monitor(session, monitor_id)
            for old in session.scalars(due.where(Revision.monitor_id == monitor_id)).all():
                if monitor and not revision_for(session, monitor_id, old.condition, "pending"):
                    test = as_of_now(test_of(old))
                    masked = [mask.feature for mask in test.settings.masks]
                    checked = Checked(test, old.schema.model_copy(update={"masked": masked}))
                    note = "A mask expired."
                    activate(
                        session, draft(session, monitor, old.condition, checked, "Shiftwatch", note)
                    )


def _waiting_size(session: Session, revision: Revision) -> int | None:
    """The events of the first batch that waits for this revision's toys."""
    waiting = select(Batch.n_events).filter_by(
        monitor_id=revision.monitor_id, status="queued", revision_id=revision.id
    )
    return session.scalar(
        waiting.where(Batch.n_events >= MIN_EVENTS).order_by(Batch.position).limit(1)
    )


def _rungs_in_use(session: Session, revision: Revision) -> Iterator[Rung]:
    """What the active revision has needed, so that its successor takes over without a wait."""
    active = revision_for(session, revision.monitor_id, revision.condition)
    if active is None or active is revision:
        return
    plan = nulls.plan_of(revision)
    for null in nulls.nulls_of(session, active):
        size, batches = min(null.rung.size, plan.max_events), null.rung.batches
        if batches <= plan.longest_window(size):
            yield from plan.rungs_around(size, batches, rate=plan.expected_events is not None)

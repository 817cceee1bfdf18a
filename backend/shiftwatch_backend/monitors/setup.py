"""A monitor as its user writes it down, and the test for each condition that this comes to."""

import time
from collections.abc import Iterable, Mapping
from functools import partial

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import joinedload

from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.database.connection import after_commit
from shiftwatch_backend.errors import Conflict
from shiftwatch_backend.monitors import revisions
from shiftwatch_backend.monitors.lookup import monitor_named, revision_for
from shiftwatch_backend.monitors.schemas import MonitorChange, NewMonitor, Overrides, Test
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.service import Service
from shiftwatch_stats.errors import InputError

Tests = Mapping[str | None, Test]
"""By condition; None is for batches that name none."""

_SLICE = 1000

IN_USE = (
    select(Revision)
    .where(Revision.status.in_(("active", "pending")))
    .options(joinedload(Revision.reference))
    .order_by(Revision.number)
)


def tests_of(in_use: Iterable[Revision]) -> Tests:
    """What has been asked for: the pending revision where there is one, else the active."""
    pending_last = sorted(in_use, key=lambda revision: revision.status == "pending")
    return {revision.condition: revisions.test_of(revision) for revision in pending_last}


def written_down(tests: Tests) -> MonitorChange:
    """The shortest description that `spelt_out` turns into these tests."""
    base = tests.get(None) or next(iter(tests.values()))
    conditions: dict[str, str | Overrides] = {}
    for condition, test in tests.items():
        if condition is not None:
            own = {name: v for name, v in test if name == "reference" or v != getattr(base, name)}
            conditions[condition] = Overrides(**own) if len(own) > 1 else test.reference
    return MonitorChange(
        **{**dict(base), "reference": base.reference if None in tests else None},
        conditions=conditions,
    )


def spelt_out(setup: MonitorChange) -> Tests:
    tests: dict[str | None, Test] = {None: Test(**setup.given())} if setup.reference else {}
    for condition, own in (setup.conditions or {}).items():
        fields = setup.given() | ({"reference": own} if isinstance(own, str) else own.given())
        if "reference" not in fields:
            raise InputError(f"The condition {condition!r} needs a 'reference'.")
        tests[condition] = Test(**fields)
    if not tests:
        raise InputError("A monitor needs a 'reference', or one for each of its 'conditions'.")
    return {condition: revisions.as_of_now(test) for condition, test in tests.items()}


def create(service: Service, new: NewMonitor, by: str) -> None:
    checked = {c: revisions.check(service, test) for c, test in spelt_out(new).items()}
    with service.writing() as session:
        monitor = Monitor(name=new.name)
        _describe(monitor, new)
        session.add(monitor)
        try:
            session.flush()
        except IntegrityError:
            raise Conflict(
                f"A monitor named {new.name!r} exists. Change it with PATCH, or use another name."
            ) from None
        for condition, test in checked.items():
            revisions.activate(session, revisions.draft(session, monitor, condition, test, by))


def change(service: Service, name: str, change: MonitorChange, by: str) -> None:
    """Only the conditions whose test differs get a new revision."""
    with service.reading() as session:
        own = Revision.monitor_id == monitor_named(session, name).id
        before = tests_of(session.scalars(IN_USE.where(own)))
    given = {field: getattr(change, field) for field in change.model_fields_set}
    after = spelt_out(written_down(before).model_copy(update=given))
    checked = {c: revisions.check(service, t) for c, t in after.items() if t != before.get(c)}
    with service.writing() as session:
        monitor = monitor_named(session, name, lock=True)
        in_use = session.scalars(IN_USE.where(own)).all()
        if tests_of(in_use) != before:
            raise Conflict(f"Monitor {name!r} was changed meanwhile. Look at it, and try again.")
        _describe(monitor, change)
        monitor.version += 1
        for revision in in_use:
            if revision.condition not in after:
                revisions.retire(session, revision)
        for condition, test in checked.items():
            wanted = revision_for(session, monitor.id, condition)
            if wanted is None or revisions.test_of(wanted) != test.test:
                wanted = revisions.draft(session, monitor, condition, test, by)
            revisions.activate(session, wanted)


def remove(service: Service, name: str) -> None:
    """A long history goes in slices, so that other monitors' batches get their turn to write."""
    while True:
        with service.writing() as session:
            monitor = monitor_named(session, name, lock=True)
            passed = select(Batch.id).where(
                Batch.monitor_id == monitor.id, Batch.position < monitor.advanced
            )
            oldest = session.scalars(passed.order_by(Batch.position).limit(_SLICE)).all()
            if len(oldest) < _SLICE:
                after_commit(session, partial(service.storage.delete_folder, monitor.folder))
                return session.delete(monitor)
            session.execute(delete(Batch).where(Batch.id.in_(oldest)))
        time.sleep(0.002)


def _describe(monitor: Monitor, change: MonitorChange) -> None:
    if "subsystem" in change.model_fields_set:
        monitor.subsystem = change.subsystem or ""
    if "instructions" in change.model_fields_set:
        monitor.instructions = change.instructions or ""
    if "policy" in change.model_fields_set:
        monitor.policy = change.policy.model_dump(mode="json") if change.policy else {}

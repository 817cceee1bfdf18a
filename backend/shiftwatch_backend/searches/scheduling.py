"""Starting a monitor's searches: one at a time, in order, and each batch in at most one."""

from datetime import timedelta

from sqlalchemy import ColumnElement, and_, exists, func, select
from sqlalchemy.orm import Session

from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.monitors.lookup import lock_monitor
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.searches import jobs
from shiftwatch_backend.searches.sources import Source, Stretch
from shiftwatch_backend.searches.tables import Routine, Search
from shiftwatch_backend.service import Service


def start_due_searches(service: Service) -> None:
    busy = exists().where(
        Search.monitor_id == Routine.monitor_id, Search.scheduled, Search.status == "queued"
    )
    behind = select(Routine).join(Monitor).where(Monitor.accepted > Routine.covered, ~busy)
    with service.reading() as session:
        due = [r.monitor_id for r in session.scalars(behind).all() if _next(session, r)]
    for monitor_id in due:
        with service.writing() as session:
            monitor = lock_monitor(session, monitor_id)
            routine = session.scalar(behind.where(Routine.monitor_id == monitor_id))
            if monitor and routine and (stretch := _next(session, routine)):
                _start(session, routine, stretch)
                monitor.version += 1


def _uncovered(routine: Routine) -> ColumnElement[bool]:
    return and_(
        Batch.monitor_id == routine.monitor_id,
        Batch.position > routine.covered,
        Batch.condition == routine.schedule.condition,
        Batch.revision_id.is_not(None),
        *(
            Batch.run.is_distinct_from(run) | (Batch.position > position)
            for run, position in routine.covered_in_run.items()
        ),
    )


def _next(session: Session, routine: Routine) -> Stretch | None:
    schedule = routine.schedule
    common = {"monitor_id": routine.monitor_id, "condition": schedule.condition}
    if schedule.every_events:
        total = func.sum(Batch.n_events).over(order_by=Batch.position).label("total")
        sums = select(Batch.position, total).where(_uncovered(routine)).subquery()
        enough = select(func.min(sums.c.position)).where(sums.c.total >= schedule.every_events)
        last = session.scalar(enough)
        return Stretch(**common, first=routine.covered + 1, last=last) if last else None
    runs = session.execute(
        select(Batch.run, func.min(Batch.position), func.max(Batch.position))
        .add_columns(func.max(Batch.received_at))
        .where(_uncovered(routine), Batch.run.is_not(None))
        .group_by(Batch.run)
        .order_by(func.min(Batch.position))
    ).all()
    for run, first, last, heard_at in runs:
        silence = schedule.silence_seconds if run == runs[-1].run else schedule.settle_seconds
        if heard_at + timedelta(seconds=silence) <= utcnow():
            return Stretch(**common, first=first, last=last, run=run)
    return None


def _start(session: Session, routine: Routine, stretch: Stretch) -> None:
    if stretch.run is None:
        ends = select(func.min(Batch.id), func.max(Batch.id)).where(stretch.holds)
        subject = "Batches {} to {}".format(*session.execute(ends).one())
        routine.covered = stretch.last
    else:
        subject = f"Run {stretch.run}"
        covered = routine.covered_in_run = routine.covered_in_run | {stretch.run: stretch.last}
        waiting = select(func.min(Batch.position) - 1).where(
            _uncovered(routine), Batch.run.is_not(None)
        )
        before = session.scalar(waiting)
        routine.covered = max(covered.values()) if before is None else before
        routine.covered_in_run = {run: at for run, at in covered.items() if at > routine.covered}
    source, schedule = Source(subject=subject, stretch=stretch), routine.schedule
    jobs.start(session, source, schedule.simulation, schedule.settings, "schedule", scheduled=True)

"""Periodic care of the queue."""

from datetime import timedelta

from sqlalchemy import delete, func, select, update

from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.jobs import claims, queue
from shiftwatch_backend.jobs.tables import NORMAL, URGENT, Job, Lease, Worker
from shiftwatch_backend.service import Service

_FORGET_WORKERS_AFTER = timedelta(hours=1)


def expire_claims(service: Service) -> None:
    with service.reading() as session:
        lapsed = session.scalars(
            select(Job).where(Job.status == "running", Job.lease_until < utcnow())
        ).all()
    for job in lapsed:
        claims.fail(service, claims.Claim.on(job), "The worker died or fell silent during the job.")


def newest_first(service: Service) -> None:
    """Under a backlog, move each monitor's newest batch to the front.

    This is done on a timer rather than on each upload. Otherwise a steady overload would always
    offer a newer batch, and windows and alarms, which go in order, would never move.
    """
    with service.reading() as session:
        backlog = select(func.max(Job.subject)).where(Job.kind == "fit").group_by(Job.monitor_id)
        newest = session.scalars(backlog.having(func.count() > 2)).all()
    if not newest:
        return
    is_newest = Job.subject.in_(newest)
    fits = select(Job.id).where(Job.kind == "fit").with_for_update(skip_locked=True)
    with service.writing() as session:
        for priority, wrong in ((URGENT, is_newest), (NORMAL, ~is_newest)):
            moved = fits.where(wrong, Job.priority != priority)
            session.execute(update(Job).where(Job.id.in_(moved)).values(priority=priority))


def recheck_windows(service: Service) -> None:
    """A cursor that waits for a window's toys must notice when it has waited long enough."""
    waiting = select(Job.waits_for).where(Job.status == "waiting", Job.kind == "window")
    with service.reading() as session:
        events = session.scalars(waiting).all()
    for event in filter(None, events):
        with service.writing() as session:
            queue.wake(session, event)


def tidy(service: Service) -> None:
    service.storage.clear_scratch()
    with service.writing() as session:
        session.execute(delete(Worker).where(Worker.last_seen < utcnow() - _FORGET_WORKERS_AFTER))


def forget_predecessor(service: Service) -> None:
    """For a process that knows it is the only one: wait for no lease of the last to run out."""
    with service.writing() as session:
        session.execute(update(Job).where(Job.status == "running").values(lease_until=utcnow()))
        session.execute(delete(Lease))
        session.execute(delete(Worker))

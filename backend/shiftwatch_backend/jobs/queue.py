"""Putting work on the queue, and taking it off again."""

from functools import partial
from typing import Any

from sqlalchemy import Insert, delete, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from shiftwatch_backend.database.connection import after_commit
from shiftwatch_backend.jobs.kinds import kind_named
from shiftwatch_backend.jobs.tables import NORMAL, Job, Lane
from shiftwatch_backend.service import service_of

# Built once, since building a statement costs more than running it.
_INSERT: dict[str, Insert] = {
    "sqlite": sqlite.insert(Job).on_conflict_do_nothing(),
    "postgresql": postgresql.insert(Job).on_conflict_do_nothing(),
}


def enqueue(
    session: Session,
    kind: str,
    subject: int,
    *,
    part: str = "",
    payload: dict[str, Any] | None = None,
    monitor_id: int | None = None,
    priority: int = NORMAL,
    waits_for: str | None = None,
) -> None:
    """Add a job, unless one of this kind, subject and part is already there.

    A job with a `monitor_id` commits under that monitor's lock, and is deleted with it.
    One that `waits_for` an event is not claimed before `wake` is called with that event.
    """
    lane = kind_named(kind).lane
    values = {
        "kind": kind,
        "subject": subject,
        "key": job_key(kind, subject, part),
        "payload": payload or {},
        "monitor_id": monitor_id,
        "lane": lane,
        "priority": priority,
        "status": "waiting" if waits_for else "queued",
        "waits_for": waits_for,
    }
    session.connection().execute(_INSERT[session.get_bind().dialect.name], values)
    ring(session, lane)


def job_key(kind: str, subject: int, part: str = "") -> str:
    return f"{kind}/{subject}/{part}"


def find(session: Session, kind: str, subject: int) -> Job | None:
    """The unfinished job, for its `status` and `progress`."""
    return session.scalar(select(Job).where(Job.key == job_key(kind, subject)))


def cancel(session: Session, kind: str, subject: int) -> None:
    """Forget a job. If it is running, its worker ends the computation within a second or two."""
    session.execute(delete(Job).where(Job.key == job_key(kind, subject)))


def wake(session: Session, event: str) -> None:
    """Queue again the jobs that wait for this."""
    woken = update(Job).where(Job.waits_for == event).values(status="queued", waits_for=None)
    for lane in set(session.scalars(woken.returning(Job.lane))):
        ring(session, lane)


def ring(session: Session, lane: Lane) -> None:
    after_commit(session, partial(service_of(session).ring, lane))

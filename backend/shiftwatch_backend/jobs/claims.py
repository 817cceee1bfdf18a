"""Claim and commit. A claim is a lease with an attempt number; only the current one may commit."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import structlog
from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.kinds import OtherLane, kind_named
from shiftwatch_backend.jobs.tables import Job, Lane
from shiftwatch_backend.monitors.lookup import lock_monitor
from shiftwatch_backend.service import Service

log = structlog.get_logger()

_BEST = (
    select(Job)
    .where(Job.status == "queued", Job.lane == bindparam("lane"))
    .order_by(Job.priority, Job.id)
    .limit(1)
    .with_for_update(skip_locked=True)
)
_HELD = (
    select(Job)
    .filter_by(id=bindparam("id"), attempt=bindparam("attempt"), status="running")
    .with_for_update()
)
_DELETE = delete(Job).where(Job.id == bindparam("id"))


@dataclass(frozen=True)
class Claim:
    job_id: int
    attempt: int
    kind: str
    monitor_id: int | None
    task: Any = None
    """What `load` gave, or the error that it raised."""

    @classmethod
    def on(cls, job: Job, task: Any = None) -> Claim:
        return cls(job.id, job.attempt, job.kind, job.monitor_id, task)


def claim(service: Service, lane: Lane) -> Claim | None:
    """Take the lane's most urgent job."""
    with service.writing() as session:
        while job := session.scalar(_BEST, {"lane": lane}):
            try:
                task = kind_named(job.kind).load(session, job)
            except OtherLane as move:
                job.lane = move.lane
                queue.ring(session, move.lane)
                continue
            except DBAPIError:
                raise
            except Exception as error:
                # Claim it all the same: left queued, it would block the lane for ever.
                task = error
            job.status, job.attempt, job.lease_until = "running", job.attempt + 1, _term(service)
            return Claim.on(job, task)
    return None


def renew(service: Service, claim: Claim, progress: float) -> bool:
    """False if the job was cancelled, or has been given to another."""
    with service.writing() as session:
        mine = update(Job).filter_by(id=claim.job_id, attempt=claim.attempt, status="running")
        renewed = mine.values(lease_until=_term(service), progress=progress).returning(Job.id)
        return session.scalar(renewed) is not None


def complete(service: Service, claim: Claim, outcome: Any) -> None:
    with service.writing() as session:
        if job := _if_still_held(session, claim):
            _remove(session, job)
            kind_named(job.kind).commit(session, job, outcome)


def fail(service: Service, claim: Claim, reason: str, *, final: bool = False) -> None:
    """End an attempt that went wrong. The job is tried again until its attempts are used up."""
    with service.writing() as session:
        job = _if_still_held(session, claim)
        if job is None:
            return
        job.failures += 1
        log.warning("job attempt failed", job=job.key, failures=job.failures, reason=reason)
        if final or job.failures >= service.config.max_attempts:
            _remove(session, job)
            tried = "" if final else f" It was tried {job.failures} times."
            kind_named(job.kind).fail(session, job, reason.replace("\0", "") + tried)
        else:
            _requeue(session, job)


def hand_back(service: Service, claim: Claim) -> None:
    """End an attempt through no fault of the job."""
    with service.writing() as session:
        if job := _if_still_held(session, claim):
            _requeue(session, job)


def _if_still_held(session: Session, claim: Claim) -> Job | None:
    monitor = None if claim.monitor_id is None else lock_monitor(session, claim.monitor_id)
    job = session.scalar(_HELD, {"id": claim.job_id, "attempt": claim.attempt})
    if job and monitor:
        # The session holds rows weakly, and the kind's `session.get` should not query again.
        session.info["locked"] = monitor
        monitor.version += 1
    return job


def _remove(session: Session, job: Job) -> None:
    # Past the session, which would write out the monitor now and again at the commit.
    session.connection().execute(_DELETE, {"id": job.id})
    session.expunge(job)


def _requeue(session: Session, job: Job) -> None:
    job.status, job.lease_until, job.progress = "queued", None, 0
    if undo := kind_named(job.kind).requeued:
        undo(session, job)
    queue.ring(session, job.lane)


def _term(service: Service) -> datetime:
    return utcnow() + timedelta(seconds=service.config.lease_seconds)

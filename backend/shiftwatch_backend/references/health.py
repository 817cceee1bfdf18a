"""Claim and commit for checking a reference against itself."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from shiftwatch_backend import events
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.kinds import Kind
from shiftwatch_backend.jobs.tables import IDLE, Job
from shiftwatch_backend.monitors.tables import Revision
from shiftwatch_backend.references.schemas import HealthCheck
from shiftwatch_backend.references.tables import Reference
from shiftwatch_stats.results import Health

_AMPLE = 10


@dataclass(frozen=True)
class HealthTask:
    reference: events.Events
    check: HealthCheck


def check_health(session: Session, reference: Reference, check: HealthCheck) -> None:
    """Start the check afresh."""
    queue.cancel(session, "health", reference.id)
    reference.health = reference.health_error = None
    payload = check.model_dump(mode="json")
    queue.enqueue(session, "health", reference.id, payload=payload, priority=IDLE)


def check_size(session: Session, revision: Revision, batch_events: int) -> None:
    """A monitor's first batch tells the size: check again if the reference may be too small."""
    reference = revision.reference
    if batch_events * _AMPLE > reference.n_events:
        check_health(session, reference, HealthCheck(batch_events=batch_events))


def _load(session: Session, job: Job) -> HealthTask:
    check = HealthCheck.model_validate(job.payload)
    selection = check.selection.model_dump(mode="json")
    reference = session.get_one(Reference, job.subject)
    return HealthTask(events.of_reference(reference, selection, check.settings), check)


def _commit(session: Session, job: Job, health: Health) -> None:
    session.get_one(Reference, job.subject).health = health


def _fail(session: Session, job: Job, reason: str) -> None:
    session.get_one(Reference, job.subject).health_error = reason


HEALTH = Kind("analysis", _load, "shiftwatch_worker.calibrate:check_health", _commit, _fail)

"""Claim and commit for preparing a revision's model, and for simulating a chunk of toys."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from shiftwatch_backend import events
from shiftwatch_backend.calibration import nulls
from shiftwatch_backend.calibration.tables import Null, Toys
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.kinds import Kind
from shiftwatch_backend.jobs.tables import Job
from shiftwatch_backend.monitors import revisions
from shiftwatch_backend.monitors.tables import Revision
from shiftwatch_backend.references.registry import reference_named
from shiftwatch_stats.plan import Chunk, Plan
from shiftwatch_stats.settings import Settings


@dataclass(frozen=True)
class PrepareTask:
    reference: events.Events
    variations: dict[str, events.Events]
    settings: Settings
    folder: str


def _load_prepare(session: Session, job: Job) -> PrepareTask:
    revision = session.get_one(Revision, job.subject)
    settings = revision.settings.for_monitor()
    return PrepareTask(
        reference=events.of_reference(revision.reference, revision.selection, settings),
        variations={
            nuisance: events.of_reference(
                reference_named(session, name), revision.selection, settings
            )
            for nuisance, name in revision.variations.items()
        },
        settings=settings,
        folder=revision.folder,
    )


def _commit_prepare(session: Session, job: Job, prepared: tuple[str, Plan]) -> None:
    revision = session.get_one(Revision, job.subject)
    _release_jobs(session, revision)
    revision.model_file, revision.plan = prepared
    if revision.status != "retired":
        revisions.start_calibration(session, revision)


def _fail_prepare(session: Session, job: Job, reason: str) -> None:
    revision = session.get_one(Revision, job.subject)
    _release_jobs(session, revision)
    revision.error = reason


def _release_jobs(session: Session, revision: Revision) -> None:
    if event := revision.awaited:
        queue.wake(session, event)


def _load_toys(session: Session, job: Job) -> tuple[str | None, Chunk]:
    return session.get_one(Revision, job.subject).model_file, Chunk.model_validate(job.payload)


def _commit_toys(session: Session, job: Job, content: bytes) -> None:
    revision, chunk = session.get_one(Revision, job.subject), Chunk.model_validate(job.payload)
    null = session.get_one(Null, (revision.id, chunk.rung.key))
    session.add(
        Toys(
            revision_id=revision.id,
            key=null.key,
            stage=chunk.stage,
            index=chunk.index,
            content=content,
        )
    )
    null.toys += chunk.toys
    if nulls.missing_chunks(session, revision, null):
        return
    null.stages += 1
    nulls.continue_with(session, revision, null)
    if chunk.stage == 0:
        queue.wake(session, nulls.first_stage_event(null))
        revisions.take_over_if_calibrated(session, revision)


def _fail_toys(session: Session, job: Job, reason: str) -> None:
    revision, chunk = session.get_one(Revision, job.subject), Chunk.model_validate(job.payload)
    null = session.get_one(Null, (revision.id, chunk.rung.key))
    null.error = reason
    queue.wake(session, nulls.first_stage_event(null))
    if not revision.ready:
        revision.error = reason


PREPARE = Kind(
    "calibration",
    _load_prepare,
    "shiftwatch_worker.calibrate:prepare",
    _commit_prepare,
    _fail_prepare,
)
TOYS = Kind(
    "calibration", _load_toys, "shiftwatch_worker.calibrate:simulate", _commit_toys, _fail_toys
)

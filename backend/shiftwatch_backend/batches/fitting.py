"""Claim and commit for judging a batch, and for the windows that the cursor waits for."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from shiftwatch_backend.alarms import hooks
from shiftwatch_backend.batches.advance import (
    Windows,
    advance,
    observe,
    request_windows,
    revision_of,
    step_over,
    upcoming,
)
from shiftwatch_backend.batches.cursor import Cursor
from shiftwatch_backend.batches.peaks import TOP_LEVEL
from shiftwatch_backend.batches.tables import Batch, Verdict
from shiftwatch_backend.calibration.nulls import Calibrated, demand
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.events import BatchFile, BatchReader
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.kinds import Kind, OtherLane
from shiftwatch_backend.jobs.tables import Job
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.service import service_of
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.plan import Rung
from shiftwatch_stats.results import Result


@dataclass(frozen=True)
class FitTask:
    calibrated: Calibrated
    reader: BatchReader
    file: BatchFile
    exposure: float | None
    exposure_required: bool
    fit_file: str | None
    details_file: str | None
    window: list[str]
    """Given if the cursor stands right before the batch, which spares the window its own job."""


@dataclass(frozen=True)
class Fitted:
    result: Result
    fit_file: str | None = None
    windows: Windows = field(default_factory=dict)
    missing: list[Rung] = field(default_factory=list)
    """What its window needs, if that was asked for and is left out."""


@dataclass(frozen=True)
class WindowTask:
    calibrated: Calibrated
    windows: list[list[str]]


@dataclass(frozen=True)
class Aggregated:
    windows: Windows = field(default_factory=dict)
    missing: list[Rung] = field(default_factory=list)
    """What the first window that is left out needs."""
    revision_id: int | None = None


def queue_fit(session: Session, batch: Batch, waits_for: str | None) -> None:
    batch.status = "queued"
    queue.enqueue(session, "fit", batch.id, monitor_id=batch.monitor_id, waits_for=waits_for)


def fit_task(
    session: Session,
    batch: Batch,
    revision: Revision,
    cursor: Cursor | None,
    fit_file: str | None,
    details_file: str | None,
) -> FitTask:
    return FitTask(
        calibrated=Calibrated.of(session, revision),
        reader=BatchReader.of(revision),
        file=BatchFile.of(batch),
        exposure=batch.exposure,
        exposure_required=batch.exposure_required,
        fit_file=fit_file,
        details_file=details_file,
        window=step_over(cursor, batch, fit_file, revision).window if cursor else [],
    )


def finish(session: Session, monitor: Monitor, batch: Batch, outcome: Fitted | str) -> None:
    """Store a batch's result, or why it failed, and move the cursor."""
    result, verdict, windows = None, None, {}
    if isinstance(outcome, str):
        batch.status, batch.error = "failed", outcome
    else:
        result, windows = outcome.result, dict(outcome.windows)
        batch.status, batch.fit_file, batch.worst_z = "done", outcome.fit_file, result.worst_z()
        verdict = Verdict(batch_id=batch.id, revision_id=batch.revision_id, result=result)
        session.add(verdict)
    if batch.position > monitor.advanced:
        monitor.fitted = max(monitor.fitted, batch.position)
        alone = monitor.fitted == monitor.advanced + 1
        advance(session, monitor, windows, [(batch, verdict)] if alone else None)
    elif result is not None:
        # The batch was run again, after the peaks around it had been marked.
        batch.peak = TOP_LEVEL
        late = batch.position < monitor.advanced
        seen = observe(session, batch, result, late=late, again=True)
        hooks.on_advance(session, monitor, seen, utcnow())


def _load_fit(session: Session, job: Job) -> FitTask:
    batch = session.get_one(Batch, job.subject)
    monitor = session.get_one(Monitor, batch.monitor_id)
    revision = session.get_one(Revision, batch.revision_id)
    if job.lane == "live" and revision.plan and batch.n_events > revision.plan.max_events:
        # A permutation test makes its own toys, which takes as long as a calibration.
        raise OtherLane("calibration")
    fit_file = f"{monitor.folder}/fits/{batch.id}" if batch.position > monitor.advanced else None
    cursor = monitor.cursor if batch.position == monitor.advanced + 1 else None
    task = fit_task(session, batch, revision, cursor, fit_file, batch.details_file)
    batch.status = "running"
    return task


def _commit_fit(session: Session, job: Job, outcome: Fitted | list[Rung] | str) -> None:
    with session.no_autoflush:
        batch = session.get_one(Batch, job.subject)
        revision = revision_of(session, batch)
    if isinstance(outcome, list):
        assert revision is not None, "Only a revision's model asks for toys."
        try:
            event = demand(session, revision, outcome)
        except InputError as error:
            outcome = str(error)
        else:
            return queue_fit(session, batch, event)
    return finish(session, session.get_one(Monitor, batch.monitor_id), batch, outcome)


def _requeued_fit(session: Session, job: Job) -> None:
    session.get_one(Batch, job.subject).status = "queued"


def _due_windows(session: Session, monitor: Monitor) -> tuple[Revision | None, list[list[str]]]:
    """The next windows, as far as they share a revision."""
    due = [(b, step.window) for b, _, step in upcoming(session, monitor) if len(step.window) > 1]
    if not due:
        return None, []
    first = due[0][0]
    return revision_of(session, first), [w for b, w in due if b.revision_id == first.revision_id]


def _load_windows(session: Session, job: Job) -> WindowTask | None:
    revision, windows = _due_windows(session, session.get_one(Monitor, job.subject))
    return WindowTask(Calibrated.of(session, revision), windows) if revision else None


def _commit_windows(session: Session, job: Job, outcome: Aggregated) -> None:
    monitor = session.get_one(Monitor, job.subject)
    if outcome.missing:
        revision = session.get_one(Revision, outcome.revision_id)
        patience = service_of(session).config.window_wait_seconds
        try:
            event = demand(session, revision, outcome.missing, patience)
        except InputError as error:
            return _fail_windows(session, job, str(error), outcome.windows)
        request_windows(session, monitor, event)
    return advance(session, monitor, outcome.windows)


def _fail_windows(session: Session, job: Job, reason: str, known: Windows | None = None) -> None:
    monitor = session.get_one(Monitor, job.subject)
    _, due = _due_windows(session, monitor)
    advance(session, monitor, {**dict.fromkeys(map(tuple, due), reason), **(known or {})})


FIT = Kind(
    "live", _load_fit, "shiftwatch_worker.judge:fit", _commit_fit, _commit_fit, _requeued_fit
)
WINDOW = Kind(
    "live", _load_windows, "shiftwatch_worker.judge:aggregate", _commit_windows, _fail_windows
)

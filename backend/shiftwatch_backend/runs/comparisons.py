"""Comparing one run with another, as a job: one of them stands in for the reference."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter
from sqlalchemy import select
from sqlalchemy.orm import Session

from shiftwatch_backend import events
from shiftwatch_backend.accounts.access import Shifter, Viewer
from shiftwatch_backend.api.common import Id, Services
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.kinds import Kind
from shiftwatch_backend.jobs.tables import Job
from shiftwatch_backend.monitors.lookup import monitor_named, revision_for
from shiftwatch_backend.monitors.tables import Revision
from shiftwatch_backend.runs.schemas import ComparisonIn, ComparisonOut
from shiftwatch_backend.runs.tables import RunComparison
from shiftwatch_stats.details import Details
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.results import Result
from shiftwatch_stats.settings import Settings, Tolerance

MOST_EVENTS = 50_000
"""Of each run. A longer one is thinned evenly, so that an answer takes minutes at most."""

router = APIRouter(tags=["runs"])


@dataclass(frozen=True)
class Task:
    reference: events.Events
    tested: events.Events
    settings: Settings
    notes: list[str]


@router.post("/run-comparisons", status_code=202)
def compare_runs(_: Shifter, service: Services, body: ComparisonIn) -> ComparisonOut:
    """Test a run's events against another run's, with the monitor's features and tolerances."""
    if body.run == body.reference_run:
        raise InputError(f"Run {body.run} is named twice. Choose two different runs.")
    with service.writing() as session:
        monitor = monitor_named(session, body.monitor, lock=True)
        comparison = RunComparison(owner=monitor, run=body.run, reference_run=body.reference_run)
        session.add(comparison)
        session.flush()
        _task(session, comparison)  # Refuses a run without events now rather than later.
        queue.enqueue(session, "run_comparison", comparison.id, monitor_id=monitor.id)
        return _shown(session, comparison)


@router.get("/run-comparisons/{id}")
def get_run_comparison(_: Viewer, service: Services, id: Id) -> ComparisonOut:
    with service.reading() as session:
        comparison = session.get(RunComparison, id)
        if comparison is None:
            raise NotFound(f"There is no comparison {id}. POST /api/run-comparisons starts one.")
        return _shown(session, comparison)


def _shown(session: Session, comparison: RunComparison) -> ComparisonOut:
    job = None
    if comparison.result is None and comparison.error is None:
        job = queue.find(session, "run_comparison", comparison.id)
    unfinished: Literal["queued", "running"] = (
        "queued" if job and job.status != "running" else "running"
    )
    return ComparisonOut(
        id=comparison.id,
        monitor=comparison.owner.name,
        run=comparison.run,
        reference_run=comparison.reference_run,
        status="done" if comparison.result else "failed" if comparison.error else unfinished,
        progress=job.progress if job else 1,
        error=comparison.error,
        created_at=comparison.created_at,
        result=comparison.result,
        details=comparison.details,
    )


def _task(session: Session, comparison: RunComparison) -> Task:
    notes: list[str] = []
    reference = _batches(session, comparison, comparison.reference_run, notes)
    tested = _batches(session, comparison, comparison.run, notes)
    revision = revision_for(session, comparison.monitor_id, tested[-1].condition)
    revision = revision or session.get_one(Revision, tested[-1].revision_id)
    shape_only = {
        "features": revision.schema.features,
        "window": 1,
        "expected_events": None,
        "weight_column": "",
        "run_column": None,
        "event_column": None,
        "confirmed_runs": [],
        "tolerances": {
            name: tolerance
            for name, tolerance in revision.settings.tolerances.items()
            if isinstance(tolerance, Tolerance)
        },
    }
    settings = revision.settings.at(utcnow()).model_copy(update=shape_only)
    return Task(
        events.of_batches(reference, revision), events.of_batches(tested, revision), settings, notes
    )


def _batches(
    session: Session, comparison: RunComparison, run: int, notes: list[str]
) -> list[Batch]:
    stored = select(Batch.id, Batch.n_events).filter_by(monitor_id=comparison.monitor_id, run=run)
    stored = stored.where(
        Batch.file.is_not(None), Batch.revision_id.is_not(None), Batch.n_events > 0
    )
    rows = session.execute(stored.order_by(Batch.position)).all()
    if not rows:
        raise InputError(
            f"Monitor {comparison.owner.name!r} holds no events of run {run}: it got none, or "
            "retention has deleted them. Choose another run."
        )
    step = -(-sum(row.n_events for row in rows) // MOST_EVENTS)
    ids = [row.id for row in rows[::step]]
    if len(ids) < len(rows):
        notes.append(f"Of run {run}'s {len(rows):,} batches, {len(ids):,} evenly spaced were used.")
    return list(session.scalars(select(Batch).where(Batch.id.in_(ids)).order_by(Batch.position)))


def _load(session: Session, job: Job) -> Task:
    return _task(session, session.get_one(RunComparison, job.subject))


def _commit(session: Session, job: Job, outcome: tuple[Result, Details | None]) -> None:
    comparison = session.get_one(RunComparison, job.subject)
    comparison.result, comparison.details = outcome
    comparison.owner.version += 1


def _fail(session: Session, job: Job, reason: str) -> None:
    comparison = session.get_one(RunComparison, job.subject)
    comparison.error = reason
    comparison.owner.version += 1


COMPARISON = Kind(
    lane="analysis",
    load=_load,
    compute="shiftwatch_worker.run_comparison:compare",
    commit=_commit,
    fail=_fail,
)

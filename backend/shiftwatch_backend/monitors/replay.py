"""Past batches under another revision. Replayed results are kept apart, and never alarm."""

from dataclasses import replace
from functools import partial

from pydantic import BaseModel
from sqlalchemy import delete, select
from sqlalchemy.orm import Session, aliased

from shiftwatch_backend.alarms.observation import Observation
from shiftwatch_backend.alarms.policy import Policy
from shiftwatch_backend.alarms.replay import would_raise
from shiftwatch_backend.batches.advance import observe, step_over, with_window
from shiftwatch_backend.batches.cursor import Cursor
from shiftwatch_backend.batches.fitting import FitTask, Fitted, fit_task
from shiftwatch_backend.batches.queries import point
from shiftwatch_backend.batches.tables import OWN_VERDICT, Batch, Verdict
from shiftwatch_backend.calibration.nulls import demand
from shiftwatch_backend.database.connection import after_commit
from shiftwatch_backend.errors import Conflict
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.kinds import Kind
from shiftwatch_backend.jobs.tables import Job
from shiftwatch_backend.monitors.schemas import ReplayOut, ReplayRequest
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.service import service_of
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.plan import Rung
from shiftwatch_stats.results import Result


class _Remaining(BaseModel):
    """A job's payload. Each job replays one batch and queues the next."""

    batch_ids: list[int]
    cursor: Cursor = Cursor()


def start(session: Session, monitor: Monitor, revision: Revision, request: ReplayRequest) -> None:
    """Replaces the revision's earlier replay."""
    query = select(Batch.id).where(
        Batch.monitor_id == monitor.id,
        Batch.position <= monitor.advanced,
        Batch.condition == revision.condition,
        Batch.revision_id.is_distinct_from(revision.id),
        Batch.file.is_not(None),
    )
    if request.runs:
        query = query.where(Batch.run.in_(request.runs))
    newest = session.scalars(query.order_by(Batch.position.desc()).limit(request.last)).all()
    if not newest:
        raise Conflict(
            f"There is nothing to replay under revision {revision.number}: no batch of its "
            "condition has been judged by another revision and still has its events."
        )
    queue.cancel(session, "replay", revision.id)
    session.execute(delete(Verdict).where(Verdict.revision_id == revision.id, Verdict.replay))
    revision.replay_total, revision.replay_error = len(newest), None
    _queue(session, revision, _Remaining(batch_ids=list(reversed(newest))), revision.awaited)
    monitor.version += 1


def report(session: Session, monitor: Monitor, revision: Revision) -> ReplayOut:
    replayed = aliased(Verdict)
    rows = session.execute(
        select(Batch, replayed.result, Verdict.result, Revision.number)
        .join(replayed, replayed.batch_id == Batch.id)
        .outerjoin(Verdict, OWN_VERDICT)
        .outerjoin(Revision, Revision.id == Batch.revision_id)
        .where(replayed.revision_id == revision.id, replayed.replay)
        .order_by(Batch.position)
    ).all()
    now: list[Observation] = []
    then: list[Observation] = []
    cursor = Cursor()
    for batch, result, original, _ in rows:
        cursor, _, late = step_over(cursor, batch, None, revision)
        then.append(observe(session, batch, original, late=late))
        now.append(replace(then[-1], result=result, error=None, windowed=revision.window > 1))
    policy = Policy.model_validate(monitor.policy)
    return ReplayOut(
        running=queue.find(session, "replay", revision.id) is not None,
        done=len(rows),
        total=revision.replay_total,
        error=revision.replay_error,
        items=[point(batch, result, revision.number) for batch, result, _, _ in rows],
        original=[point(batch, original, number) for batch, _, original, number in rows],
        alarms=would_raise(policy, now),
        original_alarms=would_raise(policy, then),
    )


def _queue(
    session: Session, revision: Revision, remaining: _Remaining, waits_for: str | None = None
) -> None:
    queue.enqueue(
        session,
        "replay",
        revision.id,
        payload=remaining.model_dump(mode="json"),
        monitor_id=revision.monitor_id,
        waits_for=waits_for,
    )


def _open(session: Session, job: Job) -> tuple[Revision, _Remaining, Batch]:
    remaining = _Remaining.model_validate(job.payload)
    batch = session.get_one(Batch, remaining.batch_ids[0])
    return session.get_one(Revision, job.subject), remaining, batch


def _load(session: Session, job: Job) -> FitTask:
    revision, remaining, batch = _open(session, job)
    fit_file = f"{revision.folder}/replay/{batch.id}"
    return fit_task(session, batch, revision, remaining.cursor, fit_file, details_file=None)


def _commit(session: Session, job: Job, outcome: Fitted | list[Rung] | str) -> None:
    revision, remaining, batch = _open(session, job)
    missing = outcome.missing if isinstance(outcome, Fitted) else outcome
    if missing and isinstance(missing, list):
        try:
            return _queue(session, revision, remaining, demand(session, revision, missing))
        except InputError as error:
            revision.replay_error = str(error)
            return None
    if not isinstance(outcome, Fitted):
        unjudged = Result(n_events=batch.n_events, p_value=None, z=None, reason=str(outcome))
        outcome = Fitted(unjudged)
    step = step_over(remaining.cursor, batch, outcome.fit_file, revision)
    result = with_window(outcome.result, outcome.windows.get(tuple(step.window)))
    if batch.revision_id != revision.id:
        session.add(Verdict(batch_id=batch.id, revision_id=revision.id, replay=True, result=result))
    rest = _Remaining(batch_ids=remaining.batch_ids[1:], cursor=step.cursor)
    kept = step.cursor.fits if rest.batch_ids else []
    spent = {*remaining.cursor.fits, *filter(None, [outcome.fit_file])} - {*kept}
    after_commit(session, partial(service_of(session).storage.delete, spent))
    if rest.batch_ids:
        _queue(session, revision, rest)
    return None


REPLAY = Kind("analysis", _load, "shiftwatch_worker.judge:fit", _commit, _commit)

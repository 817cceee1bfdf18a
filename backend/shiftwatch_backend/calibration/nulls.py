"""Which null distributions a revision has, and asking for more."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from shiftwatch_backend.calibration.tables import Null, Toys
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.tables import IDLE, NORMAL, URGENT, Job
from shiftwatch_backend.monitors.tables import Revision
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.plan import Chunk, Plan, Rung


@dataclass(frozen=True)
class Calibrated:
    """A stored model and how many stages each rung has. A worker fetches what it has not cached."""

    revision_id: int
    model_file: str
    stages: dict[Rung, int]

    @classmethod
    def of(cls, session: Session, revision: Revision) -> Calibrated:
        if revision.model_file is None:
            raise InputError(f"Revision {revision.number} has no model: {revision.error}")
        held = select(Null.rung, Null.stages).where(Null.revision_id == revision.id)
        return cls(revision.id, revision.model_file, dict(session.execute(held).all()))


def nulls_of(session: Session, revision: Revision) -> Sequence[Null]:
    return session.scalars(select(Null).where(Null.revision_id == revision.id)).all()


def stage_toys(session: Session, revision_id: int, rung: Rung, stage: int) -> list[bytes]:
    chunks = select(Toys.content).filter_by(revision_id=revision_id, key=rung.key, stage=stage)
    return list(session.scalars(chunks.order_by(Toys.index)))


def demand(
    session: Session, revision: Revision, rungs: list[Rung], patience: float = math.inf
) -> str | None:
    """Simulate these rungs at once. Gives the event to wait for, or None if they are there.

    Raises InputError if one has failed, or was first asked for over `patience` seconds ago.
    """
    nulls = foresee(session, revision, rungs, URGENT)
    plan = plan_of(revision)
    for rung in rungs:
        if rung.batches > 1:
            # A window grows by one with each batch, so the longer ones are needed next.
            for length in range(rung.batches + 1, plan.longest_window(rung.size) + 1):
                foresee(session, revision, plan.rungs_around(rung.size, length, rate=rung.rate))
    missing = [null for null in nulls if not null.stages]
    if error := next((null.error for null in missing if null.error), None):
        raise InputError(f"The calibration failed: {error}")
    if any((utcnow() - null.created_at).total_seconds() > patience for null in missing):
        raise InputError("Its null distribution is still being simulated.")
    return first_stage_event(missing[0]) if missing else None


def foresee(
    session: Session, revision: Revision, rungs: Iterable[Rung], priority: int = NORMAL
) -> list[Null]:
    """Start on those of the rungs that are new to the revision."""
    nulls = []
    for rung in rungs:
        null = session.get(Null, (revision.id, rung.key))
        if null is None:
            toys = [sum(chunk.toys for chunk in stage) for stage in plan_of(revision).stages(rung)]
            null = Null(
                revision_id=revision.id,
                key=rung.key,
                rung=rung,
                stages=0,
                created_at=utcnow(),
                first_toys=toys[0],
                all_toys=sum(toys),
            )
            session.add(null)
            continue_with(session, revision, null, priority)
        nulls.append(null)
    return nulls


def continue_with(session: Session, revision: Revision, null: Null, priority: int = NORMAL) -> None:
    """Queue what the next stage lacks. Only an active revision is refined past the first."""
    if null.stages and revision.status != "active":
        return
    if null.rung.batches > 1:
        # Every monitor's batches get their verdicts before any gets its windows.
        priority = NORMAL + 1 + (priority != URGENT)
    for chunk in missing_chunks(session, revision, null):
        queue.enqueue(
            session,
            "toys",
            revision.id,
            part=f"{null.key}/{chunk.stage}/{chunk.index}",
            payload=chunk.model_dump(),
            monitor_id=revision.monitor_id,
            priority=IDLE + chunk.stage if chunk.stage else priority,
        )


def missing_chunks(session: Session, revision: Revision, null: Null) -> list[Chunk]:
    stages = plan_of(revision).stages(null.rung)
    if null.stages >= len(stages):
        return []
    stored = select(Toys.index).filter_by(revision_id=revision.id, key=null.key, stage=null.stages)
    done = set(session.scalars(stored))
    return [chunk for chunk in stages[null.stages] if chunk.index not in done]


def stop_refining(session: Session, revision: Revision) -> None:
    toys = delete(Job).filter_by(monitor_id=revision.monitor_id, kind="toys", subject=revision.id)
    session.execute(toys.where(Job.priority >= IDLE, Job.status == "queued"))


def retry_failed(session: Session, revision: Revision) -> None:
    """Give a preparation or a simulation that failed a fresh set of attempts."""
    revision.error = None
    if revision.plan is None:
        queue.enqueue(
            session, "prepare", revision.id, monitor_id=revision.monitor_id, priority=URGENT
        )
    for null in nulls_of(session, revision):
        if null.error:
            null.error = None
            continue_with(session, revision, null, URGENT)


def first_stage_event(null: Null) -> str:
    return f"toys/{null.revision_id}/{null.key}"


def plan_of(revision: Revision) -> Plan:
    assert revision.plan is not None, "Toys are only asked for once the model is prepared."
    return revision.plan

"""Whether the installation is doing its work, read from the database that all processes share."""

import shutil
from collections.abc import Sequence
from datetime import timedelta
from importlib.metadata import version

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from shiftwatch_backend.batches.tables import Batch, Verdict
from shiftwatch_backend.config import MIB, Config
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.jobs.tables import LANES, Job, Worker
from shiftwatch_backend.service import Service
from shiftwatch_backend.system.schemas import Disk, Latency, Pulse, Queue, Status, WorkerOut

WORKER_SILENCE = timedelta(seconds=9)
"""With a poll every five seconds, the crew sees a dead worker within fifteen."""
LATENCY_SPAN, LATENCY_VERDICTS = timedelta(minutes=5), 2000
FAILURES_IN_A_ROW = 5


def pulse(session: Session, config: Config) -> Pulse:
    """Cheap enough for every open page to ask every few seconds."""
    lanes = {worker.lane for worker in live_workers(session)}
    remedy = "Restart `shiftwatch serve`." if config.embedded else "Start `shiftwatch worker`."
    problems = []
    if "live" not in lanes:
        problems.append(f"No worker is running, so batches are kept but not judged. {remedy}")
    elif _stalled(session, config):
        problems.append(
            f"Batches are waiting, and none has been judged for {config.stalled_seconds:g} s. "
            "See the workers' logs."
        )
    elif _all_failing(session, config):
        problems.append(f"The last {FAILURES_IN_A_ROW} batches failed. Open one to see the reason.")
    judging = not problems
    if "live" in lanes and (idle := [lane for lane in LANES if lane not in lanes]):
        problems.append(f"No worker takes {' or '.join(idle)} jobs. {remedy}")
    free = shutil.disk_usage(config.data_dir).free
    if free < config.min_free_bytes:
        judging = False
        problems.insert(0, "The disk is full, so uploads are refused. Free some space.")
    elif free < 8 * config.min_free_bytes:
        problems.append(
            f"The disk has {free // MIB} MiB left. Free space or shorten the retention."
        )
    return Pulse(judging=judging, problems=problems)


def status(service: Service) -> Status:
    config = service.config
    broker_reachable = None if config.broker_url is None else _answers(config.broker_url)
    usage = shutil.disk_usage(config.data_dir)
    with service.reading() as session:
        now = pulse(session, config)
        workers = live_workers(session)
        if broker_reachable is False:
            now.problems.append("Redis does not answer, so verdicts come later. Restart it.")
        return Status(
            **dict(now),
            version=version("shiftwatch"),
            mode="embedded" if config.embedded else "cluster",
            database=service.database.engine.dialect.name,
            broker_reachable=broker_reachable,
            workers=[WorkerOut.model_validate(worker) for worker in workers],
            queues=_queues(session, workers),
            latency=_latency(session),
            disk=Disk(
                free_bytes=usage.free,
                total_bytes=usage.total,
                keep_events_days=config.keep_events_days,
                keep_events_bytes=config.keep_events_bytes,
            ),
        )


def live_workers(session: Session) -> Sequence[Worker]:
    seen = select(Worker).where(Worker.last_seen > utcnow() - WORKER_SILENCE)
    return session.scalars(seen.order_by(Worker.host, Worker.started_at, Worker.lane)).all()


def _stalled(session: Session, config: Config) -> bool:
    """A backlog that is being worked off is no stall, nor is a wait for a calibration."""
    since = utcnow() - timedelta(seconds=config.stalled_seconds)
    newest = session.scalar(select(Verdict.created_at).order_by(Verdict.id.desc()).limit(1))
    if newest is not None and newest > since:
        return False
    due = Job.status.in_(("queued", "running")) & (Job.lane == "live") & (Job.created_at < since)
    return session.scalar(select(Job.id).where(due).limit(1)) is not None


def _all_failing(session: Session, config: Config) -> bool:
    since = utcnow() - timedelta(seconds=config.stalled_seconds)
    latest = select(Batch.status, Batch.received_at).order_by(Batch.id.desc()).limit(100)
    outcomes = [
        outcome
        for outcome, received_at in session.execute(latest)
        if outcome in ("done", "failed") and received_at > since
    ]
    return outcomes[:FAILURES_IN_A_ROW] == ["failed"] * FAILURES_IN_A_ROW


def _queues(session: Session, workers: Sequence[Worker]) -> list[Queue]:
    queues = {
        lane: Queue(lane=lane, workers=sum(worker.lane == lane for worker in workers))
        for lane in LANES
    }
    groups = select(Job.lane, Job.status, func.count(), func.min(Job.created_at))
    for lane, state, count, oldest in session.execute(groups.group_by(Job.lane, Job.status)):
        queue = queues[lane]
        setattr(queue, state, count)
        queue.oldest_seconds = max(queue.oldest_seconds, (utcnow() - oldest).total_seconds())
    return list(queues.values())


def _latency(session: Session) -> Latency | None:
    latest = (
        select(Verdict.created_at, Batch.received_at, Verdict.replay)
        .join(Batch, Batch.id == Verdict.batch_id)
        .order_by(Verdict.id.desc())
        .limit(LATENCY_VERDICTS)
    )
    since = utcnow() - LATENCY_SPAN
    seconds = [
        (judged - received).total_seconds()
        for judged, received, replay in session.execute(latest)
        if judged > since and not replay
    ]
    if not seconds:
        return None
    median, p95, worst = np.quantile(seconds, [0.5, 0.95, 1])
    return Latency(verdicts=len(seconds), median_seconds=median, p95_seconds=p95, max_seconds=worst)


def _answers(broker_url: str) -> bool:
    from kombu import Connection  # Slow to import, and embedded mode does without.

    patience = {"socket_timeout": 1, "socket_connect_timeout": 1}
    with Connection(broker_url, transport_options=patience) as connection:
        try:
            connection.connect()
        except (*connection.connection_errors, *connection.channel_errors):
            return False
    return True

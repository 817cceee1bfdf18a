"""A worker: one runner for each lane, and the rows that say that they are alive."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete

from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.jobs.tables import LANES, Lane, Worker
from shiftwatch_backend.periodic import logged, repeat
from shiftwatch_backend.service import Service
from shiftwatch_worker.runner import Runner

_HAND_BACK_SECONDS = 3


@contextmanager
def running(service: Service, lanes: tuple[Lane, ...] = LANES) -> Iterator[None]:
    """On the way out, each job in hand is finished if that is quick, and else handed back."""
    runners = {lane: Runner(service, lane) for lane in lanes}
    started_at, stop = utcnow(), threading.Event()

    def wake(lane: Lane) -> None:
        if lane in runners:
            runners[lane].doorbell.set()

    def report() -> None:
        with service.writing() as session:
            for runner in runners.values():
                session.merge(
                    Worker(
                        id=runner.id,
                        host=socket.gethostname(),
                        lane=runner.lane,
                        device=runner.device,
                        started_at=started_at,
                        last_seen=utcnow(),
                    )
                )

    service.doorbells.append(wake)
    reporter = repeat("presence", report, min(3, service.config.lease_seconds / 4), stop)
    for runner in runners.values():
        runner.start()
    try:
        yield
    finally:
        stop.set()
        _stop(list(runners.values()), service.config.stop_seconds)
        service.doorbells.remove(wake)
        reporter.join(_HAND_BACK_SECONDS)
        with logged("presence"), service.writing() as session:
            session.execute(delete(Worker).where(Worker.id.in_([r.id for r in runners.values()])))


def _stop(runners: list[Runner], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for runner in runners:
        runner.stopping.set()
        runner.doorbell.set()
    for runner in runners:
        runner.join(max(0, deadline - time.monotonic()))
        runner.abandoning.set()
    for runner in runners:
        runner.join(_HAND_BACK_SECONDS)

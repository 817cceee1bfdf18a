"""Work that is done on a timer, by whichever API process holds the lease.

None of it needs the broker or a worker, so it can report their death.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pkgutil import resolve_name

import structlog
from sqlalchemy import delete
from sqlalchemy.exc import OperationalError

from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.database.connection import upsert
from shiftwatch_backend.jobs.tables import Lease
from shiftwatch_backend.service import Service

TASKS: dict[str, float] = {
    "shiftwatch_backend.jobs.sweeper:expire_claims": 1,
    "shiftwatch_backend.jobs.sweeper:newest_first": 1,
    "shiftwatch_backend.jobs.sweeper:recheck_windows": 1,
    "shiftwatch_backend.jobs.sweeper:tidy": 600,
    "shiftwatch_backend.monitors.revisions:lift_expired_masks": 2,
    "shiftwatch_backend.alarms.periodic:tick": 1,
    "shiftwatch_backend.webhooks.delivery:dispatch": 0.5,
    "shiftwatch_backend.webhooks.delivery:prune": 3600,
    "shiftwatch_backend.searches.scheduling:start_due_searches": 2,
    "shiftwatch_backend.system.heartbeat:beat": 1,
    "shiftwatch_backend.system.retention:delete_old_events": 30,
}
"""Functions of the service, and the seconds between calls. Each has a thread of its own."""

log = structlog.get_logger()


class Duty:
    """This process's hold on the lease."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._holder = uuid.uuid4().hex
        self._until = 0.0

    @property
    def held(self) -> bool:
        return time.monotonic() < self._until

    def renew(self) -> None:
        seconds = self._service.config.lease_seconds
        started, now = time.monotonic(), utcnow()
        mine = {"holder": self._holder, "until": now + timedelta(seconds=seconds)}
        with self._service.writing() as session:
            taken = session.scalar(
                upsert(session, Lease)
                .values(name="periodic", **mine)
                .on_conflict_do_update(
                    index_elements=[Lease.name],
                    set_=mine,
                    where=(Lease.holder == self._holder) | (Lease.until < now),
                )
                .returning(Lease.name)
            )
        self._until = started + seconds if taken else 0.0

    def release(self) -> None:
        with suppress(OperationalError), self._service.writing() as session:
            session.execute(delete(Lease).where(Lease.holder == self._holder))


@contextmanager
def running(service: Service) -> Iterator[None]:
    duty, stop = Duty(service), threading.Event()

    def on_duty(name: str, seconds: float) -> threading.Thread:
        task = resolve_name(name)
        return repeat(name, lambda: duty.held and task(service), seconds, stop)

    with logged("lease"):
        duty.renew()
    threads = [repeat("lease", duty.renew, service.config.lease_seconds / 5, stop)]
    threads += [on_duty(name, seconds) for name, seconds in TASKS.items()]
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(service.config.stop_seconds)
        duty.release()


def repeat(
    name: str, task: Callable[[], object], seconds: float, stop: threading.Event
) -> threading.Thread:
    """Start a thread that calls `task` until `stop` is set, whatever it raises."""

    def loop() -> None:
        while not stop.is_set():
            with logged(name):
                task()
            stop.wait(seconds)

    thread = threading.Thread(target=loop, name=name, daemon=True)
    thread.start()
    return thread


@contextmanager
def logged(task: str) -> Iterator[None]:
    """Log an error and carry on: background work outlasts a database that restarts."""
    try:
        yield
    except OperationalError as error:
        log.warning("database unavailable", task=task, error=str(error.orig))
    except Exception:
        log.exception("task failed", task=task)

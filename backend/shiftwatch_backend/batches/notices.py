"""Telling the API processes that a verdict is in. In a cluster, Postgres carries the notice.

They also look now and then, so a notice that is lost only makes an answer late.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.orm import Session

from shiftwatch_backend.database.connection import after_commit
from shiftwatch_backend.periodic import repeat
from shiftwatch_backend.service import Service, service_of

_CHANNEL = "shiftwatch_verdicts"


def announce(session: Session) -> None:
    """The notice goes out when the transaction commits."""
    service = service_of(session)
    if service.database.is_sqlite:
        after_commit(session, service.tell_of_change)
    else:
        session.connection().exec_driver_sql(f"NOTIFY {_CHANNEL}")


@contextmanager
def heard(service: Service) -> Iterator[None]:
    """Within this, the notices of every process reach `service.on_change`."""
    if service.database.is_sqlite:
        yield
        return
    stop = threading.Event()
    listener = repeat("verdict notices", lambda: _listen(service, stop), 1, stop)
    try:
        yield
    finally:
        stop.set()
        listener.join(service.config.stop_seconds)


def _listen(service: Service, stop: threading.Event) -> None:
    """Returns if the connection is lost."""
    with service.reading() as session:
        connection = session.connection()
        connection.exec_driver_sql(f"LISTEN {_CHANNEL}")
        driver = connection.connection.driver_connection
        assert driver is not None
        with suppress(driver.OperationalError):
            while not stop.is_set():
                for _ in driver.notifies(timeout=0.1):
                    service.tell_of_change()
        connection.invalidate()

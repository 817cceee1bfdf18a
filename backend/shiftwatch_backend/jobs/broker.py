"""The doorbell of a cluster: a Celery task that names a lane, broadcast to all workers.

It carries no work, and workers also poll. So a broker that is down, frozen or emptied costs a
little latency and loses nothing.
"""

import threading

import structlog
from celery import Celery
from kombu.common import Broadcast

from shiftwatch_backend.config import Config
from shiftwatch_backend.jobs.tables import LANES, Lane

RING = "shiftwatch.ring"
_QUEUE = "shiftwatch.doorbell"
_SECONDS_AFTER_FAILURE = 5

log = structlog.get_logger()


def celery_app(config: Config) -> Celery:
    app = Celery("shiftwatch", broker=config.broker_url, set_as_current=False)
    app.conf.update(
        task_queues=[Broadcast(_QUEUE)],
        task_routes={RING: {"queue": _QUEUE}},
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        # Without these, publishing to a frozen Redis blocks for ever.
        broker_transport_options={"socket_timeout": 2, "socket_connect_timeout": 2},
    )
    return app


class Doorbell:
    """Publishes from a thread of its own, so that no upload waits for the broker."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._due = dict.fromkeys(LANES, False)
        self._rung, self._closed = threading.Event(), threading.Event()
        threading.Thread(target=self._publish, name="doorbell", daemon=True).start()

    def __call__(self, lane: Lane) -> None:
        self._due[lane] = True
        self._rung.set()

    def close(self) -> None:
        self._closed.set()
        self._rung.set()

    def _publish(self) -> None:
        while self._rung.wait() and not self._closed.is_set():
            self._rung.clear()
            for lane in [lane for lane in LANES if self._due[lane]]:
                self._due[lane] = False
                try:
                    # Undeclared, the exchange would count as a direct one and reach nobody.
                    exchange = self._app.amqp.queues[_QUEUE].exchange
                    self._app.send_task(RING, args=[lane], declare=[exchange])
                except Exception as error:
                    log.warning("broker unavailable", error=str(error))
                    self._closed.wait(_SECONDS_AFTER_FAILURE)

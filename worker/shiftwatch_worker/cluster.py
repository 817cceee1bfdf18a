"""A worker of a cluster: the lanes, and a Celery worker that answers the doorbell."""

import logging

from celery import signals

from shiftwatch_backend.jobs.broker import RING, Doorbell, celery_app
from shiftwatch_backend.jobs.tables import Lane
from shiftwatch_backend.service import Service
from shiftwatch_worker import lanes


def work(service: Service, chosen: tuple[Lane, ...]) -> None:
    """Blocks until SIGTERM or Ctrl-C."""
    app = celery_app(service.config)
    with lanes.running(service, chosen):
        own = list(service.doorbells)
        others = Doorbell(app)
        service.doorbells.append(others)

        def ring(lane: Lane) -> None:
            for doorbell in own:
                doorbell(lane)

        app.task(name=RING)(ring)
        # With any receiver connected, Celery leaves the logging as it is.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        logging.getLogger("celery").setLevel(logging.WARNING)
        app.Worker(
            pool="solo",
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
        others.close()

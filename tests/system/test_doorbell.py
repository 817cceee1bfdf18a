"""Workers also poll, so nothing but their latency would show a doorbell that never rings."""

from contextlib import closing, suppress

from shiftwatch_backend.config import Config
from shiftwatch_backend.jobs.broker import RING, Doorbell, celery_app


def test_a_ring_reaches_every_worker(redis, tmp_path):
    config = Config(data_dir=tmp_path, broker_url=redis.new_database())
    heard = []

    def hear(body, message):
        heard.append((message.headers["task"], body[0]))

    first, second = celery_app(config), celery_app(config)
    with (
        first.connection() as one,
        second.connection() as other,
        first.amqp.TaskConsumer(one, callbacks=[hear]),
        second.amqp.TaskConsumer(other, callbacks=[hear]),
        closing(Doorbell(celery_app(config))) as ring,
    ):
        for connection in (one, other):
            # The first wait subscribes.
            with suppress(TimeoutError):
                connection.drain_events(timeout=0.1)
        ring("live")
        for connection in (one, other):
            connection.drain_events(timeout=60)
    assert heard == [(RING, ["live"])] * 2

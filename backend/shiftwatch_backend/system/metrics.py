"""Prometheus metrics. They are read from the database, so every API process reports the same."""

from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from prometheus_client import Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms.policy import Severity
from shiftwatch_backend.alarms.schemas import State
from shiftwatch_backend.alarms.tables import OPEN, Alarm
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.monitors.overview import describe_monitors
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.service import Service
from shiftwatch_backend.system.schemas import Status
from shiftwatch_backend.system.status import status
from shiftwatch_backend.webhooks.schemas import DeliveryStatus
from shiftwatch_backend.webhooks.tables import PENDING, Delivery

Samples = Iterable[tuple[Mapping[str, str], float | None]]


class InstallationCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        yield from _system(status(self._service))
        with self._service.reading() as session:
            yield from _monitors(session)
            yield from _notifications(session)


def _system(now: Status) -> Iterator[Metric]:
    yield _gauge("judging", "1 while a batch sent now would be judged.", [({}, now.judging)])
    yield _gauge("broker_up", "1 while Redis answers.", [({}, now.broker_reachable)])
    yield _gauge("disk_free_bytes", "On the data folder's disk.", [({}, now.disk.free_bytes)])
    lanes = [({"lane": str(queue.lane)}, queue) for queue in now.queues]
    yield _gauge("workers", "Workers that are alive.", ((at, q.workers) for at, q in lanes))
    yield _gauge(
        "queue_age_seconds",
        "The age of the oldest unfinished job.",
        ((at, queue.oldest_seconds) for at, queue in lanes),
    )
    yield _gauge(
        "jobs",
        "Unfinished jobs.",
        (
            (at | {"status": state}, getattr(queue, state))
            for at, queue in lanes
            for state in ("queued", "waiting", "running")
        ),
    )
    quantiles = {"0.5": "median_seconds", "0.95": "p95_seconds", "1": "max_seconds"}
    yield _gauge(
        "verdict_latency_seconds",
        "From acceptance to verdict, over the last five minutes.",
        (({"quantile": q}, getattr(now.latency, field, None)) for q, field in quantiles.items()),
    )


def _monitors(session: Session) -> Iterator[Metric]:
    described = describe_monitors(session, session.scalars(select(Monitor)).all())
    monitors = [({"monitor": m.name, "subsystem": m.subsystem}, m) for m in described]
    judged = [(at, m.latest) for at, m in monitors if m.latest]
    yield _gauge("monitor_z", "Z of the newest batch.", ((at, b.z) for at, b in judged))
    yield _gauge("monitor_window_z", "Z of its window.", ((at, b.window_z) for at, b in judged))
    yield _gauge(
        "monitor_alarm_z",
        "The alarm threshold.",
        ((at, m.thresholds.alarm_z) for at, m in monitors),
    )
    yield _gauge(
        "monitor_state",
        "1 for the state that the monitor is in.",
        ((at | {"state": s}, m.state == s) for at, m in monitors for s in get_args(State)),
    )
    yield _gauge(
        "monitor_backlog", "Batches not yet settled.", ((at, m.backlog) for at, m in monitors)
    )
    yield _gauge(
        "monitor_last_batch_timestamp_seconds",
        "When the last batch came.",
        ((at, m.last_received_at.timestamp()) for at, m in monitors if m.last_received_at),
    )
    accepted = Metric("shiftwatch_batches", "Batches accepted.", "counter")
    for at, monitor in monitors:
        accepted.add_sample("shiftwatch_batches_total", at, monitor.n_batches)
    yield accepted


def _notifications(session: Session) -> Iterator[Metric]:
    by_severity = select(Alarm.severity, func.count()).where(OPEN).group_by(Alarm.severity)
    alarms = dict(session.execute(by_severity).all())
    yield _gauge(
        "alarms_open",
        "Alarms that are not closed.",
        (({"severity": s}, alarms.get(s, 0)) for s in get_args(Severity)),
    )
    by_status = select(Delivery.status, func.count()).group_by(Delivery.status)
    deliveries = dict(session.execute(by_status).all())
    yield _gauge(
        "deliveries",
        "Webhook messages in the delivery log.",
        (({"status": s}, deliveries.get(s, 0)) for s in get_args(DeliveryStatus)),
    )
    oldest = session.scalar(select(func.min(Delivery.created_at)).where(PENDING))
    yield _gauge(
        "delivery_age_seconds",
        "The age of the oldest webhook message that is still to be delivered.",
        [({}, (utcnow() - oldest).total_seconds() if oldest else 0)],
    )


def _gauge(name: str, description: str, samples: Samples) -> Metric:
    """A value of None is left out: a batch that was not judged has no Z, rather than Z = 0."""
    gauge = Metric(f"shiftwatch_{name}", description, "gauge")
    for labels, value in samples:
        if value is not None:
            gauge.add_sample(gauge.name, dict(labels), float(value))
    return gauge

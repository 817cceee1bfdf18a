"""What time alone brings about: silence, stalls, reminders, and the end of shelves and pauses."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session, defer

from shiftwatch_backend.alarms import life_cycle
from shiftwatch_backend.alarms.rules import Signal
from shiftwatch_backend.alarms.tables import OPEN, UNATTENDED, Alarm, Watch
from shiftwatch_backend.alarms.watch import policy_of, resume, silence_ends, watch_of
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.monitors.lookup import lock_monitor
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.service import Service

Due = Iterator[tuple[int, Callable[[], None]]]
"""Monitors' ids, each with something to do under its lock."""


def tick(service: Service, now: datetime | None = None) -> None:
    now = now or utcnow()
    patience = timedelta(seconds=service.config.stalled_seconds)
    with service.reading() as session:
        concerned = {monitor_id for monitor_id, _ in _due(session, true(), now, patience)}
    for monitor_id in sorted(concerned):
        with service.writing() as session:
            lock_monitor(session, monitor_id)
            # A batch may have come meanwhile, so look again under the lock.
            for _, act in _due(session, Monitor.id == monitor_id, now, patience):
                act()


def _due(session: Session, which: ColumnElement[bool], now: datetime, patience: timedelta) -> Due:
    yield from _silences(session, which, now)
    yield from _stalls(session, which, now, patience)
    yield from _unattended(session, which, now)


def _silences(session: Session, which: ColumnElement[bool], now: datetime) -> Due:
    watched = (
        select(Monitor, Watch)
        .join(Watch)
        .where(which, ~Watch.silent)
        .options(*map(defer, (Watch.track, Watch.arrivals, Monitor.cursor, Monitor.spark)))
    )
    for monitor, watch in session.execute(watched).all():
        since = watch.resumed_at or watch.heard_at
        if watch.pause is not None:
            if watch.paused_until is not None and watch.paused_until <= now:
                yield monitor.id, partial(resume, session, monitor, None, "The pause ran out.", now)
        elif since and silence_ends(policy_of(monitor), since, watch.usual_gap) <= now:
            yield monitor.id, partial(_fall_silent, session, monitor, since, now)


def _fall_silent(session: Session, monitor: Monitor, since: datetime, now: datetime) -> None:
    watch_of(session, monitor).silent = True
    text = f"No batch has come since {since:%Y-%m-%d %H:%M:%S %Z}."
    life_cycle.apply(session, monitor, Signal("no_data", "alarm", text), now)


def _stalls(
    session: Session, which: ColumnElement[bool], now: datetime, patience: timedelta
) -> Due:
    next_batch = (Batch.monitor_id == Monitor.id) & (Batch.position == Monitor.advanced + 1)
    waiting_since = select(Batch.received_at).where(next_batch).scalar_subquery()
    stuck = select(Monitor).join(Watch).where(which, ~Watch.stalled, waiting_since < now - patience)
    idle = Watch.advanced_at.is_(None) | (Watch.advanced_at < now - patience)
    for monitor in session.scalars(stuck.where(idle)).all():
        yield monitor.id, partial(_stall, session, monitor, patience, now)


def _stall(session: Session, monitor: Monitor, patience: timedelta, now: datetime) -> None:
    watch_of(session, monitor).stalled = True
    text = (
        f"Batches have waited {patience.total_seconds():.0f} s for a verdict. "
        "Look at the workers on the System page."
    )
    life_cycle.apply(session, monitor, Signal("stalled", "alarm", text), now)


def _unattended(session: Session, which: ColumnElement[bool], now: datetime) -> Due:
    expired = OPEN & (Alarm.shelved_until <= now)
    for alarm in session.scalars(
        select(Alarm).join(Monitor).where(which, UNATTENDED | expired)
    ).all():
        minutes = policy_of(alarm.owner).remind_minutes
        if alarm.shelved_until is not None:
            yield alarm.monitor_id, partial(life_cycle.unshelve, session, alarm, None, now)
        elif minutes is not None and now - alarm.remind_from >= timedelta(minutes=minutes):
            yield alarm.monitor_id, partial(life_cycle.remind, session, alarm, now)

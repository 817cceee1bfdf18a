"""A monitor's pauses, and the end of its silence. The caller holds the monitor's lock."""

from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from shiftwatch_backend.alarms import life_cycle
from shiftwatch_backend.alarms.pace import Pace, allowed_silence
from shiftwatch_backend.alarms.policy import Policy
from shiftwatch_backend.alarms.rules import Signal, Track
from shiftwatch_backend.alarms.schemas import Action
from shiftwatch_backend.alarms.tables import Entry, Watch
from shiftwatch_backend.monitors.tables import Monitor


def new_watch(monitor: Monitor) -> Watch:
    return Watch(monitor_id=monitor.id, track=Track(), arrivals=Pace())


def watch_of(session: Session, monitor: Monitor) -> Watch:
    watch = session.get(Watch, monitor.id)
    if watch is None:
        watch = new_watch(monitor)
        session.add(watch)
        session.flush()
    return watch


def policy_of(monitor: Monitor) -> Policy:
    return Policy.model_validate(monitor.policy)


def silence_ends(policy: Policy, since: datetime, usual_gap: float | None) -> datetime:
    """When silence that began at `since` has lasted too long."""
    ten_years = 3e8
    return since + timedelta(seconds=min(allowed_silence(policy, usual_gap), ten_years))


def pause(
    session: Session, monitor: Monitor, by: str, reason: str, until: datetime | None, now: datetime
) -> None:
    watch = watch_of(session, monitor)
    if watch.pause is None:
        _log(session, monitor, "paused", by, reason, now)
    watch.pause = f"Paused by {by}: {reason}" if reason else f"Paused by {by}."
    watch.paused_until = until
    monitor.version += 1
    end_silence(session, monitor, watch, "The monitor was paused.", now)


def resume(session: Session, monitor: Monitor, by: str | None, reason: str, now: datetime) -> None:
    watch = watch_of(session, monitor)
    if watch.pause is not None:
        watch.pause = watch.paused_until = None
        watch.resumed_at = now
        monitor.version += 1
        _log(session, monitor, "resumed", by, reason, now)


def end_silence(session: Session, monitor: Monitor, watch: Watch, why: str, now: datetime) -> None:
    if watch.silent:
        watch.silent = False
        life_cycle.apply(session, monitor, Signal("no_data", None, why), now)


def _log(
    session: Session, monitor: Monitor, action: Action, by: str | None, text: str, now: datetime
) -> None:
    session.add(Entry(at=now, monitor_id=monitor.id, action=action, by=by, text=text))

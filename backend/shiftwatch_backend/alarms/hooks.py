"""Where batches and searches meet the alarms. The caller holds the monitor's lock, and commits."""

from datetime import datetime

from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import flag_modified

from shiftwatch_backend.alarms import life_cycle
from shiftwatch_backend.alarms.observation import Observation
from shiftwatch_backend.alarms.policy import search_threshold
from shiftwatch_backend.alarms.rules import Signal
from shiftwatch_backend.alarms.watch import end_silence, policy_of, resume, watch_of
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.runs import tally


def on_accept(session: Session, monitor: Monitor, now: datetime, taken_at: datetime | None) -> None:
    """A batch ends silence and a pause, unless it is late: a backlog is no sign of life."""
    watch = watch_of(session, monitor)
    if taken_at is not None:
        if watch.newest_taken_at is not None and taken_at < watch.newest_taken_at:
            return
        watch.newest_taken_at = min(taken_at, now)
    if watch.pause is not None:
        resume(session, monitor, None, "A batch came.", now)
    watch.arrivals.note(now, after_pause=watch.resumed_at is not None)
    flag_modified(watch, "arrivals")
    # A backlog arrives faster than it was taken, and buffered batches come in slower lots.
    gaps = (watch.arrivals.usual_gap, watch.track.pace.usual_gap)
    watch.usual_gap = max(filter(None, gaps), default=None)
    watch.heard_at, watch.resumed_at = now, None
    end_silence(session, monitor, watch, "A batch came.", now)


def on_advance(session: Session, monitor: Monitor, batch: Observation, now: datetime) -> None:
    """Take in the next batch in the monitor's order."""
    watch = watch_of(session, monitor)
    signals = watch.track.step(policy_of(monitor), batch)
    flag_modified(watch, "track")
    watch.advanced_at = now
    if watch.stalled:
        watch.stalled = False
        signals.append(Signal("stalled", None, "Batches are judged again."))
    for signal in signals:
        life_cycle.apply(session, monitor, signal, now)
    tally.add(session, monitor, batch)


def on_search(
    session: Session,
    monitor: Monitor,
    *,
    search_id: int,
    z: float,
    batches: int,
    text: str,
    run: int | None,
    now: datetime,
) -> None:
    """Take in a search of `batches` batches, none of which another search has covered."""
    policy = policy_of(monitor)
    limits = watch_of(session, monitor).track.thresholds(policy)
    threshold = search_threshold(policy, max(batches, 1) * limits.batch_seconds)
    if threshold is not None and z >= threshold:
        signal = Signal("search", "alarm", text, z, search_id=search_id, run=run)
    else:
        signal = Signal("search", None, f"The next search gave Z = {z:.1f}.")
    life_cycle.apply(session, monitor, signal, now)

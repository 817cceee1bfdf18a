"""The one state that a monitor is in. Only a fresh, judged, passing batch is green."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms.policy import Kind, Policy, Thresholds
from shiftwatch_backend.alarms.schemas import State, Status
from shiftwatch_backend.alarms.tables import OPEN, Alarm, Watch
from shiftwatch_backend.alarms.watch import new_watch, policy_of, silence_ends
from shiftwatch_backend.monitors.tables import Monitor

# A batch on its way to a verdict is no backlog; without this every tile would flicker.
IN_FLIGHT = timedelta(seconds=2)


@dataclass(frozen=True)
class Progress:
    """How far judging has come."""

    calibrating: bool = False
    behind: int = 0
    """Batches accepted that the cursor has not passed."""
    behind_since: datetime | None = None
    """When the oldest of them came."""
    newest_z: float | None = None
    """The worst Z of the newest of them that has been fitted."""


def statuses(
    session: Session, monitors: Mapping[Monitor, Progress], now: datetime
) -> dict[int, Status]:
    """The status of each monitor, by its id."""
    ids = [monitor.id for monitor in monitors]
    found = session.scalars(select(Watch).where(Watch.monitor_id.in_(ids)))
    watches = {watch.monitor_id: watch for watch in found}
    alarms = defaultdict(list)
    for alarm in session.scalars(select(Alarm).where(OPEN, Alarm.monitor_id.in_(ids))):
        alarms[alarm.monitor_id].append(alarm)
    return {
        m.id: _status(policy_of(m), watches.get(m.id) or new_watch(m), alarms[m.id], progress, now)
        for m, progress in monitors.items()
    }


def _status(
    policy: Policy, watch: Watch, alarms: list[Alarm], progress: Progress, now: datetime
) -> Status:
    limits = watch.track.thresholds(policy)
    stale_at = None
    if watch.heard_at is not None and watch.pause is None:
        stale_at = silence_ends(policy, watch.heard_at, watch.usual_gap)
    state, reason = (
        _without_data(watch, stale_at, now)
        or _in_fault(watch, alarms, progress, limits)
        or _waiting(policy, watch, progress, now)
        or watch.track.latest
        or ("no_data", "No batch has come yet.")
    )
    return Status(
        state=state,
        reason=reason,
        thresholds=limits,
        stale_at=stale_at,
        open_alarms=len(alarms),
        unacknowledged=sum(alarm.unattended for alarm in alarms),
    )


def _without_data(
    watch: Watch, stale_at: datetime | None, now: datetime
) -> tuple[State, str] | None:
    if watch.pause is not None:
        return "paused", watch.pause
    if watch.resumed_at is not None:
        return "no_data", "No batch has come since the pause."
    if watch.silent or (stale_at is not None and now >= stale_at):
        return "no_data", "The next batch is overdue."
    return None


def _in_fault(
    watch: Watch, alarms: list[Alarm], progress: Progress, limits: Thresholds
) -> tuple[State, str] | None:
    # An alarm's own severity may stem from a late batch, or from before it last recovered.
    states: dict[Kind, State] = {**watch.track.faults}
    states["not_judged"] = states["stalled"] = "not_judged"
    faults = [
        (states.get(alarm.kind, alarm.severity), alarm.text)
        for alarm in alarms
        if alarm.recovered_at is None
    ]
    if progress.behind and (severity := limits.severity(progress.newest_z)):
        faults.append((severity, f"The newest batch has Z = {progress.newest_z:.1f}."))
    order = ["alarm", "not_judged", "warning"]
    return min(faults, key=lambda fault: order.index(fault[0]), default=None)


def _waiting(
    policy: Policy, watch: Watch, progress: Progress, now: datetime
) -> tuple[State, str] | None:
    if progress.calibrating:
        return "calibrating", "The null distribution is being simulated."
    if not progress.behind:
        return None
    verdict_is_fresh = watch.advanced_at and now < silence_ends(
        policy, watch.advanced_at, watch.usual_gap
    )
    if verdict_is_fresh and now - (progress.behind_since or now) < IN_FLIGHT:
        return None
    return "not_judged", f"Batches that await a verdict: {progress.behind:,}."

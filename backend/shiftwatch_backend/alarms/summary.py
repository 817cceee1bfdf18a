"""The shift summary, as data and as plain text for the logbook."""

from datetime import UTC, datetime, timedelta, tzinfo
from itertools import groupby
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts.access import Viewer
from shiftwatch_backend.alarms.schemas import AlarmOut, EntryOut, MonitorShift, ShiftSummary
from shiftwatch_backend.alarms.tables import OPEN, Alarm, Entry
from shiftwatch_backend.api.common import Services, Time
from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_stats.errors import InputError

SHIFT = timedelta(hours=8)
LONGEST = timedelta(days=8)

router = APIRouter(tags=["alarms"])


@router.get("/shift-summary")
def get_shift_summary(
    _: Viewer,
    service: Services,
    start: Annotated[Time | None, Query(description="Default: 8 hours before the end.")] = None,
    end: Annotated[Time | None, Query(description="Default: now.")] = None,
    zone: Annotated[ZoneInfo | None, Query(description="For the text; default UTC.")] = None,
) -> ShiftSummary:
    """The batches, alarms and actions of a stretch of time."""
    end = end or utcnow()
    start = start or end - SHIFT
    if not start < end <= start + LONGEST:
        raise InputError(f"The end must follow the start, by at most {LONGEST.days} days.")
    alarms = select(Alarm).where(Alarm.raised_at <= end, OPEN | (Alarm.closed_at >= start))
    entries = select(Entry).where(Entry.at.between(start, end), Entry.by.is_not(None))
    with service.reading() as session:
        summary = ShiftSummary(
            start=start,
            end=end,
            monitors=_monitors(session, start, end),
            alarms=list(map(AlarmOut.model_validate, session.scalars(alarms.order_by(Alarm.id)))),
            log=list(map(EntryOut.model_validate, session.scalars(entries.order_by(Entry.id)))),
            text="",
        )
    summary.text = _logbook(summary, zone or UTC)
    return summary


def _monitors(session: Session, start: datetime, end: datetime) -> list[MonitorShift]:
    in_shift = (Batch.monitor_id == Monitor.id) & Batch.received_at.between(start, end)
    rows = session.execute(
        select(
            Monitor.name.label("monitor"),
            Monitor.subsystem,
            func.count(Batch.id).label("batches"),
            (func.count(Batch.id) - func.count(Batch.worst_z)).label("unjudged"),
            func.coalesce(func.sum(Batch.n_events), 0).label("events"),
            func.max(Batch.worst_z).label("worst_z"),
            func.min(Batch.run).label("first_run"),
            func.max(Batch.run).label("last_run"),
        )
        .select_from(Monitor)
        .outerjoin(Batch, in_shift)
        .group_by(Monitor.id)
        .order_by(Monitor.subsystem, Monitor.name)
    )
    return [MonitorShift.model_validate(dict(row)) for row in rows.mappings()]


def _logbook(summary: ShiftSummary, zone: tzinfo) -> str:
    def at(moment: datetime) -> str:
        return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"

    def about(alarm: AlarmOut) -> str:
        fate = [
            f"recovered {at(alarm.recovered_at)}" if alarm.recovered_at else "STILL ACTIVE",
            f"acknowledged by {alarm.acknowledged_by}"
            if alarm.acknowledged_by
            else "unacknowledged",
        ]
        if alarm.shelved_until:
            fate.append(f"shelved until {at(alarm.shelved_until)}")
        return (
            f"#{alarm.id} {at(alarm.raised_at)}, {alarm.severity} on {alarm.monitor}: "
            f"{alarm.title}. {alarm.text} ({', '.join(fate)})"
        )

    sections = {
        "Still open": [about(alarm) for alarm in summary.alarms if alarm.status != "closed"],
        "Closed": [about(alarm) for alarm in summary.alarms if alarm.status == "closed"],
        "Actions": [f"{at(same[0].at)}, {_action(same)}" for same in _together(summary.log)],
        "Monitors": [_data_taken(monitor) for monitor in summary.monitors],
    }
    lines = [f"Shiftwatch, {at(summary.start)} to {at(summary.end)}"]
    for title, items in sections.items():
        # On one line each, so that no comment can pass for an entry of its own.
        lines += ["", f"{title}:", *(f"  {' '.join(item.split())}" for item in items or ["none"])]
    return "\n".join(lines) + "\n"


def _together(log: list[EntryOut]) -> list[list[EntryOut]]:
    """One call can pause hundreds of monitors."""
    return [list(same) for _, same in groupby(log, lambda e: (e.at, e.by, e.action, e.text))]


def _action(same: list[EntryOut]) -> str:
    names = [f"#{entry.alarm_id}" if entry.alarm_id else entry.monitor for entry in same]
    objects = ", ".join(names) if len(names) <= 10 else f"{names[0]} and {len(names) - 1} more"
    first = same[0]
    verb = "commented on" if first.action == "commented" else first.action
    return f"{first.by} {verb} {objects}" + (f": {first.text}" if first.text else "")


def _data_taken(monitor: MonitorShift) -> str:
    if not monitor.batches:
        return f"{monitor.monitor}: no batches"
    parts = [f"{monitor.batches:,} batches", f"{monitor.events:,} events"]
    if monitor.unjudged:
        parts.append(f"{monitor.unjudged:,} not judged")
    if monitor.first_run != monitor.last_run:
        parts.append(f"runs {monitor.first_run} to {monitor.last_run}")
    elif monitor.first_run is not None:
        parts.append(f"run {monitor.first_run}")
    if monitor.worst_z is not None:
        parts.append(f"highest Z {monitor.worst_z:.1f}")
    return f"{monitor.monitor}: {', '.join(parts)}"

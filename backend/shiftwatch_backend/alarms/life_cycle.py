"""What happens to an alarm. Every function here needs its monitor's lock."""

from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from shiftwatch_backend.alarms import places
from shiftwatch_backend.alarms.policy import Kind, Severity
from shiftwatch_backend.alarms.rules import Signal
from shiftwatch_backend.alarms.schemas import Action
from shiftwatch_backend.alarms.tables import OPEN, UNATTENDED, Alarm, Entry
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.webhooks import outbox

TOGETHER = timedelta(seconds=10)

_MOST_PLACES = 50
_GROUPING_LOCK = 0x53574752


def open_alarm(session: Session, monitor: Monitor, kind: Kind) -> Alarm | None:
    return session.scalar(select(Alarm).filter_by(monitor_id=monitor.id, kind=kind).where(OPEN))


def apply(session: Session, monitor: Monitor, signal: Signal, now: datetime) -> None:
    """Raise, continue or recover the monitor's alarm of this kind."""
    alarm = open_alarm(session, monitor, signal.kind)
    if signal.severity is None:
        if alarm is not None and alarm.recovered_at is None:
            alarm.recovered_at = now
            record(session, alarm, "recovered", now, text=signal.text, batch_id=signal.batch_id)
            _close_if_over(session, alarm, now)
    elif alarm is None:
        _raise(session, monitor, signal, signal.severity, now)
    else:
        _continue(session, alarm, signal, now)


def acknowledge(session: Session, alarm: Alarm, by: str, comment: str, now: datetime) -> None:
    alarm.acknowledged_at, alarm.acknowledged_by = now, by
    record(session, alarm, "acknowledged", now, by=by, text=comment)
    _close_if_over(session, alarm, now)


def shelve(
    session: Session, alarm: Alarm, by: str, reason: str, until: datetime, now: datetime
) -> None:
    alarm.shelved_until, alarm.shelved_reason = until, reason
    record(session, alarm, "shelved", now, by=by, text=reason)


def unshelve(session: Session, alarm: Alarm, by: str | None, now: datetime) -> None:
    alarm.shelved_until = alarm.shelved_reason = None
    alarm.remind_from = now
    if alarm.recovered_at is None:
        alarm.acknowledged_at = alarm.acknowledged_by = None
    record(session, alarm, "unshelved", now, by=by)
    _close_if_over(session, alarm, now)


def remind(session: Session, alarm: Alarm, now: datetime) -> None:
    alarm.remind_from = now
    record(session, alarm, "reminded", now)


def record(
    session: Session,
    alarm: Alarm,
    action: Action,
    now: datetime,
    *,
    by: str | None = None,
    text: str = "",
    batch_id: int | None = None,
) -> None:
    """Log a change and tell browsers and webhooks, all in the caller's transaction."""
    session.add(
        Entry(
            at=now,
            monitor_id=alarm.monitor_id,
            alarm_id=alarm.id,
            action=action,
            by=by,
            text=text,
            batch_id=batch_id,
        )
    )
    alarm.owner.version += 1
    if by is not None or alarm.shelved_until is None:
        outbox.announce(session, alarm, action, now, by=by, note=text if by else "")


def _raise(
    session: Session, monitor: Monitor, signal: Signal, severity: Severity, now: datetime
) -> None:
    alarm = Alarm(
        leader_id=_leader(session, now),
        owner=monitor,
        kind=signal.kind,
        severity=severity,
        findings=signal.findings,
        z=signal.z,
        batches=int(signal.batch_id is not None),
        first_batch_id=signal.batch_id,
        last_batch_id=signal.batch_id,
        raised_at=now,
        remind_from=now,
        recovered_at=now if signal.past else None,
    )
    _point_at(alarm, signal, signal.text)
    session.add(alarm)
    session.flush()
    record(session, alarm, "raised", now, text=signal.text, batch_id=signal.batch_id)


def _leader(session: Session, now: datetime) -> int | None:
    if session.get_bind().dialect.name == "postgresql":
        # Alarms raised at the very same moment must see each other.
        session.execute(select(func.pg_advisory_xact_lock(_GROUPING_LOCK)))
    recent = UNATTENDED & Alarm.leader_id.is_(None) & (Alarm.raised_at >= now - TOGETHER)
    return session.scalar(select(func.max(Alarm.id)).where(recent))


def _continue(session: Session, alarm: Alarm, signal: Signal, now: datetime) -> None:
    if signal.batch_id is not None:
        alarm.batches += 1
        alarm.last_batch_id = signal.batch_id
    if signal.z is not None:
        alarm.z = max(signal.z, alarm.z or signal.z)
    returned = alarm.recovered_at is not None and not signal.past
    if returned:
        alarm.recovered_at = None
    room = _MOST_PLACES - len(alarm.findings)
    new_places = places.elsewhere(signal.findings, alarm.findings)[: max(room, 0)]
    alarm.findings = new_places + alarm.findings

    action: Action
    text = signal.text
    if (alarm.severity, signal.severity) == ("warning", "alarm"):
        action, alarm.severity = "escalated", "alarm"
    elif new_places:
        action, text = "spread", new_places[0].text
    elif returned:
        action = "returned"
    else:
        return
    if action != "returned":
        # Whoever acknowledged or shelved the alarm did not know of this.
        alarm.acknowledged_at = alarm.acknowledged_by = None
        alarm.shelved_until = alarm.shelved_reason = None
    alarm.remind_from = now
    _point_at(alarm, signal, text)
    record(session, alarm, action, now, text=text, batch_id=signal.batch_id)


def _point_at(alarm: Alarm, signal: Signal, text: str) -> None:
    alarm.text, alarm.run = text, signal.run
    alarm.batch_id, alarm.search_id = signal.batch_id, signal.search_id


def _close_if_over(session: Session, alarm: Alarm, now: datetime) -> None:
    # A shelved alarm stays open, or a fault that comes and goes would slip off its shelf.
    if alarm.recovered_at and alarm.acknowledged_at and alarm.shelved_until is None:
        alarm.closed_at = now
        record(session, alarm, "closed", now)

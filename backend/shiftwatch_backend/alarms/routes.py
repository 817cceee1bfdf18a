from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import flag_modified

from shiftwatch_backend.accounts.access import Expert, Shifter, Viewer
from shiftwatch_backend.alarms import life_cycle
from shiftwatch_backend.alarms.policy import Kind, Severity
from shiftwatch_backend.alarms.queries import alarm_numbered, lock_alarms, newest_first
from shiftwatch_backend.alarms.rules import Signal, worst
from shiftwatch_backend.alarms.schemas import (
    Acknowledged,
    Acknowledgement,
    AlarmDetail,
    AlarmOut,
    Comment,
    Count,
    EntryOut,
    Shelving,
)
from shiftwatch_backend.alarms.tables import OPEN, UNATTENDED, Alarm, Entry
from shiftwatch_backend.alarms.watch import watch_of
from shiftwatch_backend.api.common import After, Id, Label, Limit, Page, Services, Time
from shiftwatch_backend.api.spreadsheet import CsvResponse, spreadsheet
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import Conflict
from shiftwatch_backend.monitors.lookup import monitor_named

router = APIRouter(tags=["alarms"])

_EXPORTED = (
    *("id", "monitor", "subsystem", "kind", "severity", "status", "text", "z", "batches", "run"),
    *("raised_at", "recovered_at", "acknowledged_at", "acknowledged_by", "shelved_reason"),
    "closed_at",
)


def _chosen_alarms(
    service: Services,
    status: Literal["open", "closed", "all"] = "all",
    monitor: Label | None = None,
    kind: Kind | None = None,
    severity: Severity | None = None,
    since: Time | None = None,
) -> Select[Alarm]:
    equal: dict[str, object] = {"kind": kind, "severity": severity}
    if monitor is not None:
        with service.reading() as session:
            equal["monitor_id"] = monitor_named(session, monitor).id
    query = select(Alarm).filter_by(**{key: value for key, value in equal.items() if value})
    if since is not None:
        query = query.where(Alarm.raised_at >= since)
    return query if status == "all" else query.where(OPEN if status == "open" else ~OPEN)


Chosen = Annotated[Select[Alarm], Depends(_chosen_alarms)]


@router.get("/alarms")
def list_alarms(
    _: Viewer, service: Services, query: Chosen, limit: Limit = 100, after: After = None
) -> Page[AlarmOut]:
    """Alarms, newest first."""
    with service.reading() as session:
        rows, next_id = newest_first(session, query, Alarm.id, limit, after)
        return Page(items=[AlarmOut.model_validate(row) for row in rows], next=next_id)


@router.get("/alarms.csv", response_class=CsvResponse)
def export_alarms(_: Viewer, service: Services, query: Chosen) -> CsvResponse:
    """Alarms as a spreadsheet, oldest first."""
    with service.reading(one_moment=True) as session:
        alarms = session.scalars(query.order_by(Alarm.id).execution_options(yield_per=1000))
        rows = ([getattr(alarm, column) for column in _EXPORTED] for alarm in alarms)
        return spreadsheet("alarms", _EXPORTED, rows)


@router.get("/alarm-count")
def count_alarms(_: Viewer, service: Services) -> Count:
    with service.reading() as session:
        found = session.execute(select(Alarm.severity, UNATTENDED).where(OPEN)).all()
    unattended = [severity for severity, is_unattended in found if is_unattended]
    return Count(open=len(found), unacknowledged=len(unattended), severity=worst(*unattended))


@router.get("/alarms/{id}")
def get_alarm(_: Viewer, service: Services, id: Id) -> AlarmDetail:
    """An alarm with its log."""
    with service.reading() as session:
        return _detail(session, alarm_numbered(session, id))


@router.post("/alarms/{id}/acknowledge")
def acknowledge_alarm(
    caller: Shifter, service: Services, id: Id, body: Acknowledgement | None = None
) -> Acknowledged:
    """Acknowledge an alarm and those that started with it. Doing so again does no harm."""
    body, now = body or Acknowledgement(), utcnow()
    with service.writing() as session:
        in_group = func.coalesce(Alarm.leader_id, Alarm.id) == alarm_numbered(session, id).group
        others = select(Alarm.id).where(UNATTENDED, in_group, Alarm.id != id).order_by(Alarm.id)
        alarm, *group = lock_alarms(session, [id, *([] if body.alone else session.scalars(others))])
        together = []
        if alarm.acknowledged_at is None:
            together = [other for other in group if other.unattended]
            for each in (alarm, *together):
                life_cycle.acknowledge(session, each, caller.name, body.comment, now)
        elif body.comment:
            life_cycle.record(session, alarm, "commented", now, by=caller.name, text=body.comment)
        shown = dict(AlarmOut.model_validate(alarm))
        return Acknowledged(**shown, together=[other.id for other in together])


@router.post("/alarms/{id}/comments", status_code=201)
def comment_on_alarm(caller: Shifter, service: Services, id: Id, body: Comment) -> AlarmDetail:
    with service.writing() as session:
        (alarm,) = lock_alarms(session, [id])
        life_cycle.record(session, alarm, "commented", utcnow(), by=caller.name, text=body.text)
        return _detail(session, alarm)


@router.post("/alarms/{id}/shelve")
def shelve_alarm(caller: Shifter, service: Services, id: Id, body: Shelving) -> AlarmDetail:
    """Silence an alarm for a while, unless it escalates or spreads. Its tile keeps its colour."""
    now = utcnow()
    with service.writing() as session:
        alarm, until = _lock_open(session, id), now + timedelta(minutes=body.minutes)
        life_cycle.shelve(session, alarm, caller.name, body.reason, until, now)
        return _detail(session, alarm)


@router.post("/alarms/{id}/unshelve")
def unshelve_alarm(caller: Shifter, service: Services, id: Id) -> AlarmDetail:
    with service.writing() as session:
        (alarm,) = lock_alarms(session, [id])
        if alarm.shelved_until is not None:
            life_cycle.unshelve(session, alarm, caller.name, utcnow())
        return _detail(session, alarm)


@router.post("/alarms/{id}/accept")
def accept_event_count(caller: Expert, service: Services, id: Id) -> AlarmDetail:
    """End a collapse alarm because smaller batches are intended. The usual count is learnt anew."""
    now = utcnow()
    with service.writing() as session:
        alarm = _lock_open(session, id)
        if alarm.kind != "collapse":
            raise Conflict(f"Alarm {id} is not about the event count. Shelve it instead.")
        watch = watch_of(session, alarm.owner)
        watch.track.accept_count()
        flag_modified(watch, "track")
        life_cycle.record(session, alarm, "accepted", now, by=caller.name)
        life_cycle.apply(session, alarm.owner, Signal("collapse", None, "Accepted as usual."), now)
        if alarm.acknowledged_at is None:
            life_cycle.acknowledge(session, alarm, caller.name, "", now)
        return _detail(session, alarm)


@router.get("/log")
def list_log(
    _: Viewer,
    service: Services,
    monitor: Label | None = None,
    limit: Limit = 100,
    after: After = None,
) -> Page[EntryOut]:
    """What happened to alarms and pauses, and who did it; newest first."""
    with service.reading() as session:
        query = select(Entry)
        if monitor is not None:
            query = query.filter_by(monitor_id=monitor_named(session, monitor).id)
        rows, next_id = newest_first(session, query, Entry.id, limit, after)
        return Page(items=[EntryOut.model_validate(row) for row in rows], next=next_id)


def _lock_open(session: Session, id: int) -> Alarm:
    (alarm,) = lock_alarms(session, [id])
    if alarm.closed_at is not None:
        raise Conflict(f"Alarm {id} is closed, and takes only comments.")
    return alarm


def _detail(session: Session, alarm: Alarm) -> AlarmDetail:
    entries = session.scalars(select(Entry).filter_by(alarm_id=alarm.id).order_by(Entry.id))
    log = [EntryOut.model_validate(entry) for entry in entries]
    return AlarmDetail(**dict(AlarmOut.model_validate(alarm)), log=log)

"""Routes for run control, and for seeing what a policy comes to."""

from datetime import timedelta

from fastapi import APIRouter
from sqlalchemy import select
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts.access import Caller, RunControl, Viewer
from shiftwatch_backend.alarms import watch
from shiftwatch_backend.alarms.policy import Policy, Thresholds
from shiftwatch_backend.alarms.rules import Track
from shiftwatch_backend.alarms.schemas import Affected, Budget, Pause, Scope
from shiftwatch_backend.alarms.tables import Watch
from shiftwatch_backend.api.common import Label, Services
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.monitors.lookup import lock_monitor, monitor_named
from shiftwatch_backend.monitors.tables import Monitor

router = APIRouter(tags=["alarms"])


@router.post("/pause")
def pause_monitors(caller: RunControl, service: Services, body: Pause | None = None) -> Affected:
    """Expect no data until each monitor's next batch. Without a body, this pauses all."""
    body, now = body or Pause(), utcnow()
    until = None if body.minutes is None else now + timedelta(minutes=body.minutes)
    with service.writing() as session:
        monitors = _lock_scope(session, body, caller)
        for monitor in monitors:
            watch.pause(session, monitor, caller.name, body.reason, until, now)
        return Affected(monitors=[monitor.name for monitor in monitors])


@router.post("/resume")
def resume_monitors(caller: RunControl, service: Services, body: Scope | None = None) -> Affected:
    """Expect data again, and alarm if none come."""
    body, now = body or Scope(), utcnow()
    with service.writing() as session:
        monitors = _lock_scope(session, body, caller)
        for monitor in monitors:
            watch.resume(session, monitor, caller.name, body.reason, now)
        return Affected(monitors=[monitor.name for monitor in monitors])


@router.post("/thresholds")
def preview_thresholds(
    _: Viewer, service: Services, policy: Policy, monitor: Label | None = None
) -> Thresholds:
    """What a policy would come to at a monitor's batch rate. This changes nothing."""
    with service.reading() as session:
        found = None if monitor is None else session.get(Watch, monitor_named(session, monitor).id)
    return (found.track if found else Track()).thresholds(policy)


@router.get("/alarm-budget")
def get_alarm_budget(_: Viewer, service: Services) -> Budget:
    """The false alarms and warnings to expect from all monitors together."""
    with service.reading() as session:
        rows = session.execute(select(Monitor.policy, Watch.track).outerjoin(Watch)).all()
    limits = [
        (track or Track()).thresholds(Policy.model_validate(policy)) for policy, track in rows
    ]
    return Budget(
        monitors=len(limits),
        false_alarms_per_year=sum(each.false_alarms_per_year for each in limits),
        false_warnings_per_year=sum(each.false_warnings_per_year for each in limits),
    )


def _lock_scope(session: Session, scope: Scope, caller: Caller) -> list[Monitor]:
    query = select(Monitor.id).order_by(Monitor.id)
    for name in scope.monitors or ():
        caller.require_monitor(name)
        monitor_named(session, name)
    if (names := scope.monitors or caller.monitors) is not None:
        query = query.where(Monitor.name.in_(names))
    if scope.subsystem is not None:
        query = query.where(Monitor.subsystem == scope.subsystem)
    ids = session.scalars(query).all()
    if not ids and scope.subsystem is not None:
        raise NotFound(
            f"None of these monitors is in the subsystem {scope.subsystem!r}. "
            "GET /api/monitors lists their subsystems."
        )
    return [monitor for id in ids if (monitor := lock_monitor(session, id))]

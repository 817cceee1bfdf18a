from fastapi import APIRouter, Request
from sqlalchemy import delete

from shiftwatch_backend.accounts.access import Expert, Viewer
from shiftwatch_backend.api import uploads
from shiftwatch_backend.api.common import Services
from shiftwatch_backend.monitors.lookup import monitor_named, revision_for
from shiftwatch_backend.searches.jobs import with_defaults
from shiftwatch_backend.searches.schemas import Schedule, Scheduled
from shiftwatch_backend.searches.sources import reference_events
from shiftwatch_backend.searches.tables import Routine
from shiftwatch_backend.service import Service
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.search.events import require_searchable

router = APIRouter(tags=["searches"], prefix="/monitors/{monitor}/search")


@router.get("")
def get_schedule(monitor: str, service: Services, _: Viewer) -> Scheduled:
    with service.reading() as session:
        routine = session.get(Routine, monitor_named(session, monitor).id)
        return Scheduled(schedule=routine.schedule if routine else None)


@router.put("")
async def set_schedule(
    monitor: str, schedule: Schedule, request: Request, service: Services, _: Expert
) -> Scheduled:
    """Search each finished run, or every so many events.

    The searches alarm if the monitor's policy leaves them a `search_share` of its false alarms.
    """

    def store() -> Scheduled:
        _require_workable(service, monitor, schedule)
        with service.writing() as session:
            owner = monitor_named(session, monitor, lock=True)
            owner.version += 1
            routine = session.get(Routine, owner.id)
            if routine is None:
                session.add(Routine(monitor_id=owner.id, schedule=schedule, covered=owner.accepted))
            else:
                routine.schedule = schedule
                if schedule.every_events:
                    routine.covered = max([routine.covered, *routine.covered_in_run.values()])
                    routine.covered_in_run = {}
        return Scheduled(schedule=schedule)

    return await uploads.in_large_pool(request, store)


@router.delete("", status_code=204)
def delete_schedule(monitor: str, service: Services, _: Expert) -> None:
    """Start no more searches. Their results stay."""
    with service.writing() as session:
        owner = monitor_named(session, monitor, lock=True)
        owner.version += 1
        session.execute(delete(Routine).where(Routine.monitor_id == owner.id))


def _require_workable(service: Service, monitor: str, schedule: Schedule) -> None:
    """Refuse now what would otherwise fail at the end of each run."""
    with service.reading() as session:
        revision = revision_for(session, monitor_named(session, monitor).id, schedule.condition)
        if revision is None:
            raise InputError(
                f"Monitor {monitor!r} has no reference for the condition {schedule.condition!r}."
            )
        name, settings = with_defaults(revision, schedule.simulation, schedule.settings)
        columns = settings.columns(simulation=True)
        events = reference_events(session, name or revision.reference.name, revision, columns)
    require_searchable(events.read(service.config), "reference", settings)

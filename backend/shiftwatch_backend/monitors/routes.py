from fastapi import APIRouter, Request
from sqlalchemy import select

from shiftwatch_backend.accounts.access import Expert, Reader, Viewer
from shiftwatch_backend.api.common import After, Label, Limit, Page, Services, split_page
from shiftwatch_backend.api.uploads import in_large_pool
from shiftwatch_backend.monitors import setup
from shiftwatch_backend.monitors.lookup import monitor_named
from shiftwatch_backend.monitors.overview import describe_monitors
from shiftwatch_backend.monitors.schemas import MonitorChange, MonitorOut, NewMonitor
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.service import Service

router = APIRouter(tags=["monitors"])


@router.post("/monitors", status_code=201)
async def create_monitor(
    new: NewMonitor, request: Request, service: Services, caller: Expert
) -> MonitorOut:
    """It takes batches at once, and judges them as soon as it is calibrated."""

    def work() -> MonitorOut:
        setup.create(service, new, caller.name)
        return _one(service, new.name)

    return await in_large_pool(request, work)


@router.get("/monitors")
def list_monitors(
    service: Services,
    _: Viewer,
    subsystem: Label | None = None,
    limit: Limit = 1000,
    after: After = None,
) -> Page[MonitorOut]:
    """Oldest first."""
    query = select(Monitor).where(Monitor.id > (after or 0)).order_by(Monitor.id).limit(limit + 1)
    if subsystem is not None:
        query = query.where(Monitor.subsystem == subsystem)
    with service.reading() as session:
        page, following = split_page(session.scalars(query).all(), limit, lambda row: row.id)
        return Page(items=describe_monitors(session, page), next=following)


@router.get("/monitors/{monitor}")
def get_monitor(monitor: str, service: Services, _: Reader) -> MonitorOut:
    return _one(service, monitor)


@router.patch("/monitors/{monitor}")
async def change_monitor(
    monitor: str, change: MonitorChange, request: Request, service: Services, caller: Expert
) -> MonitorOut:
    """Each field that is given is replaced as a whole; null restores its default.

    Another reference, settings, selection or variations make a new revision. The old one goes on
    judging until the new one is calibrated.
    """

    def work() -> MonitorOut:
        setup.change(service, monitor, change, caller.name)
        return _one(service, monitor)

    return await in_large_pool(request, work)


@router.delete("/monitors/{monitor}", status_code=204)
def delete_monitor(monitor: str, service: Services, _: Expert) -> None:
    """Deletes its batches, results and alarms too. Its references stay."""
    setup.remove(service, monitor)


def _one(service: Service, name: str) -> MonitorOut:
    with service.reading() as session:
        return describe_monitors(session, [monitor_named(session, name)])[0]

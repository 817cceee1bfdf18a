from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from shiftwatch_backend.accounts.access import Expert, Viewer
from shiftwatch_backend.api import uploads
from shiftwatch_backend.api.common import After, Id, Label, Limit, Page, Services, split_page
from shiftwatch_backend.errors import Conflict, NotFound
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.tables import Job
from shiftwatch_backend.monitors.lookup import lock_monitor, monitor_named
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.searches import jobs
from shiftwatch_backend.searches.reading import read_for
from shiftwatch_backend.searches.schemas import FileSearch, NewSearch, SearchDetail, SearchOut
from shiftwatch_backend.searches.sources import Source, source_of
from shiftwatch_backend.searches.tables import Search
from shiftwatch_stats.search.events import require_searchable

router = APIRouter(tags=["searches"])

_JOINED = (
    select(Search, Monitor.name, Job.status, Job.progress)
    .outerjoin(Monitor, Monitor.id == Search.monitor_id)
    .outerjoin(Job, (Job.kind == "search") & (Job.subject == Search.id))
)


@router.post("/searches", status_code=202)
def start_search(new: NewSearch, service: Services, caller: Expert) -> SearchDetail:
    """Search a batch, a monitor's run or a reference for a second process."""
    with service.writing() as session:
        source = source_of(session, new.data, service.config)
        search = jobs.start(session, source, new.simulation, new.settings, caller.name)
        return _detail(session, search.id)


@router.post("/searches/file", status_code=202, **uploads.TAKES_FILES)
async def search_file(
    options: Annotated[FileSearch, Query()], request: Request, service: Services, caller: Expert
) -> SearchDetail:
    """Search an event file. It is kept only until the search ends."""
    settings = options.parsed()

    def take_in(files: list[uploads.Source]) -> SearchDetail:
        sample = read_for(files[0], settings, options.table, limits=service.config.limits).sample
        require_searchable(sample, "data", settings)
        key = service.storage.put("searches", files[0])
        source = Source(subject=options.name, file=key, table=options.table)
        try:
            with service.writing() as session:
                search = jobs.start(session, source, options.simulation, settings, caller.name)
                return _detail(session, search.id)
        except Exception:
            service.storage.delete([key])
            raise

    return await uploads.receive(request, take_in, most_files=1)


@router.get("/searches")
def list_searches(
    service: Services,
    _: Viewer,
    monitor: Label | None = None,
    scheduled: bool | None = None,
    limit: Limit = 100,
    after: After = None,
) -> Page[SearchOut]:
    """Newest first. A monitor's scheduled searches are its trend."""
    query = _JOINED.order_by(Search.id.desc()).limit(limit + 1)
    if scheduled is not None:
        query = query.where(Search.scheduled == scheduled)
    if after is not None:
        query = query.where(Search.id < after)
    with service.reading() as session:
        if monitor is not None:
            query = query.where(Search.monitor_id == monitor_named(session, monitor).id)
        page, following = split_page(session.execute(query).all(), limit, lambda row: row[0].id)
        return Page(items=[SearchOut(**_fields(row)) for row in page], next=following)


@router.get("/searches/{search_id}")
def get_search(search_id: Id, service: Services, _: Viewer) -> SearchDetail:
    with service.reading() as session:
        return _detail(session, search_id)


@router.post("/searches/{search_id}/cancel")
def cancel_search(search_id: Id, service: Services, _: Expert) -> SearchDetail:
    """Stop a search that is queued or running."""
    with service.writing() as session:
        search = _stopped(session, search_id)
        if search.status != "cancelled":
            raise Conflict(f"Search {search_id} has already ended, so it cannot be cancelled.")
        return _detail(session, search_id)


@router.delete("/searches/{search_id}", status_code=204)
def delete_search(search_id: Id, service: Services, _: Expert) -> None:
    """Forget a search. A monitor's scheduled ones stay: alarms and the trend rest on them."""
    with service.writing() as session:
        search = _stopped(session, search_id)
        if search.scheduled:
            raise Conflict(f"Search {search_id} is part of a monitor's record, and stays.")
        session.delete(search)


def _stopped(session: Session, search_id: int) -> Search:
    search: Search = _row(session, search_id)[0]
    if search.monitor_id and (monitor := lock_monitor(session, search.monitor_id)):
        monitor.version += 1
    # This waits for a commit that is under way, so the status read next is final.
    queue.cancel(session, "search", search_id)
    session.refresh(search)
    if search.status == "queued":
        jobs.end(session, search, "cancelled")
    return search


def _row(session: Session, search_id: int) -> Row[Search, str, Any, float]:
    row = session.execute(_JOINED.where(Search.id == search_id)).first()
    if row is None:
        raise NotFound(f"There is no search {search_id}. GET /api/searches lists them.")
    return row


def _detail(session: Session, search_id: int) -> SearchDetail:
    row = _row(session, search_id)
    return SearchDetail(**_fields(row), result=row[0].result)


def _fields(row: Row[Search, str, Any, float]) -> dict[str, Any]:
    search, monitor, job_status, progress = row
    stored = {name: getattr(search, name, None) for name in SearchOut.model_fields}
    return stored | {
        "subject": search.source.subject,
        "monitor": monitor,
        "run": search.source.stretch and search.source.stretch.run,
        "status": "running" if job_status == "running" else search.status,
        "progress": progress or float(search.status == "done"),
    }

"""A search's life: started, computed in the analysis lane, and ended in one of three ways."""

from dataclasses import dataclass
from functools import partial

from sqlalchemy.orm import Session

from shiftwatch_backend.alarms.hooks import on_search
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.database.connection import after_commit
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.events import Events
from shiftwatch_backend.jobs import queue
from shiftwatch_backend.jobs.kinds import Kind
from shiftwatch_backend.jobs.tables import Job
from shiftwatch_backend.monitors.tables import Monitor, Revision
from shiftwatch_backend.references.registry import reference_named
from shiftwatch_backend.searches.schemas import Status
from shiftwatch_backend.searches.sources import Source, Uploaded, reference_events, stored_events
from shiftwatch_backend.searches.tables import Search
from shiftwatch_backend.service import service_of
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.search.results import SearchResult
from shiftwatch_stats.search.settings import SearchSettings


@dataclass(frozen=True)
class Task:
    data: Events
    simulation: Events | None
    settings: SearchSettings


def with_defaults(
    revision: Revision, simulation: str | None, settings: SearchSettings
) -> tuple[str, SearchSettings]:
    """A monitor's events are searched in its features and against its reference, unless told."""
    tested = [name for name in revision.schema.features if name != settings.resonant]
    usual = {
        "features": tested or None,
        "weight_column": revision.settings.weight_column,
        "event_column": revision.settings.event_column,
    }
    unset = {key: value for key, value in usual.items() if getattr(settings, key) is None}
    name = revision.reference.name if simulation is None else simulation
    return name, settings.model_copy(update=unset)


def start(
    session: Session,
    source: Source,
    simulation: str | None,
    settings: SearchSettings,
    by: str,
    *,
    scheduled: bool = False,
) -> Search:
    if source.stretch:
        simulation, settings = with_defaults(source.stretch.revision(session), simulation, settings)
    if simulation and not scheduled:
        reference_named(session, simulation)
    if simulation and simulation == source.reference:
        raise InputError(f"{simulation!r} is both the data and the simulation. Name another.")
    search = Search(
        monitor_id=source.stretch.monitor_id if source.stretch else None,
        source=source,
        simulation=simulation or None,
        settings=settings,
        scheduled=scheduled,
        created_by=by,
    )
    session.add(search)
    session.flush()
    queue.enqueue(session, "search", search.id, monitor_id=search.monitor_id)
    return search


def end(session: Session, search: Search, status: Status) -> None:
    search.status = status
    if search.source.file:
        after_commit(session, partial(service_of(session).storage.delete, [search.source.file]))


def _load(session: Session, job: Job) -> Task:
    search = session.get_one(Search, job.subject)
    source, settings = search.source, search.settings
    revision = source.stretch.revision(session) if source.stretch else None
    try:
        data = (
            Uploaded(source.file, source.table, settings)
            if source.file
            else stored_events(session, source, settings.columns())
        )
        simulation = None
        if search.simulation:
            columns = settings.columns(simulation=True)
            simulation = reference_events(session, search.simulation, revision, columns)
    except NotFound as error:
        raise InputError(str(error)) from None
    return Task(data, simulation, settings)


def _commit(session: Session, job: Job, result: SearchResult) -> None:
    search = session.get_one(Search, job.subject)
    search.result, search.p_value, search.z = result, result.p_value, result.z
    end(session, search, "done")
    if search.scheduled and (stretch := search.source.stretch):
        on_search(
            session,
            session.get_one(Monitor, stretch.monitor_id),
            search_id=search.id,
            z=result.z,
            batches=stretch.count(session),
            text=result.finding,
            run=stretch.run,
            now=utcnow(),
        )


def _fail(session: Session, job: Job, reason: str) -> None:
    search = session.get_one(Search, job.subject)
    search.error = reason
    end(session, search, "failed")


SEARCH = Kind(
    lane="analysis",
    load=_load,
    compute="shiftwatch_worker.search:search",
    commit=_commit,
    fail=_fail,
)

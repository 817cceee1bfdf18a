from fastapi import APIRouter, Request
from sqlalchemy import select

from shiftwatch_backend.accounts.access import Expert, Viewer
from shiftwatch_backend.api.common import After, Id, Limit, Page, Services, split_page
from shiftwatch_backend.api.uploads import in_large_pool
from shiftwatch_backend.monitors import replay, revisions, setup
from shiftwatch_backend.monitors.lookup import monitor_named, revision_numbered
from shiftwatch_backend.monitors.overview import describe_revisions
from shiftwatch_backend.monitors.schemas import Draft, ReplayOut, ReplayRequest, RevisionOut
from shiftwatch_backend.monitors.tables import Revision

router = APIRouter(prefix="/monitors/{monitor}/revisions", tags=["revisions"])


@router.get("")
def list_revisions(
    monitor: str, service: Services, _: Viewer, limit: Limit = 100, after: After = None
) -> Page[RevisionOut]:
    """Newest first."""
    with service.reading() as session:
        query = select(Revision).filter_by(monitor_id=monitor_named(session, monitor).id)
        if after is not None:
            query = query.where(Revision.number < after)
        rows = session.scalars(query.order_by(Revision.number.desc()).limit(limit + 1)).all()
        page, following = split_page(rows, limit, lambda revision: revision.number)
        return Page(items=describe_revisions(session, page), next=following)


@router.post("", status_code=201)
async def add_draft(
    monitor: str, draft: Draft, request: Request, service: Services, caller: Expert
) -> RevisionOut:
    """A draft is calibrated and can replay past batches, but judges nothing until activated."""

    def work() -> RevisionOut:
        with service.reading() as session:
            own = Revision.monitor_id == monitor_named(session, monitor).id
            tests = setup.tests_of(session.scalars(setup.IN_USE.where(own)))
        base = tests.get(draft.condition) or tests.get(None) or next(iter(tests.values()))
        checked = revisions.check(service, base.model_copy(update=draft.given()))
        with service.writing() as session:
            locked = monitor_named(session, monitor, lock=True)
            new = revisions.draft(
                session, locked, draft.condition, checked, caller.name, draft.note
            )
            return describe_revisions(session, [new])[0]

    return await in_large_pool(request, work)


@router.get("/{number}")
def get_revision(monitor: str, number: Id, service: Services, _: Viewer) -> RevisionOut:
    with service.reading() as session:
        revision = revision_numbered(session, monitor_named(session, monitor), number)
        return describe_revisions(session, [revision])[0]


@router.delete("/{number}", status_code=204)
def discard_revision(monitor: str, number: Id, service: Services, _: Expert) -> None:
    """Delete a draft, or call off a switch that is still pending."""
    with service.writing() as session:
        locked = monitor_named(session, monitor, lock=True)
        revisions.discard(session, locked, revision_numbered(session, locked, number))


@router.post("/{number}/activate")
def activate_revision(monitor: str, number: Id, service: Services, _: Expert) -> RevisionOut:
    """Switch to a draft, or back to a retired revision, once it is calibrated.

    A calibration that has failed is tried again.
    """
    with service.writing() as session:
        locked = monitor_named(session, monitor, lock=True)
        revision = revision_numbered(session, locked, number)
        revisions.activate(session, revision)
        locked.version += 1
        return describe_revisions(session, [revision])[0]


@router.post("/{number}/replay", status_code=202)
def start_replay(
    monitor: str, number: Id, service: Services, _: Expert, request: ReplayRequest | None = None
) -> ReplayOut:
    """Judge past batches under this revision. Nothing alarms, and their own results stay."""
    with service.writing() as session:
        locked = monitor_named(session, monitor, lock=True)
        revision = revision_numbered(session, locked, number)
        replay.start(session, locked, revision, request or ReplayRequest())
        return replay.report(session, locked, revision)


@router.get("/{number}/replay")
def get_replay(monitor: str, number: Id, service: Services, _: Viewer) -> ReplayOut:
    """The replayed results so far, and the alarms that they would have raised."""
    with service.reading() as session:
        found = monitor_named(session, monitor)
        return replay.report(session, found, revision_numbered(session, found, number))

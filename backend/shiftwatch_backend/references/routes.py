from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import FileResponse
from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from shiftwatch_backend.accounts.access import Expert, Viewer
from shiftwatch_backend.api import uploads
from shiftwatch_backend.api.common import (
    After,
    Label,
    Limit,
    Name,
    Page,
    Prose,
    Services,
    split_page,
)
from shiftwatch_backend.errors import NotFound
from shiftwatch_backend.files import read_reference
from shiftwatch_backend.references import registry
from shiftwatch_backend.references.health import check_health
from shiftwatch_backend.references.promotion import promote
from shiftwatch_backend.references.registry import reference_named
from shiftwatch_backend.references.schemas import (
    HealthCheck,
    Preview,
    Promoted,
    Promotion,
    ReferenceOut,
)
from shiftwatch_backend.references.tables import Reference
from shiftwatch_backend.service import Service

router = APIRouter(tags=["references"])

MOST_FILES = 500


@router.post(
    "/references",
    status_code=201,
    responses={200: {"model": ReferenceOut, "description": "These files have this name already."}},
    **uploads.TAKES_FILES,
)
async def add_reference(
    request: Request,
    response: Response,
    service: Services,
    caller: Expert,
    name: Name,
    description: Prose = "",
    table: Label | None = None,
) -> ReferenceOut:
    """Register good events. Repeat the multipart field `file` to join several files."""

    def register(sources: list[uploads.Source]) -> ReferenceOut:
        if not registry.register(
            service, sources, name=name, description=description, by=caller.name, table=table
        ):
            response.status_code = 200
        return _one(service, name)

    return await uploads.receive(request, register, most_files=MOST_FILES)


@router.post("/preview", **uploads.TAKES_FILES)
async def preview_files(
    request: Request, service: Services, _: Expert, table: Label | None = None
) -> Preview:
    """Say what event files hold, and store nothing."""

    def read(sources: list[uploads.Source]) -> Preview:
        return registry.preview(read_reference(sources, table=table, limits=service.config.limits))

    return await uploads.receive(request, read, most_files=MOST_FILES)


@router.get("/references")
def list_references(
    service: Services, _: Viewer, limit: Limit = 100, after: After = None
) -> Page[ReferenceOut]:
    """Newest first."""
    query = select(Reference).options(undefer("*")).order_by(Reference.id.desc()).limit(limit + 1)
    with service.reading() as session:
        rows = session.scalars(query if after is None else query.where(Reference.id < after)).all()
        page, following = split_page(rows, limit, lambda reference: reference.id)
        return Page(items=_describe(session, page), next=following)


@router.get("/references/{reference}")
def get_reference(reference: str, service: Services, _: Viewer) -> ReferenceOut:
    return _one(service, reference)


@router.get("/references/{reference}/files/{number}", **uploads.GIVES_FILE)
def download_reference(
    reference: str, number: Annotated[int, Path(ge=1)], service: Services, _: Viewer
) -> FileResponse:
    """One of its files, counted from 1, byte for byte as it was sent."""
    with service.reading() as session:
        found = reference_named(session, reference)
        if number > len(found.parts):
            raise NotFound(f"Reference {reference!r} has only {len(found.parts)} files.")
        path = service.storage.path(found.parts[number - 1].key)
        return uploads.download(path, f"{reference}-{number}", found.read)


@router.post("/references/{reference}/health", status_code=202)
def check_reference(
    reference: str, check: HealthCheck, service: Services, _: Expert
) -> ReferenceOut:
    """Check the reference against itself again, with these settings. `health` is null till then."""
    with service.writing() as session:
        check_health(session, reference_named(session, reference), check)
    return _one(service, reference)


@router.delete("/references/{reference}", status_code=204)
def delete_reference(reference: str, service: Services, _: Expert) -> None:
    """Refused while any revision of any monitor uses it."""
    with service.writing() as session:
        registry.delete(session, reference_named(session, reference))


@router.post("/monitors/{monitor}/promote", status_code=201)
async def promote_batches(
    monitor: str, promotion: Promotion, request: Request, service: Services, caller: Expert
) -> Promoted:
    """Make a new reference of a monitor's runs or batches."""

    def work() -> Promoted:
        revision = promote(service, monitor, promotion, caller.name)
        return Promoted(**dict(_one(service, promotion.name)), revision=revision)

    return await uploads.in_large_pool(request, work)


def _one(service: Service, name: str) -> ReferenceOut:
    with service.reading() as session:
        return _describe(session, [reference_named(session, name)])[0]


def _describe(session: Session, references: Sequence[Reference]) -> list[ReferenceOut]:
    users = registry.users_of(session)
    return [
        ReferenceOut.model_validate(row).model_copy(update={"monitors": users.get(row.name, [])})
        for row in references
    ]

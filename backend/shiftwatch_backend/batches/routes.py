import zlib
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import FileResponse

from shiftwatch_backend.accounts.access import Reader, Shifter, Uploader, Viewer
from shiftwatch_backend.api import uploads
from shiftwatch_backend.api.changes import watcher_of
from shiftwatch_backend.api.common import After, Id, Limit, Page, Services, Whole, split_page
from shiftwatch_backend.batches import queries
from shiftwatch_backend.batches.accept import Inbox
from shiftwatch_backend.batches.appending import run_again
from shiftwatch_backend.batches.schemas import BatchDetail, BatchOut, Labels, Receipt, Trend
from shiftwatch_backend.batches.tables import Batch, BatchStatus
from shiftwatch_backend.batches.trend import Span, trend
from shiftwatch_backend.errors import Gone, NotFound
from shiftwatch_backend.monitors.lookup import lock_monitor, monitor_named
from shiftwatch_stats.details import Details

router = APIRouter(tags=["batches"])


@router.post(
    "/monitors/{monitor}/batches",
    status_code=202,
    responses={200: {"model": Receipt, "description": "Judged, or failed, within `wait`."}},
    **uploads.TAKES_FILES,
)
async def upload_batch(
    monitor: str,
    labels: Annotated[Labels, Query()],
    request: Request,
    response: Response,
    _: Uploader,
    idempotency_key: Annotated[str | None, Header(max_length=500)] = None,
) -> Receipt:
    """Send an event file. A repeat returns the first batch, so retrying blindly is safe."""
    inbox: Inbox = request.app.state.inbox
    if not uploads.is_small(request):
        # Refuse before the file is sent, rather than after.
        await to_thread.run_sync(inbox.admit, monitor, labels)
    stored = await uploads.receive(
        request, lambda files: inbox.store(monitor, labels, idempotency_key, *files), most_files=1
    )
    receipt = await inbox.commit(stored)
    if labels.wait and not receipt.settled:
        later = await watcher_of(request).settled(receipt.id, labels.wait)
        receipt = (later or receipt).model_copy(update={"duplicate": receipt.duplicate})
    if labels.wait and receipt.status in ("done", "failed"):
        response.status_code = 200
    return receipt


@router.get("/monitors/{monitor}/batches")
def list_batches(
    monitor: str,
    service: Services,
    _: Viewer,
    run: Whole | None = None,
    status: BatchStatus | None = None,
    limit: Limit = 100,
    after: After = None,
) -> Page[BatchOut]:
    """Newest first."""
    with service.reading() as session:
        query = queries.JOINED.where(Batch.monitor_id == monitor_named(session, monitor).id)
        if run is not None:
            query = query.where(Batch.run == run)
        if status is not None:
            query = query.where(Batch.status == status)
        if after is not None:
            query = query.where(Batch.position < after)
        rows = session.execute(query.order_by(Batch.position.desc()).limit(limit + 1)).all()
    page, following = split_page(rows, limit, lambda row: row.Batch.position)
    return Page(items=[queries.describe(BatchOut, *row) for row in page], next=following)


@router.get("/monitors/{monitor}/trend")
def get_trend(monitor: str, span: Annotated[Span, Query()], service: Services, _: Viewer) -> Trend:
    """Z, members and fitted nuisances over time. Thinning keeps the largest Z of each stretch."""
    with service.reading() as session:
        return trend(session, monitor_named(session, monitor), span)


@router.get("/batches/{batch_id}")
def get_batch(batch_id: Id, service: Services, caller: Reader) -> BatchDetail:
    with service.reading() as session:
        batch = queries.detail(session, batch_id)
    caller.require_monitor(batch.monitor)
    return batch


@router.get("/batches/{batch_id}/details", response_model=Details)
def get_details(batch_id: Id, service: Services, _: Viewer) -> Response:
    """The numbers behind the batch's plots."""
    with service.reading() as session:
        batch = _with_events(queries.batch_numbered(session, batch_id))
    path = service.storage.path(batch.details_file)
    try:
        return Response(zlib.decompress(path.read_bytes()), media_type="application/json")
    except FileNotFoundError, zlib.error:
        raise NotFound(f"Batch {batch_id} has no plots. Only judged batches do.") from None


@router.get("/batches/{batch_id}/events", **uploads.GIVES_FILE)
def download_events(batch_id: Id, service: Services, _: Viewer) -> FileResponse:
    """The file, byte for byte as it was sent."""
    with service.reading() as session:
        batch = _with_events(queries.batch_numbered(session, batch_id))
    return uploads.download(service.storage.path(batch.files[0]), f"batch-{batch_id}", batch.read)


@router.post("/batches/{batch_id}/retry", status_code=202)
def retry_batch(batch_id: Id, service: Services, _: Shifter) -> BatchOut:
    """Run a failed batch again, or one whose condition has been given a reference since."""
    with service.writing() as session:
        batch = queries.batch_numbered(session, batch_id)
        monitor = lock_monitor(session, batch.monitor_id)
        if monitor is not None:
            session.refresh(batch)
            run_again(session, monitor, batch)
        return queries.one(session, BatchOut, batch_id)


def _with_events(batch: Batch) -> Batch:
    if batch.file is None:
        raise Gone(f"Retention has deleted the events of batch {batch.id}. Its result remains.")
    return batch

"""Health, readiness, metrics and the system's status."""

import os

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sqlalchemy import select

from shiftwatch_backend.accounts.access import Viewer
from shiftwatch_backend.api.common import Services
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.system.schemas import Pulse, Status
from shiftwatch_backend.system.status import pulse, status

router = APIRouter(tags=["system"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """Whether this process answers. Needs no token."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(service: Services) -> dict[str, str]:
    """Whether this process reaches the database and the data folder. Needs no token.

    Workers and the broker do not count: without them, uploads must still be taken.
    """
    with service.reading() as session:
        session.execute(select(Monitor.id).limit(1))
    if not os.access(service.config.data_dir, os.W_OK):
        raise HTTPException(503, "The data folder cannot be written to. Check its mount and owner.")
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
def metrics(_: Viewer, request: Request) -> Response:
    """For Prometheus, with a viewer's token."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/api/system")
def get_status(_: Viewer, service: Services) -> Status:
    """Workers and their devices, queues, latency and disk."""
    return status(service)


@router.get("/api/system/pulse")
def get_pulse(_: Viewer, service: Services) -> Pulse:
    """Whether batches are being judged. Cheap enough to poll."""
    with service.reading() as session:
        return pulse(session, service.config)


@router.get("/api/openapi.json", include_in_schema=False)
def describe_api(_: Viewer, request: Request) -> Response:
    served_at = [{"url": request.scope["root_path"] or "/"}]
    return JSONResponse(request.app.openapi() | {"servers": served_at})

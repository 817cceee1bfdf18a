"""A log line and a timing for each request."""

import time

import structlog
from prometheus_client import CollectorRegistry, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"))

log = structlog.get_logger()


class RequestRecorder:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "shiftwatch_http_response_seconds",
            "Time until this API process begins its answer.",
            ["method", "handler", "status"],
            buckets=(0.005, 0.02, 0.05, 0.15, 0.5, 2, 10),
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def recording_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._record(scope, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self._app(scope, receive, recording_send)
        except Exception:
            if scope["type"] == "http":
                self._record(scope, 500, time.perf_counter() - started)
            raise

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Labels come from a fixed set, whatever a caller sends.
        method = scope["method"] if scope["method"] in _METHODS else "other"
        handler = getattr(scope.get("route"), "name", None) or "other"
        self._seconds.labels(method, handler, status).observe(seconds)
        # Uploads and reads are too many to log by default; every other change leaves a line.
        routine = status < 400 and (method in ("GET", "HEAD") or scope["path"].endswith("/batches"))
        (log.debug if routine else log.info)(
            "request",
            method=method,
            path=scope["path"],  # Never the query: a sign-in link has its token there.
            status=status,
            ms=round(seconds * 1000, 1),
            caller=scope.get("state", {}).get("caller"),
            address=(scope.get("client") or [None])[0],
        )

"""Telling browsers what has changed, and uploads that their verdict is in.

One loop in each API process watches the database, however many are listening. So it does not
matter which process made the change.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from anyio import to_thread
from fastapi import APIRouter, Request
from sqlalchemy import select
from sse_starlette import EventSourceResponse

from shiftwatch_backend.accounts.access import Viewer
from shiftwatch_backend.batches import notices, queries
from shiftwatch_backend.batches.schemas import Receipt
from shiftwatch_backend.jobs.tables import Job
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.periodic import logged
from shiftwatch_backend.service import Service

_VERSION_SECONDS = 0.2
# Browsers reconnect by themselves, and their credentials are then checked again.
_STREAM_SECONDS = 600


class Watcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._poked = asyncio.Event()
        self._waiting: dict[asyncio.Future[Receipt | None], int] = {}
        self._listeners: dict[asyncio.Event, set[str | None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def poke() -> None:
            if self._waiting:
                loop.call_soon_threadsafe(self._poked.set)

        self._service.on_change.append(poke)
        tasks = [asyncio.create_task(self._watch_verdicts()), asyncio.create_task(self._watch())]
        try:
            with notices.heard(self._service):
                yield
        finally:
            self._service.on_change.remove(poke)
            for task in tasks:
                task.cancel()

    async def settled(self, batch_id: int, seconds: float) -> Receipt | None:
        """The batch once it is settled, or as it stands after `seconds`."""
        future: asyncio.Future[Receipt | None] = asyncio.Future()
        self._waiting[future] = batch_id
        try:
            return await asyncio.wait_for(future, seconds)
        except TimeoutError:
            # The batch has been accepted, and the reply must say so whatever happens now.
            with logged("wait"):
                return await to_thread.run_sync(self._as_it_stands, batch_id)
            return None
        finally:
            del self._waiting[future]

    def stop_waiting(self) -> None:
        """The server is stopping: let waiting uploads be answered as accepted."""
        for future in self._waiting:
            if not future.done():
                future.set_result(None)

    async def stream(self) -> AsyncIterator[str]:
        changed, names = asyncio.Event(), set[str | None]([None])
        self._listeners[changed] = names
        end = time.monotonic() + _STREAM_SECONDS
        try:
            while time.monotonic() < end:
                while names:
                    yield json.dumps({"monitor": names.pop()})
                changed.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), end - time.monotonic())
        finally:
            del self._listeners[changed]

    async def _watch_verdicts(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._poked.wait(), _VERSION_SECONDS)
            self._poked.clear()
            if not self._waiting:
                continue
            found = None
            with logged("wait"):
                found = await to_thread.run_sync(self._settled, list(self._waiting.values()))
            if found is None:
                await asyncio.sleep(1)
                continue
            for future, batch_id in self._waiting.items():
                if batch_id in found and not future.done():
                    future.set_result(found[batch_id])

    async def _watch(self) -> None:
        known: dict[str | None, object] = {}
        while True:
            await asyncio.sleep(_VERSION_SECONDS)
            if not self._listeners:
                continue
            with logged("events"):
                present = await to_thread.run_sync(self._versions)
                news = {name for name in {*known, *present} if known.get(name) != present.get(name)}
                known = present
                for changed, names in self._listeners.items():
                    names |= news
                    changed.set()

    def _versions(self) -> dict[str | None, object]:
        with self._service.reading() as session:
            monitors = session.execute(select(Monitor.name, Monitor.id, Monitor.version))
            analyses = select(Job.id, Job.status, Job.progress).where(
                Job.status.in_(("queued", "running")), Job.lane == "analysis"
            )
            versions: dict[str | None, object] = {name: rest for name, *rest in monitors}
            return {**versions, None: set(session.execute(analyses))}

    def _settled(self, batch_ids: list[int]) -> dict[int, Receipt]:
        with self._service.reading() as session:
            return {batch.id: batch for batch in queries.settled_among(session, batch_ids)}

    def _as_it_stands(self, batch_id: int) -> Receipt:
        with self._service.reading() as session:
            return queries.one(session, Receipt, batch_id)


def watcher_of(request: Request) -> Watcher:
    watcher: Watcher = request.app.state.watcher
    return watcher


router = APIRouter(tags=["events"])


@router.get("/events", response_class=EventSourceResponse)
async def stream_events(request: Request, _: Viewer) -> EventSourceResponse:
    """Server-sent events: `{"monitor": NAME}` when a monitor, its batches or its alarms change.

    `monitor` is null in the first message, and when a search or another analysis moves on.
    """
    return EventSourceResponse(watcher_of(request).stream(), ping=10, send_timeout=30)

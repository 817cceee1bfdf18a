"""Receiving event files under bounded memory, and parsing them in bounded pools."""

import hashlib
import shutil
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread
from fastapi import Request
from fastapi.responses import FileResponse
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from shiftwatch_backend.api import body_limit
from shiftwatch_backend.config import MIB
from shiftwatch_backend.errors import Busy, Gone
from shiftwatch_backend.files import TooLarge
from shiftwatch_backend.service import Service
from shiftwatch_stats.errors import InputError

Source = bytes | Path

_IN_MEMORY = MIB
_SUFFIXES = {"text table": "csv", "hdf5": "h5", "json lines": "jsonl"}
_BINARY = {"type": "string", "format": "binary"}
_RAW = {"application/octet-stream": {"schema": _BINARY}}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}

TAKES_FILES: dict[str, Any] = {
    "openapi_extra": {
        "requestBody": {"content": {**_RAW, "multipart/form-data": {"schema": _FORM}}}
    },
}
GIVES_FILE: dict[str, Any] = {"response_class": FileResponse, "responses": {200: {"content": _RAW}}}


class Intake:
    """Small files have a pool of their own, so a large one holds up no live batch."""

    def __init__(self) -> None:
        self.receiving = 0
        self.small = anyio.CapacityLimiter(4)
        self.large = anyio.CapacityLimiter(2)


async def receive[T](request: Request, work: Callable[[list[Source]], T], *, most_files: int) -> T:
    """Call `work`, in a pool, with the raw body or the multipart fields named `file`."""
    service: Service = request.app.state.service
    intake: Intake = request.app.state.intake
    if intake.receiving >= service.config.max_parallel_uploads:
        raise Busy(
            f"{intake.receiving} uploads are under way, which is the limit "
            "(SHIFTWATCH_MAX_PARALLEL_UPLOADS). Nothing was stored; send the file again."
        )
    declared = int(request.headers.get("content-length", 0))
    _require_within_limit(service, declared)
    service.storage.require_room(declared)
    body_limit.lift(request)
    intake.receiving += 1
    try:
        with ExitStack() as scratch:
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                sources = await _form_files(request, service, scratch, most_files)
            else:
                sources = [await _spool(_limited(request, service), service, scratch)]
            small = sum(map(size_of, sources)) <= 8 * MIB
            pool = intake.small if small else intake.large
            return await to_thread.run_sync(work, sources, limiter=pool)
    finally:
        intake.receiving -= 1


def is_small(request: Request) -> bool:
    return int(request.headers.get("content-length", _IN_MEMORY)) < _IN_MEMORY


async def in_large_pool[T](request: Request, work: Callable[[], T]) -> T:
    """For work that reads a whole reference."""
    return await to_thread.run_sync(work, limiter=request.app.state.intake.large)


def size_of(source: Source) -> int:
    return len(source) if isinstance(source, bytes) else source.stat().st_size


def digest_of(source: Source) -> str:
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()[:32]
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def download(path: Path, stem: str, read: Mapping[str, Any]) -> FileResponse:
    if not path.exists():
        raise Gone("The file is no longer in the data folder.")
    with path.open("rb") as file:
        packed = ".gz" if file.read(2) == b"\x1f\x8b" else ""
    kind = read["format"].split(",")[0].lower()
    name = f"{stem}.{_SUFFIXES.get(kind, kind.replace(' ', ''))}{packed}"
    return FileResponse(path, filename=name, media_type="application/octet-stream")


async def _limited(request: Request, service: Service) -> AsyncGenerator[bytes]:
    received = 0
    async for piece in request.stream():
        received += len(piece)
        _require_within_limit(service, received)
        yield piece


async def _spool(pieces: AsyncIterator[bytes], service: Service, scratch: ExitStack) -> Source:
    head = bytearray()
    async for piece in pieces:
        head += piece
        if len(head) > _IN_MEMORY:
            break
    else:
        return bytes(head)
    path = scratch.enter_context(service.storage.scratch())
    async with await anyio.open_file(path, "wb") as file:
        await file.write(head)
        async for piece in pieces:
            service.storage.require_room(len(piece))
            await file.write(piece)
    return path


async def _form_files(
    request: Request, service: Service, scratch: ExitStack, most_files: int
) -> list[Source]:
    parser = MultiPartParser(request.headers, _limited(request, service), max_files=most_files)
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError) as error:
        raise InputError(f"The multipart body cannot be read: {error}") from None
    try:
        files = [file for file in form.getlist("file") if isinstance(file, UploadFile)]
        if not files or len(files) < len(form.multi_items()):
            raise InputError(
                "A multipart body must hold only files, in the field 'file', as with "
                "curl -F file=@events.csv. Names and labels go in the query string."
            )
        sources: list[Source] = []
        for file in files:
            if len(files) == 1 and (file.size or 0) <= _IN_MEMORY:
                return [await file.read()]
            path = scratch.enter_context(service.storage.scratch())
            with path.open("wb") as copy:
                await to_thread.run_sync(shutil.copyfileobj, file.file, copy)
            sources.append(path)
        return sources
    finally:
        await form.close()


def _require_within_limit(service: Service, n_bytes: int) -> None:
    if n_bytes > service.config.limits.bytes:
        raise TooLarge(
            f"The upload is larger than the limit of {service.config.limits.bytes:,} bytes "
            "(SHIFTWATCH_MAX_BYTES). Send it in several parts, or raise the limit."
        )

"""Every error is answered as {"detail": "the cause, in words"}."""

from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError
from sqlalchemy.exc import OperationalError, StatementError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.requests import ClientDisconnect

from shiftwatch_backend.errors import Refusal, is_disk_full
from shiftwatch_backend.files import TooLarge
from shiftwatch_stats.errors import InputError

log = structlog.get_logger()


class Error(BaseModel):
    detail: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "The request was refused; `detail` names the cause."},
    "5XX": {"model": Error, "description": "The database is away, or the disk is full. Retry."},
}


def install(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, error: Refusal) -> JSONResponse:
        return _answer(error.status, str(error))

    @app.exception_handler(InputError)
    async def unusable(_: Request, error: InputError) -> JSONResponse:
        return _answer(413 if isinstance(error, TooLarge) else 422, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return _answer(422, " ".join(map(_in_words, error.errors()[:10])))

    @app.exception_handler(ClientDisconnect)
    async def cut_off(_: Request, error: ClientDisconnect) -> JSONResponse:
        return _answer(400, "The upload was cut off. Nothing was stored; send it again.")

    @app.exception_handler(OSError)
    @app.exception_handler(OperationalError)
    @app.exception_handler(PoolTimeout)
    async def unavailable(_: Request, error: Exception) -> JSONResponse:
        log.error("request failed", error=str(getattr(error, "orig", error)))
        if is_disk_full(error):
            return _answer(507, "The disk is full. Nothing was stored. Free space, then try again.")
        part = "data folder" if isinstance(error, OSError) else "database"
        return _answer(503, f"The {part} cannot be reached. Try again; a repeated upload is safe.")

    @app.exception_handler(StatementError)
    @app.exception_handler(PydanticSerializationError)
    async def unstorable(_: Request, error: Exception) -> JSONResponse:
        # JSON can spell half a surrogate pair, which no database or reply can hold.
        if "surrogates not allowed" not in str(getattr(error, "orig", error)):
            raise error
        return _answer(422, "A text in the body is not valid Unicode: it has a lone surrogate.")

    @app.exception_handler(Exception)
    async def broken(_: Request, error: Exception) -> JSONResponse:
        return _answer(500, "Shiftwatch failed on this request. The server's log has the cause.")


def _answer(status: int, detail: str) -> JSONResponse:
    headers = {"Retry-After": "1"} if status in (429, 503) else None
    printable = detail.encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": printable}, status, headers)


def _in_words(problem: dict[str, Any]) -> str:
    place = ".".join(map(str, problem["loc"][1:])) or f"The {problem['loc'][0]}"
    if problem["type"] == "json_invalid":
        return f"The body is not JSON: {problem['ctx']['error']} at character {place}."
    if isinstance(problem.get("input"), bytes):
        return "The body must be JSON, sent with the header 'Content-Type: application/json'."
    return f"{place}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."

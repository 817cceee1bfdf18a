"""A bound on bodies that are read whole. FastAPI's own refusal is plain text, with no cause."""

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shiftwatch_backend.config import MIB

_LIMIT = 4 * MIB
_LIFTED = "shiftwatch.streams_its_body"


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0
        state = scope.setdefault("state", {})

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > _LIMIT and _LIFTED not in state:
                raise HTTPException(
                    413,
                    f"The body is over {_LIMIT // MIB} MiB. Only routes that take an event file "
                    "accept more.",
                )
            return message

        return await self._app(scope, counting, send)


def lift(request: Request) -> None:
    """For a route that streams the body under a limit of its own."""
    request.scope["state"][_LIFTED] = True

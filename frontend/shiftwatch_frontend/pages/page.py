"""What a page needs: the REST API as its reader may use it, and a way to render a template."""

from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any
from urllib.parse import unquote, urlencode
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import httpx2
import pydantic_core
from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from shiftwatch_backend.accounts.roles import Role
from shiftwatch_frontend.figures.style import Json
from shiftwatch_frontend.formats import segment
from shiftwatch_frontend.pages import assets
from shiftwatch_frontend.rendering import templates

_ROLES = [role.value for role in Role if role is not Role.UPLOADER]
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'self'; form-action 'self'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LONGEST_PAGE = 1000


class Refused(Exception):
    """A page cannot be shown; mostly because the API refused what it asked for."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class View:
    """One request for a page."""

    def __init__(self, request: Request, api: httpx2.AsyncClient) -> None:
        self.request = request
        self.zone = _zone(request)
        self.frame: Json = {}
        self._api = api

    async def get(self, *path: object, **query: Any) -> Any:
        """The JSON of a GET under /api: `get("monitors", name, "batches", limit=10)`."""
        response = await self._api.get(
            "/".join(map(segment, path)),
            params={key: value for key, value in query.items() if value is not None},
        )
        body = pydantic_core.from_json(response.content)
        if response.is_error:
            raise Refused(response.status_code, str(body["detail"]))
        return body

    async def all(self, *path: object, **query: Any) -> list[Json]:
        """The items on all pages of a list."""
        items: list[Json] = []
        cursor = None
        while True:
            listed = await self.get(*path, limit=_LONGEST_PAGE, after=cursor, **query)
            items += listed["items"]
            if (cursor := listed["next"]) is None:
                return items

    async def demo(self) -> Json | None:
        """The simulated detector's switches, if this is the demo."""
        return await self.get("demo") if hasattr(self.request.app.state, "demo") else None

    def moment(self, text: str) -> datetime | None:
        """A time from the query. Without a zone of its own it is in the reader's."""
        if not text:
            return None
        try:
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(UTC)
        except ValueError, OverflowError:
            raise Refused(422, f"{text!r} is not a time such as 2030-05-17T06:00.") from None

    def may(self, role: str) -> bool:
        """Whether to offer what this role can do. The API decides whether it is allowed."""
        return self.frame["me"]["role"] in _ROLES[_ROLES.index(role) :]

    async def render(self, template: str, /, **context: Any) -> HTMLResponse:
        return await run_in_threadpool(
            _html, self.request, template, {"may": self.may, **self.frame, **context}
        )


async def _public_view(request: Request) -> AsyncIterator[View]:
    credentials = [(k, v) for k, v in request.headers.raw if k in (b"cookie", b"authorization")]
    async with httpx2.AsyncClient(
        transport=httpx2.ASGITransport(request.app),
        base_url=f"http://localhost{_root(request)}/api/",
        headers=[*credentials, (b"accept-encoding", b"identity")],
    ) as api:
        yield View(request, api)


PublicPage = Annotated[View, Depends(_public_view)]


async def _signed_in_view(view: PublicPage) -> View:
    view.frame = {
        "me": await view.get("me"),
        "pulse": await view.get("system", "pulse"),
        "open_alarms": await view.all("alarms", status="open"),
    }
    view.request.state.frame = {"may": view.may, **view.frame}
    return view


Page = Annotated[View, Depends(_signed_in_view)]


def show_refusal(request: Request, refusal: Refused) -> Response:
    if refusal.status == 401:
        query = urlencode({"next": "/" + _link_here(request)()})
        return RedirectResponse(f"{_root(request)}/sign-in?{query}", 303)
    context = getattr(request.state, "frame", {}) | {"refusal": refusal}
    response = _html(request, "refusal.html", context, refusal.status)
    if refusal.status >= 500:
        # Nobody is there to reload a wall display once the database is back.
        response.headers["Refresh"] = "10"
    return response


async def show_http_error(request: Request, error: HTTPException) -> Response:
    """A person who follows a dead link gets a page; a script gets the usual JSON."""
    in_api = _link_here(request)().startswith("api/")
    if in_api or "text/html" not in request.headers.get("Accept", ""):
        return await http_exception_handler(request, error)
    refusal = Refused(error.status_code, error.detail)
    return _html(request, "refusal.html", {"refusal": refusal}, error.status_code)


def _html(request: Request, template: str, context: Json, status: int = 200) -> HTMLResponse:
    common = {
        "root": _root(request),
        "here": _link_here(request),
        "query": request.query_params,
        "zone": _zone(request),
        "theme": request.cookies.get("shiftwatch_theme", "auto"),
        "simulated": getattr(request.app.state, "demo", None),
        "now": datetime.now(UTC),
        "version": assets.VERSION,
        "ROLES": _ROLES,
        "me": None,
    }
    return HTMLResponse(templates.get_template(template).render(common | context), status, _HEADERS)


def _root(request: Request) -> str:
    """The path prefix behind a proxy. Pages set it as their base, and link relative to it."""
    return str(request.scope.get("root_path", "")).rstrip("/")


def _link_here(request: Request) -> Callable[..., str]:
    path = request.scope["path"].removeprefix(_root(request) + "/").lstrip("/")

    def link(**changes: object) -> str:
        """This page's link, with some of the query changed; None removes a key."""
        query = {**request.query_params, **changes}
        kept = urlencode({key: value for key, value in query.items() if value is not None})
        return "/".join(map(segment, path.split("/"))) + ("?" + kept if kept else "")

    return link


def _zone(request: Request) -> tzinfo:
    try:
        return ZoneInfo(unquote(request.cookies.get("shiftwatch_zone", "UTC")))
    except ZoneInfoNotFoundError, ValueError, OSError:
        return UTC

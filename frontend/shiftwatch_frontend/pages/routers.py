"""The table of pages."""

from fastapi import FastAPI
from starlette.exceptions import HTTPException

from shiftwatch_frontend.pages import (
    administration,
    alarms,
    assets,
    frame,
    monitors,
    overview,
    runs,
    setup,
)
from shiftwatch_frontend.pages.page import Refused, show_http_error, show_refusal
from shiftwatch_frontend.searches import pages as searches

ROUTERS = (
    assets.router,
    frame.router,
    searches.router,
    overview.router,
    monitors.router,
    setup.router,
    alarms.router,
    runs.router,
    administration.router,
)


def include_all(app: FastAPI) -> None:
    for router in ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.exception_handler(Refused)(show_refusal)
    app.exception_handler(HTTPException)(show_http_error)

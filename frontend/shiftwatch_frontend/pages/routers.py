"""The table of pages."""

from fastapi import FastAPI

from shiftwatch_frontend.pages import assets, frame
from shiftwatch_frontend.pages.page import Refused, show_refusal

ROUTERS = (
    assets.router,
    frame.router,
)


def include_all(app: FastAPI) -> None:
    for router in ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.exception_handler(Refused)(show_refusal)

"""The pages, their figures, and the offline reports."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI


def mount(app: FastAPI) -> None:
    """Add the pages to an application that serves the REST API."""
    # Imported here, so that writing a report does not load the web framework.
    from shiftwatch_frontend.pages import routers

    routers.include_all(app)

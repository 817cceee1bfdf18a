"""The REST API, assembled."""

from importlib.metadata import version
from pkgutil import resolve_name

from fastapi import FastAPI
from starlette.types import Lifespan

from shiftwatch_backend.api import errors
from shiftwatch_backend.api.body_limit import BodyLimit
from shiftwatch_backend.api.changes import Watcher
from shiftwatch_backend.api.uploads import Intake
from shiftwatch_backend.batches.accept import Inbox
from shiftwatch_backend.service import Service

ROUTERS: list[str] = [
    "shiftwatch_backend.references.routes:router",
    "shiftwatch_backend.monitors.routes:router",
    "shiftwatch_backend.monitors.revision_routes:router",
    "shiftwatch_backend.batches.routes:router",
    "shiftwatch_backend.api.changes:router",
    "shiftwatch_backend.alarms.routes:router",
    "shiftwatch_backend.alarms.control:router",
    "shiftwatch_backend.alarms.summary:router",
    "shiftwatch_backend.webhooks.routes:router",
    "shiftwatch_backend.runs.routes:router",
    "shiftwatch_backend.runs.comparisons:router",
    "shiftwatch_backend.searches.routes:router",
    "shiftwatch_backend.searches.schedule_routes:router",
    "shiftwatch_backend.searches.independence_routes:router",
]
"""Each router is served under /api."""

INSTALLERS: list[str] = [
    "shiftwatch_backend.accounts.app:install",
    "shiftwatch_backend.system.app:install",
]
"""Functions of the application, for subjects that bring middleware or routes outside /api."""


def create_api(service: Service, lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    app = FastAPI(
        lifespan=lifespan,
        title="Shiftwatch",
        version=version("shiftwatch"),
        openapi_url=None,
        docs_url=None,
        redoc_url=None,
        responses=errors.RESPONSES,
    )
    app.state.service = service
    app.state.config = service.config
    app.state.intake = Intake()
    app.state.inbox = Inbox(service)
    app.state.watcher = Watcher(service)
    errors.install(app)
    app.add_middleware(BodyLimit)
    for router in ROUTERS:
        app.include_router(resolve_name(router), prefix="/api")
    for installer in INSTALLERS:
        resolve_name(installer)(app)
    return app

"""Adds the system's routes and middleware to the application."""

from urllib.parse import urlsplit

from fastapi import FastAPI
from prometheus_client import CollectorRegistry, ProcessCollector

from shiftwatch_backend.system import routes
from shiftwatch_backend.system.metrics import InstallationCollector
from shiftwatch_backend.system.prefix import PathPrefix
from shiftwatch_backend.system.requests import RequestRecorder


def install(app: FastAPI) -> None:
    registry = app.state.metrics = CollectorRegistry()
    registry.register(InstallationCollector(app.state.service))
    ProcessCollector(registry=registry)
    app.include_router(routes.router)
    app.add_middleware(RequestRecorder, registry=registry)
    if prefix := urlsplit(app.state.config.public_url).path:
        app.add_middleware(PathPrefix, prefix=prefix)

"""The application in the test's own process, with no jobs and no timers running."""

import contextlib

from fastapi.testclient import TestClient

from shiftwatch_backend.accounts.first_start import ensure_administrator
from shiftwatch_backend.api.app import create_api
from shiftwatch_backend.config import Config
from shiftwatch_backend.database.migrate import migrate
from shiftwatch_backend.service import Service

ADMIN_TOKEN = "the-administrator-of-the-tests"


@contextlib.contextmanager
def open_api(folder, create=create_api, **config):
    """An administrator's client. `client.app.state.service` reaches the database."""
    service = Service(Config(**{"data_dir": folder, "admin_token": ADMIN_TOKEN} | config))
    with contextlib.closing(service):
        migrate(service.database)
        with service.writing() as session:
            ensure_administrator(session, service.config)
        yield visitor(create(service), ADMIN_TOKEN)


def visitor(app, token=None, **options):
    """Another client, with cookies of its own, that follows no redirects."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return TestClient(app, headers=headers, follow_redirects=False, **options)

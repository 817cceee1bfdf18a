"""Fixtures for real data, real servers and a running Shiftwatch."""

import contextlib
import itertools
import os
from pathlib import Path

import pytest

from tests.support.servers import running_postgres, running_redis
from tests.support.service import Service


@pytest.fixture(scope="session")
def real_data():
    """The folder of public event files, with `cms/`, `root/` and `hdf5/`."""
    folder = os.environ.get("SHIFTWATCH_TEST_DATA")
    if not folder:
        pytest.skip("SHIFTWATCH_TEST_DATA does not name the folder of real event files.")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with running_redis() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'shiftwatch.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """`shiftwatch serve` alone. Tests share it, so they use names of their own."""
    with Service(tmp_path_factory.mktemp("embedded")) as service:
        yield service


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, postgres, redis):
    """`serve` and one `worker` on Postgres and Redis, shared likewise."""
    urls = {"database_url": postgres.new_database(), "broker_url": redis.new_database()}
    with Service(tmp_path_factory.mktemp("cluster"), **urls) as service:
        yield service


@pytest.fixture(scope="session", params=["embedded", "cluster"])
def service(request):
    """The shared installation of each mode in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def start_service(request, tmp_path):
    """Starts an installation for one test alone: `start_service("cluster", lease_seconds=2)`."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:

        def start(mode="embedded", **config):
            if mode == "cluster":
                config = {
                    "database_url": request.getfixturevalue("postgres").new_database(),
                    "broker_url": request.getfixturevalue("redis").new_database(),
                } | config
            return stack.enter_context(Service(tmp_path / f"service-{next(numbers)}", **config))

        yield start


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the end of the servers' logs beside a failure."""
    report = yield
    if report.failed:
        for value in getattr(item, "funcargs", {}).values():
            if isinstance(value, Service):
                for process in value.processes:
                    if process.log.exists():
                        report.sections.append((process.log.name, process.output()[-3000:]))
    return report

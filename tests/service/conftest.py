import pytest

from tests.service.bench import open_bench


@pytest.fixture
def bench(tmp_path):
    with open_bench(tmp_path) as bench:
        yield bench


@pytest.fixture
def each_bench(tmp_path, database_url):
    """For what the database has a part in: on SQLite, then on Postgres."""
    with open_bench(tmp_path / "data", database_url=database_url) as bench:
        yield bench

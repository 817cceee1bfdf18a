import pytest

from tests.alarms.support import open_room


@pytest.fixture
def room(tmp_path):
    with open_room(tmp_path) as room:
        yield room


@pytest.fixture
def either_room(tmp_path, database_url):
    """On SQLite, and on Postgres."""
    with open_room(tmp_path, database_url=database_url) as room:
        yield room

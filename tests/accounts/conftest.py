import pytest

from tests.support.inprocess import open_api


@pytest.fixture
def admin(tmp_path):
    with open_api(tmp_path / "data") as client:
        yield client


@pytest.fixture
def admin_on_each_database(tmp_path, database_url):
    with open_api(tmp_path / "data", database_url=database_url) as client:
        yield client

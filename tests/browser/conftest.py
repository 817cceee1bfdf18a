import pytest

from tests.browser.detector import Detector


@pytest.fixture
def detector(embedded):
    return Detector(embedded)

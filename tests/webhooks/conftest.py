from datetime import timedelta

import pytest

from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.webhooks import delivery
from tests.webhooks.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def deliver(monkeypatch):
    """Sends all that is due once the senders' clock has been put forward by some seconds."""
    ahead = timedelta()
    monkeypatch.setattr(delivery, "utcnow", lambda: utcnow() + ahead)

    def deliver(room, seconds=5):
        nonlocal ahead
        ahead += timedelta(seconds=seconds)
        for sender in delivery.dispatch(room.service):
            sender.join()

    return deliver

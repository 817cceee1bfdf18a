"""No test here connects to anything but its own receiver."""

import socket

import pytest

from shiftwatch_backend.webhooks import addresses
from shiftwatch_stats.errors import InputError


@pytest.mark.parametrize(
    "address",
    [
        "169.254.10.20",
        "fe80::1",
        "::ffff:169.254.10.20",
        "64:ff9b::a9fe:a14",
        "0.0.0.0",
        "224.0.0.9",
    ],
)
def test_link_local_addresses_are_refused_in_every_spelling(address):
    with pytest.raises(InputError, match="link-local"):
        addresses.check_address(address)


@pytest.mark.parametrize("address", ["10.1.2.3", "192.168.0.7", "127.0.0.1", "fd12::1"])
def test_private_addresses_are_normal(address):
    assert str(addresses.check_address(address)) == address


def test_a_name_for_a_link_local_address_is_not_stored(room, monkeypatch):
    found = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("169.254.10.20", 0))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    response = room.api.post("/api/webhooks", json={"url": "http://receiver.invalid/hook"})
    assert response.status_code == 422
    assert "link-local" in response.json()["detail"]
    assert room.get("/webhooks")["items"] == []


@pytest.mark.parametrize("lookups_that_pass", [0, 1])
def test_an_address_that_has_turned_bad_gets_no_request(
    room, receiver, monkeypatch, lookups_that_pass
):
    room.post("/webhooks", url=receiver.url)
    verdicts = iter([False] * lookups_that_pass)
    monkeypatch.setattr(addresses, "is_refused", lambda _: next(verdicts, True))
    assert "refused" in room.post("/webhooks/1/test")["error"]
    assert receiver.received == []

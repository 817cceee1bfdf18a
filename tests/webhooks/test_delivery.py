from datetime import timedelta

import pytest
import standardwebhooks

from shiftwatch_backend.alarms import hooks
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.webhooks import delivery, post
from tests.alarms.support import finding, observation
from tests.support.waiting import wait_until
from tests.webhooks.receiver import Receiver


def log_of(room, webhook=1):
    return room.get(f"/webhooks/{webhook}/deliveries")["items"][::-1]


def test_a_signed_message_names_the_finding_and_links_to_the_batch(either_room, receiver, deliver):
    room = either_room
    secret = room.post("/webhooks", url=f"{receiver.url}/hook")["secret"]
    room.add("muons")
    batch = room.feed("muons", 9, findings=[finding()])
    deliver(room)
    (request,) = receiver.received
    message = standardwebhooks.Webhook(secret).verify(request.body, request.headers)
    (alarm,) = message["data"]["alarms"]
    assert message["type"] == "alarm.raised"
    assert alarm["text"].startswith("eta 0.98 to 1.02: 0 events seen")
    assert alarm["url"] == f"{room.service.config.public_url}/batches/{batch}"
    assert [entry["status"] for entry in log_of(room)] == ["delivered"]


def test_no_message_is_written_for_an_alarm_that_was_rolled_back(room, receiver):
    room.post("/webhooks", url=receiver.url)
    room.add("muons")

    def crash():
        with room.locked("muons") as (session, monitor):
            hooks.on_advance(session, monitor, observation(1, 9), room.now)
            session.flush()
            raise RuntimeError

    with pytest.raises(RuntimeError):
        crash()
    assert log_of(room) == room.alarms() == []


def test_retries_keep_the_order_and_the_id_and_honour_retry_after(room, receiver, deliver):
    receiver.answers = [(500, {}), (429, {"Retry-After": "600"}), (302, {"Location": "/other"})]
    room.post("/webhooks", url=receiver.url)
    room.add("muons")
    room.feed("muons", 9, 0, 0, 0)
    for seconds, attempts in [(5, 1), (5, 2), (300, 2), (300, 3), (60, 5)]:
        deliver(room, seconds)
        assert len(receiver.received) == attempts
    assert receiver.types == ["alarm.raised"] * 4 + ["alarm.recovered"]
    assert len({request.headers["webhook-id"] for request in receiver.received}) == 2
    assert {request.path for request in receiver.received} == {"/"}


def test_the_wait_doubles_up_to_a_minute():
    webhook, now = delivery.Webhook(), utcnow()
    message = delivery.Message(type="alarm.raised", timestamp=now, alarms=[])
    waits = []
    for attempts in (1, 2, 3, 7, 4000):
        pending = delivery.Delivery(attempts=attempts, message=message, created_at=now)
        delivery.settle(webhook, pending, post.Outcome(error="Down."), now)
        waits.append((pending.next_attempt_at - now).total_seconds())
    assert waits == [1, 2, 4, 60, 60]


def test_a_rejected_message_stops_blocking_and_can_be_replayed(room, receiver, deliver):
    receiver.answers = [(400, {})] * 5
    room.post("/webhooks", url=receiver.url)
    room.add("muons")
    room.feed("muons", 9, 0, 0, 0)
    for _ in range(5):
        deliver(room, 60)
    failed, delivered = log_of(room)
    assert (failed["status"], delivered["status"]) == ("failed", "delivered")
    room.post(f"/deliveries/{failed['id']}/replay")
    deliver(room)
    assert receiver.received[-1].body == receiver.received[0].body
    assert log_of(room)[-1]["status"] == "delivered"


def test_410_disables_a_webhook(room, receiver, deliver):
    receiver.answers = [(410, {})]
    room.post("/webhooks", url=receiver.url)
    room.add("muons")
    room.feed("muons", 9, 0, 0, 0)
    deliver(room)
    assert (len(receiver.received), room.get("/webhooks/1")["enabled"]) == (1, False)
    room.api.patch("/api/webhooks/1", json={"enabled": True})
    deliver(room)
    assert receiver.types[-1] == "alarm.recovered"


def test_an_endpoint_that_hangs_delays_no_other(room, receiver):
    room.now -= timedelta(minutes=1)
    with Receiver() as hanging:
        hanging.answering.clear()
        room.post("/webhooks", url=hanging.url)
        room.post("/webhooks", url=receiver.url)
        room.add("muons")
        room.feed("muons", 9, 0, 0, 0)
        stuck, free = delivery.dispatch(room.service)
        free.join()
        wait_until(lambda: hanging.received)
        assert delivery.dispatch(room.service) == []
        assert (len(receiver.received), len(hanging.received)) == (2, 1)
        hanging.answering.set()
        stuck.join()


def test_filters_choose_monitors_and_severity(room, receiver, deliver):
    room.add("muons")
    room.add("pixels")
    room.post("/webhooks", url=receiver.url, monitors=["muons"], severity="alarm")
    room.feed("pixels", 9)
    room.feed("muons", 4.2, 9)
    deliver(room)
    assert receiver.types == ["alarm.escalated"]


def test_alarms_that_start_together_are_one_message(either_room, receiver, deliver):
    room, names = either_room, ["a", "b", "c"]
    room.post("/webhooks", url=receiver.url)
    for name in names:
        room.add(name)
        room.feed(name, 9)
    room.post("/alarms/2/acknowledge")
    deliver(room)
    assert receiver.types == ["alarm.raised", "alarm.acknowledged"]
    for request in receiver.received:
        assert sorted(alarm["monitor"] for alarm in request.json["data"]["alarms"]) == names


def test_a_shelved_alarm_is_silent(room, receiver, deliver):
    room.post("/webhooks", url=receiver.url)
    room.add("muons", no_data_seconds=1e6)
    room.feed("muons", 9)
    room.post("/alarms/1/shelve", reason="known", minutes=600)
    room.feed("muons", 0, 0, 0, 9)
    room.wait(3600)
    deliver(room, 4000)
    assert receiver.types == ["alarm.raised", "alarm.shelved"]


def test_the_log_forgets_only_what_finished_long_ago(room, receiver, deliver):
    room.post("/webhooks", url=receiver.url)
    room.post("/webhooks/1/test")
    delivery.prune(room.service)
    deliver(room, 91 * 86_400)
    room.add("muons")
    room.feed("muons", 9)
    assert len(log_of(room)) == 2
    delivery.prune(room.service)
    assert [entry["status"] for entry in log_of(room)] == ["pending"]


def test_the_test_button_reports_at_once_and_shows_no_secret(room, receiver, capfd, caplog):
    receiver.answers = [(200, {}), (403, {})]
    url = receiver.url.replace("//", "//user:hunter2@") + "/services/hunter2?key=hunter2"
    secret = room.post("/webhooks", url=url, format="slack")["secret"]
    assert room.post("/webhooks/1/test")["status"] == "delivered"
    assert receiver.received[0].path == "/services/hunter2?key=hunter2"
    refused = room.post("/webhooks/1/test")
    assert (refused["status"], refused["error"]) == (
        "failed",
        "The endpoint answered 403 Forbidden.",
    )
    shown = f"{room.get('/webhooks')} {log_of(room)} {capfd.readouterr()} {caplog.text}"
    assert "hunter2" not in shown
    assert secret not in shown

import standardwebhooks

from tests.support.events import expo_csv
from tests.support.service import ok
from tests.support.waiting import wait_until
from tests.webhooks.receiver import Receiver


def test_a_receiver_that_was_down_over_a_crash_gets_every_notification_in_order(start_service):
    service, receiver = start_service(lease_seconds=3), Receiver()
    secret = ok(service.api.post("/api/webhooks", json={"url": f"{receiver.url}/hunter2"}))[
        "secret"
    ]
    settings, policy = {"window": 1, "toys": 200, "widths": [0.5]}, {"batch_seconds": 600}
    service.add_monitor("expo", expo_csv(10_000, 0), settings, policy=policy)
    bad = service.judge("expo", expo_csv(1000, 1, scale=1.5))
    for seed in (2, 3, 4):
        service.judge("expo", expo_csv(1000, seed))
    wait_until(lambda: "nothing listens" in str(ok(service.api.get("/api/webhooks/1"))))

    service.serve.kill()
    service.serve.start()
    ok(service.api.post("/api/alarms/1/acknowledge"))
    with receiver:
        wait_until(lambda: ok(service.api.get("/api/webhooks/1"))["pending"] == 0)

    verify = standardwebhooks.Webhook(secret).verify
    messages = [verify(request.body, request.headers) for request in receiver.received]
    actions = ["raised", "recovered", "acknowledged", "closed"]
    assert [message["type"] for message in messages] == [f"alarm.{action}" for action in actions]
    (alarm,) = messages[0]["data"]["alarms"]
    assert alarm["url"] == f"{service.url}/batches/{bad['id']}"
    assert bad["result"]["findings"][0]["text"].rstrip(".") in alarm["text"]
    assert "webhook failed" in service.logs()
    assert "hunter2" not in service.logs()
    assert secret not in service.logs()

import re

import httpx2
import pytest

from shiftwatch_backend.database.base import utcnow
from tests.alarms.support import finding
from tests.support.processes import Process, free_port, listening
from tests.support.programs import program

HOSTILE = "<img src=x onerror=alert(1)> @channel <!here> `\n# [a](http://b) *x* &lt; =1+1"


@pytest.mark.parametrize("format", ["slack", "mattermost"])
def test_users_text_stays_text_in_chat_messages(room, receiver, deliver, format):
    room.post("/webhooks", url=receiver.url, format=format)
    room.add("muons @channel", instructions=HOSTILE)
    room.feed("muons @channel", 9, findings=[finding(HOSTILE)])
    room.post("/alarms/1/acknowledge", comment=HOSTILE)
    deliver(room)
    raised, acknowledged = (request.json["text"] for request in receiver.received)
    for text in (raised, acknowledged):
        assert text.count("onerror=alert(1)") == 2
        assert not re.search(r"@channel|<!|<img", text)
        ours = re.sub(r"`[^`\n]+`", "", text)
        assert not re.search(r"onerror|http://b|=1\+1|`", ours)
        assert "/batches/1" in ours


@pytest.fixture
def alertmanager(tmp_path):
    port, config = free_port(), tmp_path / "alertmanager.yml"
    config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    command = [
        program("prometheus-alertmanager", "alertmanager"),
        f"--config.file={config}",
        f"--storage.path={tmp_path / 'alerts'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with Process(command, tmp_path / "alertmanager.log", lambda: listening(port)) as process:
        process.url = f"http://127.0.0.1:{port}"
        yield process


def test_a_real_alertmanager_fires_and_resolves(room, alertmanager, deliver):
    def firing():
        alerts = httpx2.get(f"{alertmanager.url}/api/v2/alerts", trust_env=False).json()
        return [(alert["labels"]["monitor"], alert["labels"]["severity"]) for alert in alerts]

    room.post("/webhooks", url=alertmanager.url, format="alertmanager")
    room.add("muons", subsystem="muon")
    critical = [("muons", "critical")]
    for zs, expected in [
        ([4.2], [("muons", "warning")]),
        ([9], critical),
        ([0, 0, 0], []),
        ([9], critical),
    ]:
        room.now = utcnow()
        room.feed("muons", *zs, findings=[finding(HOSTILE)])
        deliver(room)
        assert firing() == expected

    # It keeps no alerts over a restart, and learns of them from the next refresh.
    alertmanager.stop()
    alertmanager.start()
    assert firing() == []
    deliver(room, 60)
    assert firing() == critical
    room.post("/alarms/1/shelve", reason="known", minutes=5)
    deliver(room)
    assert firing() == []
    assert {entry["status"] for entry in room.get("/webhooks/1/deliveries")["items"]} == {
        "delivered"
    }

"""Make the stored installation of this release: `python -m tests.system.make_stored`.

Run it once for each release, and never again for an earlier one: every file in `stored/` must open,
whole, in all later releases. Each is a backup, with a JSON record of what the API answered.
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.events import expo_csv
from tests.support.service import Service, ok
from tests.support.waiting import wait_until

FOLDER = Path(__file__).with_name("stored")
TOKEN = "the-administrator-of-the-stored-installation"
USER = {"name": "shifter", "password": "a stored password"}
MONITOR, BATCHES, FAULTY = "expo", 16, (11, 12)
EVENTS = 125
# The program's answers about the present moment, which are no part of what is stored.
PASSING = {"state", "reason", "stale_at", "version", "used_at", "signed_in_at", "open_alarms"}


def reference_events():
    return expo_csv(1500, 0)


def batch_events(sequence):
    return expo_csv(EVENTS, [1, sequence], scale=3 if sequence in FAULTY else 1)


def judge(service, sequence):
    return service.upload(MONITOR, batch_events(sequence), run=7, sequence=sequence, wait=120)


def fill(service):
    api = service.api
    ok(api.post("/api/users", json=USER | {"role": "shifter"}))
    service.new_token("uploader", "daq", monitors=[MONITOR])
    # The policy keeps the installation still, however late it is opened.
    policy = {"batch_seconds": 60, "alarm_z": 4, "false_warning_days": None, "remind_minutes": None}
    settings = {"centres": 20, "widths": [0.3, 1.5], "window": 2, "toys": 200}
    service.add_monitor(MONITOR, reference_events(), settings, subsystem="Muon", policy=policy)
    for sequence in range(1, BATCHES + 1):
        judge(service, sequence)
    [alarm] = service.items("/api/alarms")
    ok(api.post(f"/api/alarms/{alarm['id']}/acknowledge", json={"comment": "Gas flow restored."}))
    flag = {"quality": "bad", "first": FAULTY[0], "last": FAULTY[-1], "reason": "No gas."}
    ok(api.post("/api/runs/7/flags", json=flag))
    ok(api.post("/api/pause", json={"reason": "Between runs."}))
    webhook = {"url": f"{service.url}/nowhere", "format": "json"}
    webhook_id = ok(api.post("/api/webhooks", json=webhook))["id"]
    ok(api.patch(f"/api/webhooks/{webhook_id}", json={"enabled": False}))
    for lane in ("live", "calibration", "analysis"):
        wait_until(lambda lane=lane: service.queue(lane)["unfinished"] == 0, f"the {lane} lane")
    return [
        f"/api/references/{MONITOR}",
        f"/api/monitors/{MONITOR}",
        f"/api/monitors/{MONITOR}/batches",
        f"/api/batches/{FAULTY[0]}/details",
        f"/api/alarms/{alarm['id']}",
        "/api/runs/7",
        "/api/webhooks",
        "/api/users",
        "/api/tokens",
    ]


def lasting(answer):
    if isinstance(answer, dict):
        return {key: value for key, value in answer.items() if key not in PASSING} | (
            {"items": [lasting(item) for item in answer["items"]]} if "items" in answer else {}
        )
    return answer


def main():
    archive = FOLDER / f"{version('shiftwatch')}.zip"
    with tempfile.TemporaryDirectory() as folder, Service(folder, admin_token=TOKEN) as service:
        answers = {path: lasting(ok(service.api.get(path))) for path in fill(service)}
        archive.unlink(missing_ok=True)
        service.run("backup", archive, check=True)
        archive.chmod(0o644)
        record = {"answers": answers, "next_result": judge(service, BATCHES + 1)["result"]}
    archive.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()

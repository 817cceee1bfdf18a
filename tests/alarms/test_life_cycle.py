from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from shiftwatch_backend.alarms import hooks
from shiftwatch_backend.alarms.policy import Policy
from shiftwatch_backend.alarms.replay import would_raise
from tests.alarms.support import finding, observation, open_room

PATIENT = {"no_data_seconds": 1e6}


def test_a_fault_is_one_alarm_that_closes_when_recovered_and_acknowledged(either_room):
    room = either_room
    room.add("muons")
    room.feed("muons", 0, 4.2)
    assert room.status("muons").state == "warning"
    batch = room.feed("muons", 9, findings=[finding()])
    room.feed("muons", 12, 4.2, 0, 0, findings=[finding()])
    (alarm,) = room.alarms()
    assert (alarm["severity"], alarm["z"], alarm["batches"]) == ("alarm", 12, 4)
    assert (alarm["batch_id"], alarm["status"]) == (batch, "active")
    assert alarm["text"] == "eta 0.98 to 1.02: 0 events seen, 19 expected. Z = 9.0."
    assert room.status("muons").state == "alarm"

    room.feed("muons", 0)
    assert (room.status("muons").state, room.alarms()[0]["status"]) == ("good", "recovered")
    assert room.get("/alarm-count") == {"open": 1, "unacknowledged": 1, "severity": "alarm"}
    assert room.post(f"/alarms/{alarm['id']}/acknowledge")["status"] == "closed"
    assert room.actions(alarm) == ["raised", "escalated", "recovered", "acknowledged", "closed"]
    assert room.alarms(status="open") == []


def test_an_acknowledged_alarm_stays_open_until_it_recovers(room):
    room.add("muons")
    room.feed("muons", 9)
    for _ in range(2):
        alarm = room.post("/alarms/1/acknowledge")
    assert (alarm["status"], room.status("muons").state) == ("active", "alarm")
    room.feed("muons", 9, 0, 0, 0, 9)
    assert [each["status"] for each in room.alarms()] == ["closed", "active"]
    assert room.actions(alarm) == ["raised", "acknowledged", "recovered", "closed"]


def test_a_fault_that_returns_unacknowledged_is_the_same_alarm(room):
    room.add("muons")
    room.feed("muons", 9, 0, 0, 0, 9)
    (alarm,) = room.alarms()
    assert room.actions(alarm) == ["raised", "recovered", "returned"]


def test_a_finding_in_a_new_place_calls_the_crew_again(room):
    room.add("muons")
    room.feed("muons", 9, findings=[finding()])
    room.post("/alarms/1/acknowledge")
    room.post("/alarms/1/shelve", reason="known", minutes=60)
    batch = room.feed("muons", 9, findings=[finding(), finding("phi")])
    room.feed("muons", 9, 9, findings=[finding("phi"), finding()])
    (alarm,) = room.alarms()
    assert room.actions(alarm) == ["raised", "acknowledged", "shelved", "spread"]
    assert (alarm["acknowledged_by"], alarm["shelved_until"]) == (None, None)
    assert (alarm["batch_id"], alarm["text"][:3]) == (batch, "phi")


def test_reminders_go_on_until_someone_acknowledges(room):
    room.add("muons", **PATIENT)
    room.feed("muons", 9)
    for _ in range(4):
        room.wait(8 * 60)
    alarm = room.post("/alarms/1/acknowledge")
    room.wait(3600)
    assert room.actions(alarm) == ["raised", "reminded", "reminded", "acknowledged"]


def test_a_shelf_outlasts_a_fault_that_comes_and_goes_and_then_expires(either_room):
    room = either_room
    room.add("muons", **PATIENT)
    room.feed("muons", 9)
    room.post("/alarms/1/acknowledge")
    room.post("/alarms/1/shelve", reason="cable ordered", minutes=60)
    room.feed("muons", 0, 0, 0, 9)
    room.wait(1800)
    assert (room.status("muons").state, room.status("muons").unacknowledged) == ("alarm", 0)
    room.wait(3600)
    (alarm,) = room.alarms()
    assert room.actions(alarm)[2:] == ["shelved", "recovered", "returned", "unshelved"]
    assert room.status("muons").unacknowledged == 1


def test_alarms_that_start_together_are_acknowledged_together(either_room):
    room, names = either_room, [f"chamber {number}" for number in range(6)]
    for name in (*names, "later"):
        room.add(name)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: room.feed(name, 9), names))
    room.feed("later", 9, every=60)
    *group, later = room.alarms()
    assert len({alarm["group"] for alarm in group}) == 1
    assert room.post(f"/alarms/{group[0]['id']}/acknowledge", alone=True)["together"] == []
    answer = room.post(f"/alarms/{group[3]['id']}/acknowledge", comment="HV trip")
    assert len(answer["together"]) == 4
    assert [alarm for alarm in room.alarms() if not alarm["acknowledged_by"]] == [later]


def test_late_batches_do_not_rewrite_the_present(room):
    room.add("bad now")
    room.add("good now")
    room.feed("bad now", 9)
    room.feed("good now", 0)
    room.feed("bad now", 0, 0, 0, 0, late=True)
    room.feed("good now", 9, 9, None, None, None, late=True)
    assert (room.status("bad now").state, room.status("good now").state) == ("alarm", "good")
    present, past = room.alarms()
    assert (present["status"], past["status"]) == ("active", "recovered")
    assert "late batch" in past["text"]
    room.feed("good now", 4.2)
    room.feed("good now", 9, late=True)
    assert room.status("good now").state == "warning"


def test_alarms_survive_a_restart_and_an_edit_of_the_policy(tmp_path):
    with open_room(tmp_path) as room:
        room.add("muons")
        room.feed("muons", 9, 0)
        room.post("/alarms/1/comments", text="Called the expert.")
    with open_room(tmp_path) as room:
        with room.locked("muons") as (_, monitor):
            monitor.policy = {"clear_after": 2}
        assert room.status("muons").state == "alarm"
        room.feed("muons", 0)
        assert room.actions({"id": 1}) == ["raised", "commented", "recovered"]


def test_a_replay_names_the_alarms_that_were_raised_live(room):
    zs = [0, 4.3, 9, 0, 0, 0, 0, None, None, None, 0, 0, 0, 4.3, 0, 0, 0, 7]
    room.add("muons", batch_seconds=60)
    for z in zs:
        room.feed("muons", z)
        for alarm in room.alarms(status="open"):
            room.post(f"/alarms/{alarm['id']}/acknowledge")
    batches = [observation(index, z) for index, z in enumerate(zs, 1)]
    fields = ("kind", "severity", "text", "z", "batches", "first_batch_id", "last_batch_id")
    replayed = [
        each.model_dump(include=fields) for each in would_raise(Policy(batch_seconds=60), batches)
    ]
    assert replayed == [{field: alarm[field] for field in fields} for alarm in room.alarms()]
    assert len(replayed) == 4


@pytest.mark.parametrize(("share", "z", "raised"), [(0, 9, 0), (0.1, 3, 0), (0.1, 5, 1)])
def test_a_search_alarms_only_within_its_share(room, share, z, raised):
    room.add("dijets", search_share=share)
    with room.locked("dijets") as (session, monitor):
        about = {"search_id": 7, "batches": 500, "text": "A bump.", "run": 3}
        hooks.on_search(session, monitor, z=z, now=room.now, **about)
    assert [(alarm["kind"], alarm["search_id"]) for alarm in room.alarms()] == [
        ("search", 7)
    ] * raised


def test_an_expert_can_accept_a_smaller_count_as_usual(room):
    room.add("muons")
    room.feed("muons", *[0] * 6, n_events=2000)
    room.feed("muons", 0, n_events=200)
    assert (room.status("muons").state, room.alarms()) == ("warning", [])
    room.feed("muons", 0, n_events=200)
    assert room.status("muons").state == "alarm"
    assert room.post("/alarms/1/accept")["status"] == "closed"
    room.feed("muons", *[0] * 8, n_events=200)
    assert (room.status("muons").state, len(room.alarms())) == ("good", 1)


def test_bad_requests_name_their_cause(room):
    room.add("muons")
    room.feed("muons", 9)
    for path, body, status, cause in [
        ("/alarms/99/acknowledge", {}, 404, "no alarm 99"),
        ("/alarms/1/shelve", {"reason": " ", "minutes": 5}, 422, "reason"),
        ("/alarms/1/shelve", {"reason": "x"}, 422, "minutes"),
        ("/alarms/1/comments", {"text": "a\0b"}, 422, "text"),
        ("/alarms/1/accept", {}, 409, "not about the event count"),
        ("/pause", {"monitors": ["muons", "nobody"]}, 404, "'nobody'"),
        ("/pause", {"monitor": "muons"}, 422, "monitor"),
        ("/pause", {"subsystem": "tracker"}, 404, "'tracker'"),
    ]:
        response = room.api.post(f"/api{path}", json=body)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), path
    assert room.status("muons").state == "alarm"


def test_the_budget_sums_over_the_installation(room):
    room.add("yearly")
    room.add("monthly", false_alarm_days=365.25 / 12)
    room.feed("yearly", *[0] * 5, every=23.3)
    assert room.get("/alarm-budget")["false_alarms_per_year"] == pytest.approx(13)
    preview = room.api.post("/api/thresholds", params={"monitor": "yearly"}, json={}).json()
    assert preview["alarm_z"] == pytest.approx(4.95, abs=0.01)


def test_the_shift_summary_hands_over_what_is_open(either_room):
    room = either_room
    room.now -= timedelta(hours=1)
    room.add("muons")
    room.feed("muons", 9, findings=[finding()])
    room.post("/alarms/1/acknowledge", comment="Called the expert\nwho will come.")
    text = room.get("/shift-summary", zone="Asia/Tokyo")["text"]
    assert "JST, alarm on muons: Events differ from the reference. eta 0.98 to 1.02" in text
    assert "STILL ACTIVE" in text
    assert "acknowledged #1: Called the expert who will come.\n" in text
    assert (
        room.get("/shift-summary", end=(room.now - timedelta(hours=1)).isoformat())["alarms"] == []
    )
    for zone in ("Mars/Olympus", "Europe", "../x", ""):
        assert room.api.get("/api/shift-summary", params={"zone": zone}).status_code == 422

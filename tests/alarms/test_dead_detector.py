from datetime import timedelta

from tests.support.inprocess import visitor


def test_silence_alarms_after_five_usual_intervals(either_room):
    room = either_room
    room.add("muons")
    assert room.status("muons").state == "no_data"
    room.feed("muons", *[0] * 6, every=20)
    room.wait(99)
    assert (room.status("muons").state, room.alarms()) == ("good", [])
    room.now += timedelta(seconds=2)
    assert room.status("muons").state == "no_data"  # Even if the timer has died.
    room.wait(0)
    room.wait(100)
    (alarm,) = room.alarms()
    assert (alarm["kind"], alarm["status"]) == ("no_data", "active")
    room.feed("muons", 0)
    assert (room.status("muons").state, room.alarms()[0]["status"]) == ("good", "recovered")


def test_a_backlog_is_no_sign_of_life(room):
    room.add("muons", batch_seconds=10)
    room.feed("muons", 0, taken_at=room.now)
    room.wait(60)
    room.feed("muons", 0, taken_at=room.now - timedelta(hours=1), late=True)
    assert (room.status("muons").state, room.alarms()[0]["status"]) == ("no_data", "active")


def test_an_unjudged_batch_is_never_green(room):
    room.add("muons")
    room.feed("muons", 0, None)
    status = room.status("muons")
    assert (status.state, status.reason, room.alarms()) == ("not_judged", "Too few events.", [])


def test_a_monitor_is_not_green_while_behind(room):
    room.add("muons")
    room.feed("muons", 0)
    just_now, earlier = room.now, room.now - timedelta(seconds=5)
    assert room.status("muons", behind=1, behind_since=just_now).state == "good"
    assert room.status("muons", behind=9, behind_since=earlier, newest_z=0).state == "not_judged"
    assert room.status("muons", behind=9, behind_since=earlier, newest_z=9).state == "alarm"
    assert room.status("muons", calibrating=True).state == "calibrating"


def test_a_pause_lasts_until_each_monitors_next_batch(either_room):
    room = either_room
    for name, subsystem in [("barrel", "muon"), ("endcap", "muon"), ("pixels", "tracker")]:
        room.add(name, subsystem, batch_seconds=10)
        room.feed(name, 0)
    answer = room.post("/pause", subsystem="muon", reason="End of run.")
    assert answer == {"monitors": ["barrel", "endcap"]}
    room.wait(3600)
    assert [alarm["monitor"] for alarm in room.alarms()] == ["pixels"]
    room.feed("barrel", 0)
    assert (room.status("barrel").state, room.status("endcap").state) == ("good", "paused")
    log = room.get("/log", monitor="barrel")["items"]
    assert [(entry["action"], entry["text"]) for entry in log] == [
        ("resumed", "A batch came."),
        ("paused", "End of run."),
    ]


def test_resuming_expects_data_again(room):
    room.add("muons", batch_seconds=100)
    room.feed("muons", 0)
    room.post("/pause")
    room.post("/resume")
    assert room.status("muons").state == "no_data"
    room.wait(300)
    assert room.alarms() == []
    room.wait(500)
    assert [alarm["kind"] for alarm in room.alarms()] == ["no_data"]


def test_a_pause_can_run_out(room):
    room.add("muons", batch_seconds=10)
    room.post("/pause", minutes=10)
    room.wait(900)
    room.wait(60)
    assert [alarm["kind"] for alarm in room.alarms()] == ["no_data"]


def test_an_upload_token_pauses_only_its_own_monitors(room):
    room.add("mine")
    room.add("theirs")
    token = room.post("/tokens", name="daq", role="uploader", monitors=["mine"])["token"]
    daq = visitor(room.api.app, token)
    assert daq.post("/api/pause").json() == {"monitors": ["mine"]}
    assert daq.post("/api/pause", json={"monitors": ["theirs"]}).status_code == 403
    assert room.status("theirs").state != "paused"

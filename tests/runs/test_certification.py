import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from shiftwatch_backend.runs import ranges
from tests.alarms.support import finding

some_ranges = st.lists(st.lists(st.integers(0, 30), min_size=2, max_size=2).map(sorted))


def numbers(parts):
    return {number for first, last in parts for number in range(first, last + 1)}


def table(room, path):
    response = room.api.get(f"/api{path}")
    assert response.headers["content-type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(response.text)))


def take(room, monitor, run, sequences):
    room.add(monitor)
    for sequence in sequences:
        room.feed(monitor, 0, run=run, sequence=sequence)


@given(some_ranges, some_ranges)
def test_ranges_behave_as_sets(a, b):
    one, other = ranges.union(a), ranges.union(b)
    assert numbers(one) == numbers(a)
    assert numbers(ranges.without(one, other)) == numbers(a) - numbers(b)
    assert numbers(ranges.intersection(one, other)) == numbers(a) & numbers(b)


def test_bad_outranks_good_and_a_gap_is_unknown(either_room):
    room = either_room
    take(room, "muons", 7, range(1, 13))
    bad = room.post("/runs/7/flags", quality="bad", first=3, last=4, reason="HV trip")
    room.post("/runs/7/flags", quality="good", first=1, last=6, reason="Fine")
    room.post("/runs/7/flags", quality="good", first=9, last=10, reason="Fine")
    assert room.get("/certification.json") == {"7": [[1, 2], [5, 6], [9, 10]]}
    rows = [
        (r["first"], r["last"], r["quality"], r["reason"])
        for r in table(room, "/certification.csv")
    ]
    assert rows == [
        ("1", "2", "good", "Fine"),
        ("3", "4", "bad", "HV trip"),
        ("5", "6", "good", "Fine"),
        ("7", "8", "unknown", ""),
        ("9", "10", "good", "Fine"),
        ("11", "12", "unknown", ""),
    ]
    assert room.api.delete(f"/api/runs/7/flags/{bad['id']}").json()["withdrawn_by"]
    assert room.get("/certification.json") == {"7": [[1, 6], [9, 10]]}


def test_a_flag_on_the_whole_run_vouches_only_for_what_was_received(room):
    take(room, "muons", 7, [2, 5, 1, 6, 6])
    room.post("/runs/7/flags", quality="good", reason="Fine")
    assert room.get("/certification.json") == {"7": [[1, 2], [5, 6]]}
    assert room.get("/runs/7")["monitors"][0]["unknown"] == [[3, 4]]
    room.post("/runs/7/flags", quality="bad", reason="Magnet off")
    assert room.get("/certification.json") == {}


def test_a_range_is_certified_only_if_it_is_good_for_every_chosen_monitor(room):
    take(room, "muons", 7, [1])
    take(room, "pixels", 7, [1])
    room.post("/runs/7/flags", monitor="muons", quality="good", first=1, last=9, reason="Fine")
    assert room.get("/certification.json") == {}
    assert room.get("/certification.json", monitor="muons") == {"7": [[1, 9]]}
    room.post("/runs/7/flags", monitor="pixels", quality="good", first=5, last=20, reason="Fine")
    assert room.get("/certification.json") == {"7": [[5, 9]]}
    assert room.get("/certification.json", first_run=8) == {}


def test_a_flag_needs_a_reason_a_known_monitor_and_a_proper_range(room):
    for change in ({"reason": ""}, {"monitor": "nobody"}, {"first": 3}, {"first": 3, "last": 2}):
        body = {"quality": "good", "reason": "Fine"} | change
        assert room.api.post("/api/runs/7/flags", json=body).status_code in (404, 422)
    assert room.get("/runs")["items"] == []


def test_users_text_stays_text_in_every_export(room):
    formula = '=1+1;"@SUM(A1)",\n<img src=x onerror=alert(1)>'
    room.add("muons", subsystem="@channel")
    room.feed("muons", 9, run=7, sequence=1, findings=[finding(formula)])
    room.feed("muons", -1, run=8)
    room.post("/alarms/1/shelve", reason=formula, minutes=5)
    room.post("/runs/7/flags", quality="bad", reason=formula)
    (alarm,), (bad, good) = table(room, "/alarms.csv"), table(room, "/runs.csv")
    flag = table(room, "/certification.csv")[0]
    for cell in (alarm["text"], alarm["shelved_reason"], bad["reason"], flag["reason"]):
        assert cell.startswith(f"'{formula}")
    assert alarm["subsystem"] == "'@channel"
    assert (good["verdict"], float(good["z"])) == ("good", 0)

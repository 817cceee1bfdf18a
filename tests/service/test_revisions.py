from datetime import timedelta

import numpy as np

from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.jobs import claims
from shiftwatch_backend.monitors import revisions
from tests.service.bench import QUICK
from tests.support.events import csv_bytes, expo_csv
from tests.support.service import ok

ALL_LANES = ("live", "calibration", "analysis")


def add_reference(bench, name, scale):
    ok(bench.api.post("/api/references", params={"name": name}, content=expo_csv(9000, 999, scale)))


def statuses(bench):
    return {r["number"]: r["status"] for r in bench.get("monitors/m/revisions")["items"]}


def test_monitor_that_could_not_work_is_refused_by_cause(bench):
    bench.monitor()
    for body, status, cause in [
        ({"name": "m", "reference": "m"}, 409, "exists"),
        ({"name": "n", "reference": "gone"}, 404, "no reference named 'gone'"),
        ({"name": "n"}, 422, "needs a 'reference'"),
        ({"name": "a/b", "reference": "m"}, 422, "name"),
        ({"name": "n", "reference": "m", "settings": {"features": ["y"]}}, 422, "no column 'y'"),
        ({"name": "n", "reference": "m", "settings": {"widht": 1}}, 422, "settings.widht"),
        ({"name": "n", "reference": "m", "selection": {"cut": "x < 0"}}, 422, "passes the cut"),
        ({"name": "n", "reference": "m", "variations": {"gain": "gone"}}, 404, "'gone'"),
    ]:
        response = bench.api.post("/api/monitors", json=body)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), body
    assert [monitor["name"] for monitor in bench.get("monitors")["items"]] == ["m"]


def test_old_revision_judges_until_the_new_one_is_calibrated(each_bench):
    bench = each_bench
    bench.monitor(settings={"window": 2})
    bench.judge(), bench.judge()
    add_reference(bench, "wider", 2.0)
    assert bench.patch(reference="wider")["reference"] == "wider"
    assert statuses(bench) == {1: "active", 2: "pending"}
    meanwhile = bench.upload()
    bench.drain(["live"])
    assert (bench.batch(meanwhile)["revision"], bench.batch(meanwhile)["settled"]) == (1, True)
    bench.drain()
    assert statuses(bench) == {1: "retired", 2: "active"}
    after = [bench.upload(bench.fresh(scale=2.0)) for _ in range(2)]
    bench.drain(["live"])
    first, second = map(bench.batch, after)
    assert (first["revision"], first["reference"], first["result"]["window"]) == (2, "wider", None)
    assert second["result"]["window"]["batches"] == 2
    assert bench.batch(meanwhile)["reference"] == "m"
    assert bench.post("monitors/m/revisions/1/activate")["status"] == "active"


def test_what_get_returns_can_be_applied_without_making_a_revision(bench):
    add_reference(bench, "cosmic", 2.0)
    conditions = {"cosmics": "cosmic", "off": {"reference": "cosmic", "settings": {"window": 2}}}
    monitor = bench.monitor(conditions=conditions, subsystem="DT")
    fields = ("reference", "settings", "selection", "variations", "conditions", "policy")
    changed = bench.patch(**{field: monitor[field] for field in fields}, instructions="Call 1.")
    assert (changed["instructions"], changed["subsystem"]) == ("Call 1.", "DT")
    assert len(statuses(bench)) == 3
    bench.patch(settings=QUICK | {"seed": 1})
    tests = {r["condition"]: r["settings"] for r in bench.get("monitors/m")["revisions"]}
    assert {condition: settings["seed"] for condition, settings in tests.items()} == {
        None: 1,
        "cosmics": 1,
        "off": 0,
    }


def test_changing_back_calls_off_the_pending_revision(bench):
    bench.monitor()
    bench.drain()
    bench.patch(settings=QUICK | {"seed": 1})
    bench.patch(settings=QUICK)
    bench.drain()
    assert statuses(bench) == {1: "active", 2: "retired"}


def test_condition_selects_the_reference_and_an_unknown_one_is_not_judged(bench):
    add_reference(bench, "cosmic", 2.0)
    bench.monitor(conditions={"cosmics": "cosmic"})
    wide = bench.fresh(scale=2.0)
    assert bench.judge(wide, condition="cosmics")["result"]["z"] < 3
    assert bench.get("monitors/m")["state"] == "good"
    unknown = bench.judge(wide, condition="splashes")
    assert (unknown["result"]["z"], unknown["revision"]) == (None, None)
    assert "'splashes'" in unknown["result"]["reason"]
    assert bench.get("monitors/m")["state"] == "not_judged"
    plain = bench.judge(wide)["result"]
    assert plain["z"] > 4
    assert plain["window"] is None
    bench.patch(conditions={"splashes": "cosmic"})
    bench.post(f"batches/{unknown['id']}/retry")
    bench.drain()
    assert bench.batch(unknown["id"])["result"]["z"] < 3
    assert bench.judge(condition="cosmics")["result"]["z"] is None


def test_replay_shows_what_a_draft_would_have_raised_and_raises_nothing(each_bench):
    bench = each_bench
    bench.monitor(settings={"window": 2}, policy={"alarm_z": 4})
    originals = [bench.judge(run=1) for _ in range(4)]
    add_reference(bench, "wider", 2.0)
    assert bench.post("monitors/m/revisions", reference="wider")["status"] == "draft"
    assert bench.post("monitors/m/revisions/2/replay", last=3)["running"]
    bench.drain(ALL_LANES)
    replay = bench.get("monitors/m/revisions/2/replay")
    assert (replay["running"], replay["done"], replay["total"]) == (False, 3, 3)
    assert all(item["z"] > 4 for item in replay["items"])
    assert [item["window_z"] is not None for item in replay["items"]] == [False, True, True]
    assert [item["z"] for item in replay["original"]] == [b["result"]["z"] for b in originals[1:]]
    assert (len(replay["alarms"]), replay["original_alarms"]) == (1, [])
    assert bench.get("alarms")["items"] == []
    assert bench.batch(originals[-1]["id"]) == originals[-1]
    assert bench.judge(run=1)["revision"] == 1
    ok(bench.api.delete("/api/monitors/m/revisions/2"))
    assert statuses(bench) == {1: "active"}
    assert bench.api.delete("/api/monitors/m/revisions/1").status_code == 409


def test_replay_can_test_a_feature_that_the_monitor_did_not_read(bench):
    def events(n, seed, y=0.0):
        rng = np.random.default_rng(seed)
        return csv_bytes(x=rng.normal(size=n), y=rng.normal(y, size=n))

    bench.monitor(reference=events(9000, 0), settings={"features": ["x"], "window": 1})
    assert bench.judge(events(250, 1, y=1))["result"]["z"] < 3
    bench.judge(expo_csv(250, 2))
    bench.post("monitors/m/revisions", settings=QUICK | {"window": 1})
    bench.post("monitors/m/revisions/2/replay")
    bench.drain(ALL_LANES)
    shifted, lacking = bench.get("monitors/m/revisions/2/replay")["items"]
    assert shifted["z"] > 4
    assert "no column 'y'" in lacking["reason"]


def test_mask_hides_a_broken_range_until_it_expires(bench, monkeypatch):
    expires = utcnow() + timedelta(days=7)
    mask = {"feature": "x", "high": 0.4, "reason": "Dead strip", "expires": expires.isoformat()}
    bench.monitor(settings={"masks": [mask], "window": 1})
    x = np.random.default_rng(5).exponential(size=500)
    broken = csv_bytes(x=x[x > 0.4])
    assert bench.judge(broken, run=1)["result"]["z"] < 3
    revisions.lift_expired_masks(bench.service)
    assert [mask["reason"] for mask in bench.get("monitors/m")["masks"]] == ["Dead strip"]
    monkeypatch.setattr(revisions, "utcnow", lambda: expires)
    for _ in range(2):
        revisions.lift_expired_masks(bench.service)
    bench.drain()
    assert statuses(bench) == {1: "retired", 2: "active"}
    assert bench.get("monitors/m")["masks"] == []
    assert bench.judge(broken, run=2)["result"]["z"] > 4


def test_selection_applies_to_reference_and_batches_alike(bench):
    selection = {"derived": {"root": "sqrt(x)"}, "cut": "x < 2"}
    bench.monitor(settings={"features": ["root"], "window": 1}, selection=selection)
    x = np.random.default_rng(5).exponential(size=300)
    batch = bench.judge(csv_bytes(x=np.append(x, [50.0] * 200)))
    assert (batch["read"]["n_rows"], batch["n_events"]) == (500, (x < 2).sum())
    assert batch["result"]["z"] < 3


def test_varied_reference_is_a_nuisance_whose_fit_is_trended(bench):
    x = np.random.default_rng(0).exponential(size=20_000)
    ok(bench.api.post("/api/references?name=gain+up", content=csv_bytes(x=x * 1.2)))
    bench.monitor(reference=csv_bytes(x=x), settings={"window": 1}, variations={"gain": "gain up"})
    assert bench.judge(bench.fresh(1000, scale=1.2))["result"]["z"] < 3
    (point,) = bench.get("monitors/m/trend")["items"]
    assert 0.4 < point["nuisances"]["gain"] < 1.6
    assert bench.api.delete("/api/references/gain up").status_code == 409


def test_deleting_a_monitor_takes_its_batches_files_and_jobs(each_bench):
    bench = each_bench
    bench.monitor()
    batch = bench.judge()
    bench.upload()
    running = bench.claim()
    outcome = bench.compute(running)
    ok(bench.api.delete("/api/monitors/m"))
    claims.complete(bench.service, running, outcome)
    assert bench.api.get(f"/api/batches/{batch['id']}").status_code == 404
    assert bench.claim() is None
    ok(bench.api.delete("/api/references/m"))
    assert bench.stored_files() == set()


def test_new_monitor_calibrates_for_the_batch_that_already_waits(each_bench):
    bench = each_bench
    bench.monitor(settings={"window": 1})
    bench.upload(bench.fresh(10))
    batch_id = bench.upload(bench.fresh(250))
    bench.drain(["calibration"])
    bench.drain(["live"])
    assert bench.batch(batch_id)["result"]["toys"] == 200
    [revision] = bench.get("monitors/m")["revisions"]
    assert revision["calibration"]["total"] == 200

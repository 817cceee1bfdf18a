import numpy as np

from shiftwatch_backend.files import read_events
from tests.service.bench import QUICK, REFERENCE
from tests.support.events import csv_bytes, expo_csv
from tests.support.service import ok


def test_reference_is_immutable_and_registering_it_again_is_harmless(each_bench):
    api = each_bench.api
    first = api.post("/api/references?name=good run", content=REFERENCE)
    assert first.status_code == 201
    assert (first.json()["n_events"], first.json()["columns"]) == (20_000, ["x"])
    assert api.post("/api/references?name=good run", content=REFERENCE).status_code == 200
    assert api.post("/api/references?name=good run", content=expo_csv(500, 1)).status_code == 409
    assert api.get("/api/references/good run/files/1").content == REFERENCE
    assert [item["name"] for item in each_bench.get("references")["items"]] == ["good run"]
    assert len(each_bench.stored_files()) == 1


def test_reference_that_cannot_be_read_stores_nothing(bench):
    for content, cause in [(b"", "no events"), (b"PAR1\x15\x04 cut off", "Parquet")]:
        response = bench.api.post("/api/references?name=r", content=content)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True)
    assert (bench.get("references")["items"], bench.stored_files()) == ([], set())


def test_several_files_make_one_reference(bench):
    files = [("file", expo_csv(n, seed=n)) for n in (3000, 4000)]
    assert ok(bench.api.post("/api/references?name=r", files=files))["n_events"] == 7000
    bench.post("monitors", name="m", reference="r", settings=QUICK)
    bench.drain()
    assert bench.get("monitors/m")["revisions"][0]["plan"]["n_reference"] == 7000
    assert bench.get("references/r")["monitors"] == ["m"]
    odd = bench.api.post("/api/references?name=s", files=[*files, ("file", b"y\n1\n")])
    assert "File 3 of 3" in odd.json()["detail"]


def test_preview_says_what_would_be_tested_and_stores_nothing(bench):
    events = csv_bytes(run=np.full(200, 7), pt=np.r_[np.inf, np.nan, np.arange(198.0)])
    seen = ok(bench.api.post("/api/preview", content=events))
    assert (seen["features"], list(seen["excluded"])) == (["pt"], ["run"])
    assert seen["rows"]["run"] == [7] * 5
    assert "at least" in ok(bench.api.post("/api/preview", content=b"x\n1\n"))["problem"]
    assert bench.stored_files() == set()


def test_health_check_finds_a_drift_in_the_background(bench):
    x = np.random.default_rng(0).normal(np.linspace(0, 1, 4000))
    assert ok(bench.api.post("/api/references?name=r", content=csv_bytes(x=x)))["health"] is None
    bench.drain(["analysis"])
    remarks = bench.get("references/r")["health"]["remarks"]
    assert "drift" in [remark["check"] for remark in remarks if not remark["passed"]]
    assert bench.post("references/r/health", settings={"features": ["y"]})["health"] is None
    bench.drain(["analysis"])
    assert "no column 'y'" in bench.get("references/r")["health_error"]


def test_runs_are_promoted_in_one_step_without_their_bad_sequences(bench):
    bench.monitor(settings={"window": 1}, selection={"cut": "x < 9", "derived": {"y": "2 * x"}})
    sizes = {}
    for run in (1, 2, 3):
        for sequence in range(3):
            batch = ok(bench.send(bench.fresh(1000, scale=2.0), run=run, sequence=sequence))
            sizes[run, sequence] = batch["n_events"]
    bench.drain()
    bench.post("runs/2/flags", quality="bad", reason="HV trip", first=1, last=2)
    promoted = bench.post("monitors/m/promote", name="new", runs=[1, 2], then="switch")
    assert promoted["n_events"] == sum(sizes[key] for key in [(1, 0), (1, 1), (1, 2), (2, 0)])
    assert (promoted["revision"], promoted["description"]) == (2, "4 batches of m, runs 1, 2.")
    stored = read_events(bench.api.get("/api/references/new/files/1").content).sample
    assert set(stored.columns["run"].tolist()) == {1, 2}
    bench.drain()
    after = bench.judge(bench.fresh(scale=2.0))
    assert (after["reference"], after["result"]["z"] < 3) == ("new", True)
    absent = bench.api.post("/api/monitors/m/promote", json={"name": "other", "runs": [9]})
    assert (absent.status_code, "run 9" in absent.json()["detail"]) == (404, True)

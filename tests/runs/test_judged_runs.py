"""Runs whose batches the real engine has judged."""

import pytest

from tests.support.events import expo_csv
from tests.support.service import ok, unique
from tests.support.waiting import wait_until

GOOD, ALSO_GOOD, DRIFTED = 7001, 7002, 7003


@pytest.fixture(scope="module")
def service(embedded):
    return embedded


@pytest.fixture(scope="module")
def monitor(service):
    name = unique("runs")
    service.add_monitor(name, expo_csv(10_000, 0), {"window": 1, "toys": 200, "widths": [0.5]})
    for run, scale in [(GOOD, 1), (ALSO_GOOD, 1), (DRIFTED, 1.4)]:
        for sequence in (1, 2, 3):
            events = expo_csv(1000, 10 * run + sequence, scale)
            service.judge(name, events, run=run, sequence=sequence)
    wait_until(lambda: service.api.get(f"/api/runs/{DRIFTED}?monitor={name}").is_success)
    return name


def compared(service, monitor, run):
    body = {"monitor": monitor, "run": run, "reference_run": GOOD}
    path = f"/api/run-comparisons/{ok(service.api.post('/api/run-comparisons', json=body))['id']}"
    wait_until(lambda: ok(service.api.get(path))["status"] in ("done", "failed"))
    comparison = ok(service.api.get(path))
    assert comparison["error"] is None
    return comparison


def test_only_the_drifted_run_gets_a_bad_verdict(service, monitor):
    runs = ok(service.api.get("/api/runs", params={"monitor": monitor}))["items"]
    verdicts = {run["run"]: run["verdict"] for run in runs if run["monitors"]}
    assert verdicts == {GOOD: "good", ALSO_GOOD: "good", DRIFTED: "alarm"}


def test_any_two_runs_can_be_compared(service, monitor):
    assert compared(service, monitor, ALSO_GOOD)["result"]["z"] < 3
    drifted = compared(service, monitor, DRIFTED)
    assert (drifted["result"]["z"] > 4, drifted["result"]["n_events"]) == (True, 3000)
    assert drifted["details"]["histograms"][0]["axis"]["feature"] == "x"


def test_comparing_a_run_without_events_is_refused(service, monitor):
    body = {"monitor": monitor, "run": 5, "reference_run": GOOD}
    response = service.api.post("/api/run-comparisons", json=body)
    assert (response.status_code, "run 5" in response.json()["detail"]) == (422, True)


def test_warnings_on_certified_data_reveal_a_stale_reference(service, monitor):
    def rate_after_certifying(run, **part):
        flag = {"monitor": monitor, "quality": "good", "reason": "Checked.", **part}
        ok(service.api.post(f"/api/runs/{run}/flags", json=flag))
        rate = ok(service.api.get(f"/api/monitors/{monitor}/warning-rate"))
        return rate["batches"], rate["warnings"], rate["stale"]

    assert rate_after_certifying(GOOD) == (3, 0, False)
    assert rate_after_certifying(DRIFTED, first=2, last=9) == (5, 2, True)


def test_the_shift_summary_counts_the_batches(service, monitor):
    text = ok(service.api.get("/api/shift-summary"))["text"]
    assert f"{monitor}: 9 batches, 9,000 events, runs {GOOD} to {DRIFTED}, highest Z" in text

"""Searches in a running installation."""

import json

import pytest
from playwright.sync_api import expect

import shiftwatch
from shiftwatch_stats.search.dijets import dijets
from tests.search.files import QUICK, dijet_file
from tests.support.events import expo_csv
from tests.support.service import ok, unique
from tests.support.waiting import wait_until

WHERE = {"resonant": "mjj", "region": "3.3,3.7"}
CHEAP_MONITOR = {"features": ["m_light"], "widths": [1], "scan": False, "window": 1, "toys": 100}


def reaches(service, search, *statuses):
    def there():
        found = ok(service.api.get(f"/api/searches/{search['id']}"))
        return found["status"] in statuses and (found["progress"] or found["error"]) and found

    return wait_until(there, f"the search to be {statuses}")


def search_file(service, events, **settings):
    query = WHERE | {"settings": json.dumps(QUICK | settings)}
    return ok(service.api.post("/api/searches/file", params=query, content=events))


def test_a_files_result_is_the_python_calls(service):
    search = reaches(service, search_file(service, dijet_file(2000)), "done", "failed")
    assert search["z"] == pytest.approx(shiftwatch.search(dijets(2000), **QUICK).z, abs=0.2)
    assert search["result"]["methods"]


def test_a_long_search_delays_no_batch_and_can_be_cancelled(service):
    name = unique("live")
    service.add_monitor(name, expo_csv(5000, 0), {"toys": 100, "window": 1})
    endless = search_file(service, dijet_file(20_000), epochs=200, ensemble=32, layers=[128] * 2)
    try:
        reaches(service, endless, "running")
        assert service.judge(name, expo_csv(1000, 1))["status"] == "done"
    finally:
        cancelled = service.api.post(f"/api/searches/{endless['id']}/cancel")
    assert ok(cancelled)["status"] == "cancelled"
    assert reaches(service, search_file(service, dijet_file(2000)), "done")


def test_a_resonance_in_a_finished_run_alarms_and_is_trended(embedded, page):
    name, api = unique("jets"), embedded.api
    policy = {"search_share": 0.5, "batch_seconds": 3600, "alarm_z": 100, "warning_z": 99}
    embedded.add_monitor(name, dijet_file(30_000), CHEAP_MONITOR, policy=policy)
    settings = QUICK | {"features": ["m_light", "delta_m", "tau21_light", "tau21_heavy"]}
    ok(api.put(f"/api/monitors/{name}/search", json={"settings": settings, "settle_seconds": 0}))
    for seed, (run, signal) in enumerate([(1, 0), (1, 0), (2, 400), (2, 400), (3, 0)], 1):
        embedded.upload(name, dijet_file(5000, signal, seed=seed), run=run)

    def searches():
        items = ok(api.get("/api/searches", params={"monitor": name}))["items"]
        return [item["status"] for item in items] == ["done", "done"] and items

    with_signal, without = wait_until(searches, "two runs to be searched")
    assert (with_signal["run"], with_signal["simulation"]) == (2, name)
    assert without["z"] < 3 < with_signal["z"]
    alarms = ok(api.get("/api/alarms", params={"monitor": name}))["items"]
    assert [alarm["kind"] for alarm in alarms] == ["search"]

    page.goto(embedded.sign_in_link(f"/searches?monitor={name}"))
    expect(page.locator("#trend .point")).to_have_count(2)


def test_a_file_is_searched_from_the_page(embedded, page):
    page.goto(embedded.sign_in_link("/searches"))
    form = page.locator("#file")
    form.evaluate("details => details.open = true")
    form.get_by_label("Resonant column").fill("mjj")
    form.get_by_label("Signal region").fill("3.3, 3.7")
    file = {
        "name": "jets.arrow",
        "mimeType": "application/octet-stream",
        "buffer": dijet_file(2000),
    }
    form.get_by_label("Event file").set_input_files(file)
    expect(page.locator("#residuals .heatmaplayer image")).to_be_visible()
    expect(page.locator("main")).to_contain_text("plain CWoLa")
    with page.expect_download() as report:
        page.get_by_role("link", name="Report").click()
    assert "Search in jets" in report.value.path().read_text()

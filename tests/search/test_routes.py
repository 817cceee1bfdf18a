"""The routes and the schedule, with no job running."""

import itertools

import pytest

from shiftwatch_backend.searches.scheduling import start_due_searches
from shiftwatch_backend.searches.tables import Search
from tests.search.files import QUICK, dijet_file
from tests.support.inprocess import open_api, visitor
from tests.support.service import ok

SEEDS = itertools.count(100)
WHERE = {"resonant": "mjj", "region": "3.3,3.7"}


@pytest.fixture
def api(tmp_path, database_url):
    with open_api(tmp_path, database_url=database_url) as api:
        ok(api.post("/api/references?name=qcd", content=dijet_file(2000)))
        ok(api.post("/api/monitors", json={"name": "jets", "reference": "qcd"}))
        yield api


def upload(api, *runs):
    for run in runs:
        labels = {} if run is None else {"run": run}
        events = dijet_file(400, seed=next(SEEDS))
        ok(api.post("/api/monitors/jets/batches", params=labels, content=events))


def schedule(api, **fields):
    return api.put("/api/monitors/jets/search", json={"settings": QUICK, **fields})


def due(api):
    """The positions of the batches in each search that the schedule starts now."""
    service, started = api.app.state.service, []
    while True:
        start_due_searches(service)
        queued = [s for s in ok(api.get("/api/searches"))["items"] if s["status"] == "queued"]
        if not queued:
            return started
        [search] = queued
        with service.reading() as session:
            stretch = session.get(Search, search["id"]).source.stretch
            started.append([batch.position for batch in stretch.batches(session)])
        ok(api.post(f"/api/searches/{search['id']}/cancel"))


def test_each_batch_of_interleaved_runs_is_searched_once_when_its_run_is_over(api):
    upload(api, 6)
    ok(schedule(api, settle_seconds=0))
    upload(api, 7, 7)
    assert due(api) == []
    upload(api, 8, 7, None, 8)
    assert due(api) == [[2, 3, 5]]
    upload(api, 9)
    assert due(api) == [[4, 7]]
    ok(schedule(api, silence_seconds=0))
    assert due(api) == [[8]]
    assert due(api) == []


def test_a_search_starts_every_so_many_events_until_the_schedule_ends(api):
    ok(schedule(api, every_events=1000))
    upload(api, *[None] * 7)
    assert due(api) == [[1, 2, 3], [4, 5, 6]]
    ok(api.delete("/api/monitors/jets/search"))
    upload(api, None, None)
    assert due(api) == []


def test_what_cannot_be_searched_is_refused_with_the_cause_and_stores_nothing(api, tmp_path):
    def file(**query):
        return api.post("/api/searches/file", params=WHERE | query, content=dijet_file(2000))

    def stored(data, **fields):
        return api.post("/api/searches", json={"data": data, "settings": QUICK, **fields})

    for response, status, cause in [
        (file(region="5,6"), 422, "holds no event"),
        (file(region="3.3"), 422, "takes two numbers"),
        (file(features="mjj"), 422, "listed as a feature"),
        (file(settings="{"), 422, "JSON"),
        (file(settings='{"epoch": 1}'), 422, "epoch"),
        (file(simulation="absent"), 404, "'absent'"),
        (stored({}), 422, "Name the events"),
        (stored({"monitor": "jets", "run": 1}), 404, "no batch of run 1"),
        (stored({"reference": "qcd"}, simulation="qcd"), 422, "both the data and the simulation"),
        (schedule(api, settings=QUICK | {"resonant": "mass"}), 422, "'mass'"),
        (schedule(api, settings=QUICK | {"recipe": "published-uncalibrated"}), 422, "true p-value"),
        (api.get("/api/independence?reference=qcd&first=mjj&second=pt"), 422, "'pt'"),
    ]:
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), cause
    assert ok(api.get("/api/searches"))["items"] == []
    assert not list(tmp_path.glob("searches/*"))


def test_deleting_a_search_deletes_its_file_and_takes_an_expert(api, tmp_path):
    search = ok(api.post("/api/searches/file", params=WHERE, content=dijet_file(2000)))
    path = f"/api/searches/{search['id']}"
    token = ok(api.post("/api/tokens", json={"name": "crew", "role": "shifter"}))["token"]
    assert visitor(api.app, token).delete(path).status_code == 403
    assert list(tmp_path.glob("searches/*"))
    ok(api.delete(path))
    assert api.get(path).status_code == 404
    assert not list(tmp_path.glob("searches/*"))


def test_independence_is_the_same_for_a_file_and_for_stored_events(api):
    pair = {"first": "mjj", "second": "delta_m"}
    of_file = ok(api.post("/api/independence", params=pair, content=dijet_file(2000)))
    assert of_file == ok(api.get("/api/independence", params=pair | {"reference": "qcd"}))
    upload(api, 1, 1)
    of_run = ok(api.get("/api/independence", params=pair | {"monitor": "jets", "run": 1}))
    assert of_run["n_events"] == 800

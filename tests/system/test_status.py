from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from shiftwatch_backend.batches.tables import Batch, Verdict
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.jobs.tables import LANES, Job, Worker
from tests.support.events import expo_csv
from tests.support.inprocess import open_api
from tests.support.processes import free_port
from tests.support.service import ok
from tests.system import make_stored as stored

LONG_AGO = utcnow() - timedelta(hours=1)


@pytest.fixture
def api(open_restored, tmp_path):
    return open_restored(tmp_path)


def change(api, *statements):
    with api.app.state.service.writing() as session:
        for statement in statements:
            session.execute(statement)


def add_worker(api, lanes=LANES, last_seen=None):
    seen = last_seen or utcnow() + timedelta(hours=1)
    with api.app.state.service.writing() as session:
        for lane in lanes:
            session.merge(Worker(id=lane, host="node", lane=lane, started_at=seen, last_seen=seen))


def pulse(api):
    now = ok(api.get("/api/system/pulse"))
    return now["judging"], " ".join(now["problems"])


def metrics(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


def test_silent_worker_counts_as_dead(api):
    add_worker(api)
    assert pulse(api) == (True, "")
    add_worker(api, last_seen=LONG_AGO)
    judging, problems = pulse(api)
    assert not judging
    assert "No worker is running" in problems


def test_lane_without_a_worker_is_named(api):
    add_worker(api, ["live", "analysis"])
    judging, problems = pulse(api)
    assert judging
    assert "No worker takes calibration jobs" in problems


def test_living_worker_that_judges_nothing_is_a_stall_but_a_moving_backlog_is_not(api):
    add_worker(api)
    ok(api.post(f"/api/monitors/{stored.MONITOR}/batches", content=expo_csv(100, 5)))
    change(
        api, update(Job).values(created_at=LONG_AGO), update(Verdict).values(created_at=utcnow())
    )
    assert pulse(api) == (True, "")
    change(api, update(Verdict).values(created_at=LONG_AGO))
    assert pulse(api)[0] is False
    assert metrics(api)["shiftwatch_queue_age_seconds", "live"] > 3600


def test_worker_whose_every_batch_fails_is_not_judging(api):
    add_worker(api)
    change(api, update(Batch).values(status="failed", received_at=utcnow()))
    assert pulse(api) == (False, "The last 5 batches failed. Open one to see the reason.")


def test_full_disk_is_the_first_problem(tmp_path):
    with open_api(tmp_path, min_free_bytes=2**60) as api:
        assert pulse(api)[1].startswith("The disk is full")


def test_absent_broker_is_reported_and_leaves_the_api_ready(tmp_path):
    with open_api(tmp_path, broker_url=f"redis://127.0.0.1:{free_port()}") as api:
        assert ok(api.get("/api/system"))["broker_reachable"] is False
        assert metrics(api)["shiftwatch_broker_up",] == 0
        ok(api.get("/readyz"))


def test_absent_database_makes_the_api_unready_but_not_unhealthy(tmp_path, postgres):
    url = postgres.new_database()
    with open_api(tmp_path, database_url=url) as api:
        ok(api.get("/readyz"))
        with postgres.connect() as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
        assert api.get("/readyz").status_code == 503
        ok(api.get("/healthz"))


def test_metrics_agree_with_the_api(api):
    subsystem = 'Muon "barrel" \\ top'
    monitor = ok(api.patch(f"/api/monitors/{stored.MONITOR}", json={"subsystem": subsystem}))
    now = utcnow()
    change(
        api,
        update(Batch).values(received_at=now - timedelta(seconds=2)),
        update(Verdict).values(created_at=now),
    )

    found = metrics(api)

    assert found["shiftwatch_monitor_z", stored.MONITOR, subsystem] == monitor["latest"]["z"]
    assert found["shiftwatch_monitor_state", stored.MONITOR, "paused", subsystem] == 1
    assert found["shiftwatch_monitor_state", stored.MONITOR, "good", subsystem] == 0
    assert found["shiftwatch_batches_total", stored.MONITOR, subsystem] == stored.BATCHES
    assert found["shiftwatch_verdict_latency_seconds", "0.95"] == 2
    assert found["shiftwatch_deliveries", "pending"] == 0
    assert found["shiftwatch_http_response_seconds_count", "change_monitor", "PATCH", "200"] == 1


def test_odd_requests_add_no_labels_of_their_own(api):
    for number in range(3):
        api.request(f"ODD{number}", f"/nowhere/{number}")
    counts = {key: n for key, n in metrics(api).items() if key[0].endswith("seconds_count")}
    assert counts == {("shiftwatch_http_response_seconds_count", "other", "other", "404"): 3}

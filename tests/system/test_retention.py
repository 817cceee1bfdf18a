from datetime import timedelta

import pytest
from sqlalchemy import update

from shiftwatch_backend.batches.tables import Batch
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.system import retention
from tests.support.events import expo_csv
from tests.support.service import ok
from tests.system import make_stored as stored

BATCHES = f"/api/monitors/{stored.MONITOR}/batches"
ALL = set(range(1, stored.BATCHES + 1))


def with_events_after_retention(api):
    retention.delete_old_events(api.app.state.service)
    kept = {batch["id"] for batch in ok(api.get(BATCHES))["items"] if batch["has_events"]}
    root = api.app.state.service.config.data_dir
    assert len([file for file in root.glob("monitors/*/2*/*") if not file.suffix]) == len(kept)
    return kept


def test_nothing_is_deleted_by_default(open_restored, tmp_path):
    assert with_events_after_retention(open_restored(tmp_path)) == ALL


def test_events_past_the_age_go_and_their_results_stay(open_restored, tmp_path, database_url):
    api = open_restored(tmp_path / "data", database_url=database_url, keep_events_days=30)
    with api.app.state.service.writing() as session:
        session.execute(update(Batch).values(received_at=utcnow() - timedelta(days=29)))
        session.execute(
            update(Batch).filter_by(id=1).values(received_at=utcnow() - timedelta(days=31))
        )
    result = ok(api.get("/api/batches/1"))["result"]

    assert with_events_after_retention(api) == ALL - {1}
    assert ok(api.get("/api/batches/1"))["result"] == result
    assert "Retention" in api.get("/api/batches/1/events").json()["detail"]


def test_oldest_events_go_until_the_size_is_met(open_restored, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "BATCHES_PER_TRANSACTION", 1)
    size = sum(len(stored.batch_events(sequence)) for sequence in ALL - {1, 2})
    api = open_restored(tmp_path, keep_events_bytes=size)
    assert with_events_after_retention(api) == ALL - {1, 2}


@pytest.mark.parametrize("limit", [{"keep_events_bytes": 0}, {"keep_events_days": 1e-9}])
def test_references_unjudged_batches_and_those_behind_alarms_stay(
    open_restored, tmp_path, database_url, limit
):
    api = open_restored(tmp_path / "data", database_url=database_url, **limit)
    queued = ok(api.post(BATCHES, content=expo_csv(100, 5)))["id"]

    kept = with_events_after_retention(api)

    onset = range(stored.FAULTY[0] - retention.BEFORE_ALARM, stored.FAULTY[-1] + 1)
    assert kept >= {queued, *onset}
    assert not kept & {1, 2}
    assert ok(api.get(f"/api/batches/{stored.FAULTY[0]}/details"))
    assert api.get(f"/api/references/{stored.MONITOR}/files/1").content == stored.reference_events()

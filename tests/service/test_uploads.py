import errno
import gzip
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from sqlalchemy import event

from shiftwatch_backend.batches.schemas import Labels
from tests.service.bench import REFERENCE, open_bench
from tests.support.events import expo_csv
from tests.support.service import ok

NOON = datetime(2024, 3, 5, 12, tzinfo=UTC)


def refusal(response, status):
    assert response.status_code == status, response.text
    assert list(response.json()) == ["detail"]
    return response.json()["detail"]


def test_bad_uploads_name_the_cause_and_store_nothing(each_bench):
    bench = each_bench
    bench.monitor()
    before = bench.stored_files()
    assert "no monitor named 'other'" in refusal(bench.send(monitor="other"), 404)
    assert "no monitor named" in refusal(bench.send(monitor="a%00b"), 404)
    assert "no column 'x'" in refusal(bench.send(b"y\n1\n2\n"), 422)
    assert "'12.x' is not a number" in refusal(bench.send(b"x\n1\n12.x\n"), 422)
    assert "Parquet" in refusal(bench.send(b"PAR1\x15\x04 cut off"), 422)
    assert "sequnce" in refusal(bench.send(sequnce=3), 422)
    assert "run" in refusal(bench.send(run=2**63), 422)
    assert "exposure" in refusal(bench.send(exposure="nan"), 422)
    assert "ISO 8601" in refusal(bench.send(taken_at="yesterday"), 422)
    assert "future" in refusal(bench.send(taken_at="2999-01-01"), 422)
    form = bench.api.post("/api/monitors/m/batches", files={"events": bench.fresh()})
    assert "field 'file'" in refusal(form, 422)
    assert bench.get("monitors/m/batches") == {"items": [], "next": None}
    assert bench.stored_files() == before


def test_reply_says_what_was_read_and_the_file_comes_back_as_sent(bench):
    bench.monitor()
    events = b"X;other\n1,5;a\n2,5;b\n"
    path = "/api/monitors/m/batches?run=7&sequence=&condition=&wait="
    response = bench.api.post(path, files={"file": ("a.csv", events)})
    assert response.status_code == 202
    receipt = response.json()
    assert (receipt["status"], receipt["run"], receipt["n_events"]) == ("queued", 7, 2)
    assert [column["name"] for column in receipt["read"]["columns"]] == ["x"]
    assert any("'X'" in note for note in receipt["read"]["notes"])
    download = bench.api.get(f"/api/batches/{receipt['id']}/events")
    assert download.content == events
    assert ".csv" in download.headers["content-disposition"]


def test_large_upload_is_spooled_and_leaves_no_scratch_file(bench):
    bench.monitor()
    events = expo_csv(1000, seed=1).removeprefix(b"x\n")
    events = b"x\n" + events * 500
    for batch_id in (
        bench.upload(events, run=1),
        ok(bench.api.post("/api/monitors/m/batches", files={"file": events}))["id"],
    ):
        assert bench.api.get(f"/api/batches/{batch_id}/events").content == events
    assert not list(bench.service.storage.path("incoming").iterdir())


@pytest.mark.parametrize(
    "identity", [{"run": 1, "sequence": 2}, {"headers": {"Idempotency-Key": "k"}}]
)
def test_repeat_returns_the_first_batch_and_other_events_conflict(bench, identity):
    bench.monitor()
    events = bench.fresh()
    first = bench.upload(events, **identity)
    files = bench.stored_files()
    for same in (events, gzip.compress(events)):
        repeat = ok(bench.send(same, **identity))
        assert (repeat["id"], repeat["duplicate"]) == (first, True)
    assert f"Batch {first} has the same" in refusal(bench.send(**identity), 409)
    assert bench.stored_files() == files


def test_without_key_or_sequence_labels_and_content_identify_a_batch(bench):
    bench.monitor()
    events = bench.fresh()
    assert bench.upload(events, run=1) == bench.upload(events, run=1)
    others = [
        bench.upload(events, run=1),
        bench.upload(events, run=2),
        bench.upload(run=1),
        bench.upload(events, run=1, sequence=1, source="a"),
        bench.upload(events, run=1, sequence=1, source="b"),
        bench.upload(b""),
        bench.upload(b""),
    ]
    assert len(set(others)) == len(others)


def test_simultaneous_repeats_make_one_batch_and_positions_have_no_gaps(each_bench):
    bench = each_bench
    bench.monitor()
    events = bench.fresh()
    # Within `with`, the client serves all requests from one event loop, as a server does.
    with bench.api, ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda i: bench.upload(events, run=1, sequence=i // 4), range(24)))
    assert len(set(ids)) == 6
    assert [b["position"] for b in bench.get("monitors/m/batches")["items"]] == [6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-05T12:00:00Z",
        "2024-03-05t12:00:00z",
        "2024-03-05 12:00",
        "2024-03-05T13:00:00+01:00",
        "2024-03-05T13:00:00 01:00",
        "2024-03-05 13:00:00 0100",
        "20240305T070000-05",
        "2024-W10-2T12",
        "2024-065T12:00:00,000",
        "1709640000",
        "1709640000.0",
        "1.70964e+09",
        "1709640000000",
        "1709640000000000000",
    ],
)
def test_taken_at_is_understood_in_every_form(text):
    assert Labels(taken_at=text).taken_at == NOON


def test_date_without_hyphens_is_not_taken_for_unix_time():
    assert Labels(taken_at="20240305").taken_at == NOON.replace(hour=0)


def test_past_a_limit_comes_a_refusal_that_names_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFTWATCH_MAX_BYTES", str(len(REFERENCE)))
    with open_bench(tmp_path, max_queued_batches=2) as bench:
        bench.monitor()
        assert "SHIFTWATCH_MAX_BYTES" in refusal(bench.send(REFERENCE + b"1\n"), 413)
        assert "SHIFTWATCH_MAX_BYTES" in refusal(bench.send(iter([REFERENCE, b"1\n"])), 413)
        bench.upload(), bench.upload()
        response = bench.send()
        assert "SHIFTWATCH_MAX_QUEUED_BATCHES" in refusal(response, 429)
        assert response.headers["Retry-After"]
        bench.drain()
        assert bench.send().status_code == 202


def test_json_that_cannot_be_taken_is_refused_in_the_usual_shape(bench):
    bench.monitor()

    def patch(content, kind="application/json"):
        return bench.api.patch("/api/monitors/m", content=content, headers={"Content-Type": kind})

    assert "4 MiB" in refusal(patch(b" " * 5_000_000), 413)
    assert "not JSON" in refusal(patch(b'{"subsystem":'), 422)
    assert "Content-Type" in refusal(patch(b"{}", "text/plain"), 422)
    assert "Unicode" in refusal(patch(rb'{"settings": {"confirmed_runs": ["\ud800"]}}'), 422)


def test_nearly_full_disk_refuses_uploads_and_still_judges(bench):
    bench.monitor()
    accepted = bench.upload()
    bench.service.storage._reserve = 2**62
    assert "disk is full" in refusal(bench.send(), 507)
    bench.drain()
    assert bench.batch(accepted)["status"] == "done"


def test_write_that_hits_a_full_disk_gives_507_and_leaves_nothing(bench, monkeypatch):
    bench.monitor()
    before, write = bench.stored_files(), Path.write_bytes

    def half(path, content):
        write(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", half)
        assert "disk is full" in refusal(bench.send(), 507)
    assert bench.stored_files() == before
    assert ok(bench.send())["position"] == 1


def test_full_database_gives_507_and_stays_whole(bench):
    bench.monitor()
    engine = bench.service.database.engine
    engine.dispose()

    def cap(connection, _):
        connection.execute("PRAGMA max_page_count=1")

    event.listen(engine, "connect", cap)
    before = len(bench.stored_files())
    accepted = 0
    while (response := bench.send()).is_success:
        accepted += 1
    assert "disk is full" in refusal(response, 507)
    assert len(bench.stored_files()) == before + accepted
    event.remove(engine, "connect", cap)
    engine.dispose()
    assert ok(bench.send())["position"] == accepted + 1


def test_batches_are_listed_newest_first_in_pages(bench):
    bench.monitor()
    ids = [bench.upload(run=run) for run in (1, 1, 2, 1, 1)]
    first = bench.get("monitors/m/batches", limit=2, run=1)
    second = bench.get("monitors/m/batches", limit=2, run=1, after=first["next"])
    assert [b["id"] for b in first["items"] + second["items"]] == [ids[i] for i in (4, 3, 1, 0)]
    assert second["next"] is None
    assert (bench.batch(ids[2])["previous"], bench.batch(ids[2])["next"]) == (ids[1], ids[3])

"""Windows and alarms follow the order of arrival, whatever order the fits finish in."""

from shiftwatch_backend.batches import advance
from shiftwatch_backend.jobs import claims, sweeper
from tests.service.bench import open_bench
from tests.support.events import expo_csv


def window_of(batch):
    window = batch["result"]["window"]
    return window["batches"] if window else 1


def test_window_grows_slides_and_restarts_with_a_run(bench):
    bench.monitor(settings={"window": 3})
    batches = [bench.judge(run=run) for run in (1, 1, 1, 1, 2, 2)]
    assert [window_of(batch) for batch in batches] == [1, 2, 3, 3, 1, 2]
    assert all(batch["settled"] for batch in batches)
    assert len([path for path in bench.stored_files() if path.parent.name == "fits"]) == 2


def test_fit_lost_in_a_power_cut_only_shortens_the_window(bench):
    bench.monitor(settings={"window": 4})
    for _ in range(3):
        bench.judge()
    gone, emptied, _ = sorted(path for path in bench.stored_files() if path.parent.name == "fits")
    gone.unlink()
    emptied.write_bytes(b"")
    del bench.context
    assert window_of(bench.judge()) == 2


def test_late_and_tiny_batches_join_no_window(bench):
    bench.monitor(settings={"window": 4})
    hours = (10, 11, 8, 9, 12)
    batches = [bench.judge(taken_at=f"2024-01-01T{hour:02}:00Z") for hour in hours]
    assert [window_of(batch) for batch in batches] == [1, 2, 1, 1, 3]
    for events in (b"", b"x\n", b"x\n1\n"):
        tiny = bench.judge(events)
        assert (tiny["status"], tiny["result"]["z"], tiny["result"]["window"]) == (
            "done",
            None,
            None,
        )
        assert tiny["result"]["reason"]
    assert bench.get("monitors/m")["state"] != "good"
    assert window_of(bench.judge()) == 4


def test_fits_that_finish_in_reverse_give_the_same_windows(each_bench, monkeypatch):
    bench = each_bench
    for name in ("forward", "reverse"):
        bench.monitor(name, settings={"window": 2})
        for seed in (100, 101):
            bench.judge(expo_csv(250, seed), name, run=1)
    monkeypatch.setattr(advance, "_STRIDE", 3)
    events = [bench.fresh() for _ in range(8)]
    forward = [bench.judge(e, "forward", run=2)["result"] for e in events]
    ids = [bench.upload(e, "reverse", run=2) for e in events]
    held = [bench.claim() for _ in ids]
    for claim in held[:0:-1]:
        bench.finish(claim)
    tile = bench.get("monitors/reverse")
    assert (tile["backlog"], tile["latest"]["id"]) == (8, ids[-1])
    assert not bench.batch(ids[-1])["settled"]
    bench.finish(held[0])
    bench.drain()
    assert [bench.batch(batch_id)["result"] for batch_id in ids] == forward


def test_window_that_awaits_its_toys_does_not_hide_the_batchs_own_verdict(bench):
    bench.monitor()
    bench.judge()
    second = bench.upload()
    bench.drain(["live"])
    waiting = bench.batch(second)
    assert waiting["result"]["z"] is not None
    assert (waiting["status"], waiting["settled"]) == ("done", False)
    bench.drain()
    assert window_of(bench.batch(second)) == 2


def test_alarm_does_not_wait_long_for_a_windows_toys(bench):
    bench.monitor(policy={"alarm_z": 4})
    bench.judge()
    faulty = bench.upload(bench.fresh(scale=2.0))
    bench.drain(["live"])
    bench.service.config.window_wait_seconds = 0
    sweeper.recheck_windows(bench.service)
    bench.drain(["live"])
    assert "still being simulated" in bench.batch(faulty)["result"]["notes"][-1]
    assert [alarm["batch_id"] for alarm in bench.get("alarms")["items"]] == [faulty]
    bench.drain()
    assert window_of(bench.judge()) == 3


def test_under_a_backlog_the_newest_batch_goes_first_then_the_oldest(each_bench):
    bench = each_bench
    bench.monitor(settings={"window": 1})
    bench.judge()
    ids = [bench.upload() for _ in range(4)]
    sweeper.newest_first(bench.service)
    ids.append(bench.upload())
    sweeper.newest_first(bench.service)
    assert [bench.claim().task.file.id for _ in ids] == [ids[-1], *ids[:-1]]


def test_only_the_current_attempt_may_commit(each_bench):
    bench = each_bench
    bench.monitor(settings={"window": 1})
    bench.judge()
    batch_id = bench.upload()
    lost = bench.claim()
    outcome = bench.compute(lost)
    assert bench.batch(batch_id)["status"] == "running"
    sweeper.expire_claims(bench.service)
    assert bench.claim() is None
    sweeper.forget_predecessor(bench.service)
    sweeper.expire_claims(bench.service)
    assert bench.batch(batch_id)["status"] == "queued"
    current = bench.claim()
    assert not claims.renew(bench.service, lost, 0)
    claims.complete(bench.service, lost, outcome)
    assert bench.batch(batch_id)["status"] == "running"
    for _ in range(2):
        claims.complete(bench.service, current, outcome)
    assert bench.batch(batch_id)["result"] == outcome.result.model_dump(mode="json")
    assert len(bench.get("monitors/m")["spark"]) == 2


def test_batch_fails_alone_after_its_attempts_and_can_be_run_again(tmp_path):
    with open_bench(tmp_path, max_attempts=2) as bench:
        bench.monitor()
        good = bench.judge()["id"]
        doomed, following = bench.upload(), bench.upload()
        claims.hand_back(bench.service, bench.claim())
        for _ in range(2):
            claims.fail(bench.service, bench.claim(), "It crashed.")
        bench.drain()
        failed = bench.batch(doomed)
        assert (failed["status"], failed["error"]) == (
            "failed",
            "It crashed. It was tried 2 times.",
        )
        assert window_of(bench.batch(following)) == 2
        assert bench.api.post(f"/api/batches/{good}/retry").status_code == 409
        assert bench.post(f"batches/{doomed}/retry")["status"] == "queued"
        bench.drain()
        again = bench.batch(doomed)
        assert (again["status"], again["error"], window_of(again)) == ("done", None, 1)


def test_failed_preparation_fails_the_batches_and_a_retry_mends_both(bench):
    bench.monitor()
    batch_id = bench.upload()
    claims.fail(bench.service, bench.claim("calibration"), "No memory.", final=True)
    bench.drain()
    assert "No memory." in bench.batch(batch_id)["error"]
    tile = bench.get("monitors/m")
    assert tile["state"] == "not_judged"
    assert "No memory." in tile["reason"]
    bench.post(f"batches/{batch_id}/retry")
    bench.drain()
    assert bench.batch(batch_id)["result"]["z"] is not None


def test_window_whose_toys_fail_does_not_stop_the_cursor(bench):
    bench.monitor(settings={"window": 2})
    bench.judge()
    second = bench.upload()
    bench.drain(["live"])
    while claim := bench.claim("calibration"):
        claims.fail(bench.service, claim, "No memory.", final=True)
    bench.drain()
    batch = bench.batch(second)
    assert batch["settled"]
    assert "No memory." in batch["result"]["notes"][-1]


def test_batch_too_large_for_toys_leaves_the_live_lane(bench):
    bench.monitor(reference=expo_csv(600, seed=0))
    bench.drain()
    batch_id = bench.upload(bench.fresh(600))
    assert bench.claim("live") is None
    bench.drain()
    assert bench.batch(batch_id)["result"]["z"] is not None


def test_once_batches_carry_an_exposure_one_without_is_tested_on_shape_only(bench):
    bench.monitor(settings={"expected_events": 250, "window": 1})
    assert bench.judge()["result"]["rate"]["expected"] == 250
    halved = bench.judge(exposure=2)["result"]
    assert halved["rate"]["expected"] == 500
    assert halved["z"] > 5
    without = bench.judge()["result"]
    assert without["rate"] is None
    assert any("exposure" in note for note in without["notes"])


def test_calibration_refines_in_the_background_however_its_chunks_are_split(bench, monkeypatch):
    monkeypatch.setattr("shiftwatch_stats.plan._LARGEST_CHUNK", 1000)
    settings = {"toys": 3500, "window": 1, "expected_events": 250}
    events, results = bench.fresh(), []
    for name, order in (("ordered", list), ("reversed", reversed)):
        assert bench.monitor(name, settings=settings)["state"] == "calibrating"
        for _ in ("model", "first stage"):
            bench.finish(bench.claim("calibration"))
        early = bench.upload(events, name, run=1)
        bench.drain(["live"])
        assert bench.batch(early)["result"]["stage"] == 0
        assert not bench.get(f"monitors/{name}")["calibration"]["finished"]
        chunks = list(iter(lambda: bench.claim("calibration"), None))
        assert len(chunks) > 1
        for claim in order(chunks):
            bench.finish(claim)
        assert bench.get(f"monitors/{name}")["calibration"]["finished"]
        results.append(bench.judge(events, name, run=2)["result"])
    assert results[0] == results[1]
    assert (results[0]["stage"], results[0]["toys"]) == (1, 3500)

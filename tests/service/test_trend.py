from datetime import timedelta

import numpy as np
from sqlalchemy import event, select

from shiftwatch_backend.batches.peaks import mark_peaks
from shiftwatch_backend.batches.tables import Batch
from tests.service.history import START, write_history


def test_thinning_keeps_every_spike_of_any_span(each_bench):
    bench = each_bench
    bench.monitor()
    z = np.random.default_rng(0).normal(size=9001)
    spikes = [0, 1203, 2999, 3000, 4444, 5999, 7321, 8990]
    z[spikes] = 9
    write_history(bench.service, "m", z)

    def at(second):
        return (START + timedelta(seconds=second)).isoformat()

    for span, first, last in [
        ({}, 0, 9000),
        ({"last": 2000}, 7001, 9000),
        ({"run": 1}, 3000, 5999),
        ({"since": at(1203), "until": at(2999)}, 1203, 2999),
        ({"since": at(1204), "until": at(2998)}, 1204, 2998),
        ({"since": at(4440), "until": at(4450)}, 4440, 4450),
        ({"run": 1, "since": at(4000)}, 4000, 5999),
    ]:
        trend = bench.get("monitors/m/trend", points=40, **span)
        shown = [item["sequence"] for item in trend["items"]]
        assert min(30, last - first + 1) <= len(shown) <= 40, span
        assert shown == sorted(shown)
        assert (shown[0] >= first, shown[-1]) == (True, last)
        assert [item["z"] for item in trend["items"]] == z[shown].tolist()
        high = [i for i in shown if z[i] == 9]
        wanted = [i for i in spikes if first <= i <= last]
        assert all(any(abs(i - j) < trend["step"] for j in high) for i in wanted), span
    assert bench.get("monitors/m/trend", run=99) == {"items": [], "next": None, "step": 1}
    assert bench.api.delete("/api/monitors/m").status_code == 204
    assert bench.api.get("/api/batches/9001").status_code == 404


def test_cursor_marks_the_largest_z_of_each_block(each_bench):
    bench = each_bench
    bench.monitor()
    z = np.random.default_rng(1).normal(size=150)
    write_history(bench.service, "m", z, marked=False)
    with bench.service.writing() as session:
        for position in range(1, 151):
            mark_peaks(session, 1, position)
        peaks = np.array(session.scalars(select(Batch.peak).order_by(Batch.position)).all())
    for level in (1, 2, 3):
        size = 4**level
        highest = [i + z[i : i + size].argmax() for i in range(0, 151 - size, size)]
        assert np.flatnonzero(peaks >= level).tolist() == highest


def test_overview_takes_no_more_queries_for_more_monitors(bench):
    def queries():
        seen = []

        def count(*arguments):
            seen.append(arguments)

        event.listen(bench.service.database.engine, "before_cursor_execute", count)
        tiles = bench.get("monitors")["items"]
        event.remove(bench.service.database.engine, "before_cursor_execute", count)
        assert all(tile["latest"]["z"] == tile["spark"][-1] == 2 for tile in tiles)
        return len(seen)

    counts = []
    for name in "abc":
        bench.monitor(name)
        write_history(bench.service, name, [1.0, 2.0])
        counts.append(queries())
    assert counts[1] == counts[2]


def test_reading_and_uploading_do_no_more_work_in_a_longer_history(bench):
    for name, batches in (("short", 4000), ("long", 32_000)):
        bench.monitor(name)
        write_history(bench.service, name, np.random.default_rng(0).normal(size=batches))
    engine, steps = bench.service.database.engine, []
    engine.dispose()
    event.listen(
        engine, "connect", lambda c, _: c.set_progress_handler(lambda: steps.append(1), 50)
    )

    def work(method, path):
        """In steps of SQLite's virtual machine, which no load on the computer changes."""
        steps.clear()
        assert bench.api.request(method, f"/api/monitors/{path}").is_success
        return len(steps)

    work("GET", "short")
    for method, path in [
        ("GET", ""),
        ("GET", "/batches"),
        ("GET", "/batches?run=0"),
        ("GET", "/batches?after=500"),
        ("GET", "/batches?status=failed"),
        ("GET", "/trend?points=50"),
        ("GET", "/trend?points=50&run=0"),
        ("GET", "/trend?points=50&since=2024-01-01"),
        ("POST", "/batches?run=99&sequence=1"),
    ]:
        assert work(method, f"long{path}") < 2.5 * work(method, f"short{path}") + 10, path
    steps.clear()
    bench.get("monitors")
    assert len(steps) < 100

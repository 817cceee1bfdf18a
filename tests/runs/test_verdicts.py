import math

import numpy as np
import pytest
from scipy import stats

from shiftwatch_backend.runs.verdict import merged_log_p


@pytest.mark.parametrize("shared", [0, 0.3, 0.9, 1])
def test_good_runs_keep_their_p_value_however_their_batches_are_correlated(shared):
    rng = np.random.default_rng(0)
    z = shared**0.5 * rng.normal(size=(5000, 1)) + (1 - shared) ** 0.5 * rng.normal(
        size=(5000, 100)
    )
    merged = np.exp([merged_log_p(100, run.sum(), run.min()) for run in stats.norm.logsf(z)])
    assert (merged <= 0.01).mean() <= 0.01
    assert (merged <= 0.1).mean() <= 0.1


def test_a_small_lasting_shift_is_found_where_no_batch_stands_out():
    assert math.exp(merged_log_p(500, 500 * math.log(1e-3), math.log(1e-3))) < 0.01


def test_each_run_and_monitor_gets_a_verdict_from_all_its_batches(either_room):
    room = either_room
    room.add("muons")
    room.add("pixels")
    room.feed("muons", 0, 1, 2, -1, run=1, window=0.5)
    bad = room.feed("muons", 0, 7, run=2)
    room.feed("muons", 0, 0, 0, run=2)
    room.feed("pixels", 0, run=2)
    room.feed("muons", None, None, 0, run=3)
    page = room.get("/runs", limit=2)
    assert [(run["run"], run["verdict"]) for run in page["items"]] == [
        (3, "not_judged"),
        (2, "alarm"),
    ]
    muons, pixels = page["items"][1]["monitors"]
    assert (muons["batches"], muons["events"], muons["worst_batch_id"]) == (5, 5000, bad)
    assert muons["p_value"] == pytest.approx(2 * 5 * stats.norm.sf(7), rel=1e-6, abs=0)
    assert pixels["verdict"] == "good"
    rest = room.get("/runs", after=page["next"])
    assert [(run["run"], run["verdict"]) for run in rest["items"]] == [(1, "good")]
    assert [run["run"] for run in room.get("/runs", monitor="pixels")["items"]] == [2]


def test_a_batch_that_is_run_again_counts_once(room):
    room.add("muons")
    room.feed("muons", None, run=1)
    room.feed("muons", 0, run=1, again=True)
    (verdict,) = room.get("/runs/1")["monitors"]
    assert (verdict["verdict"], verdict["batches"], verdict["unjudged"]) == ("good", 1, 0)

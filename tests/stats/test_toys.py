"""Which rows toys are made of, and how their stages are stored."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftwatch_stats import packing
from shiftwatch_stats.deal import Dealer
from shiftwatch_stats.engine import Calibration, Fit, Model, judge, prepare, simulate
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.events import Events
from shiftwatch_stats.null import Null
from shiftwatch_stats.plan import Rung, Uncalibrated
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    reference = {"x": rng.normal(size=5000), "kind": rng.choice(["a", "b"], 5000)}
    settings = Settings(toys=200, window=8, scaling="rank", tolerances={"x": {"shift": 0.01}})
    return prepare(Sample.of(reference), settings)


def windows_of(deal):
    rows = deal.rows[deal.hands].reshape(deal.windows, -1)
    return [window[window >= 0] for window in rows]


@given(st.integers(50, 250), st.integers(1, 4), st.booleans(), st.integers(1, 5), st.booleans())
def test_a_window_holds_whole_events_once_and_none_set_aside(size, batches, rate, rows, weighted):
    rng = np.random.default_rng(size)
    weights = np.repeat(rng.uniform(0.5, 1, 6000 // rows), rows) if weighted else None
    events = Events(Sample.of(np.zeros(6000)), weights, np.arange(6000) // rows)
    deal = Dealer(events, 600, Rung(size=size, batches=batches, rate=rate)).deal(rng, 30)
    for window in windows_of(deal):
        assert len(set(window)) == len(window)
        assert window.min(initial=600) >= 600
        assert set(np.bincount(window // rows)) <= {0, rows}
    assert np.mean([len(w) for w in windows_of(deal)]) == pytest.approx(size * batches, rel=0.25)


def test_toys_follow_the_references_weights():
    weights = np.tile([1, 0.25], 5000)
    dealer = Dealer(Events(Sample.of(np.zeros(10_000)), weights), 0, Rung(size=500))
    rng = np.random.default_rng(1)
    rows = np.concatenate([dealer.deal(rng, 100).rows.ravel() for _ in range(5)])
    assert np.mean(rows % 2 == 0) == pytest.approx(0.8, abs=0.015)


def test_a_stored_model_gives_the_same_toys_and_result(model):
    copy, rung = Model.from_bytes(model.to_bytes()), Rung(size=250)
    [[chunk]] = model.plan.stages(rung)
    assert simulate(copy, chunk) == simulate(model, chunk)
    calibration = Calibration()
    calibration.add(rung, 0, [simulate(model, chunk)])
    batch = model.family.events.sample.take(slice(250))
    judged = judge(model, calibration, batch)
    assert judge(copy, calibration, batch).result == judged.result
    assert Fit.from_bytes(judged.fit.to_bytes()).t.tolist() == judged.fit.t.tolist()


def test_a_model_of_a_later_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(packing, "FORMAT", packing.FORMAT + 1)
        stored = model.to_bytes()
    with pytest.raises(InputError, match="Upgrade Shiftwatch"):
        Model.from_bytes(stored)


def test_a_size_between_rungs_asks_for_both(model):
    with pytest.raises(Uncalibrated) as asked:
        judge(model, Calibration(), model.family.events.sample.take(slice(700)))
    assert [rung.size for rung in asked.value.rungs] == [500, 1000]


@given(st.integers(50, 1000), st.floats(1, 8))
def test_no_rung_leaves_out_more_than_a_fifth_of_the_reference(model, size, batches):
    rungs = model.plan.rungs_around(size, batches, rate=False)
    assert sum(rungs.values()) == pytest.approx(1)
    assert all(rung.size * rung.batches <= 1000 for rung in rungs)


def test_p_counts_the_toys_that_are_at_least_as_large():
    null = Null.of(np.repeat([1.0, 2.0, 3.0], [800, 149, 50])[:, None], 0, "min")
    p = np.exp(-null.member_levels(np.array([[1.0], [2.0], [3.0]]))[:, 0])
    assert p == pytest.approx([1, 0.2, 0.051], rel=0.03)


@pytest.mark.parametrize("combine", ["min", "product", "mean"])
def test_the_combination_of_correlated_members_is_calibrated(combine):
    z = np.random.default_rng(2).normal(size=(110_000, 30))
    t = np.cumsum(z**2, 1)[:, [9, 14, 19, 24, 29]]
    null = Null.of(t[:10_000], 5, combine)
    p = np.exp(-null.level(null.member_levels(t[10_000:])))
    assert np.mean(p < 0.01) == pytest.approx(0.01, abs=0.003)
    assert np.mean(p < 1e-4) <= 3e-4


def test_a_scans_tail_allows_for_rows_that_come_in_events():
    rng = np.random.default_rng(3)
    # The fullest of 300 cells, each with a few events of about six rows, as a G statistic.
    events = rng.poisson(2, (60_400, 300))
    rows = (events + rng.poisson(5 * events)).max(1, keepdims=True)
    t = 2 * (rows * np.log(rows / 12) - rows + 12)
    null = Null.of(t[:400], 0, "min", clumping=41 / 6)
    assert np.mean(null.member_levels(t[400:]) > np.log(1e4)) <= 1e-4

"""Runs that differ, tolerances, masks, and the reference's check against itself."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.validate import runs
from benchmarks.validate.false_alarms import hits
from shiftwatch_backend.alarms.policy import Policy, thresholds
from shiftwatch_stats.comparison import Comparison
from shiftwatch_stats.engine import check_reference
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings

QUICK = {"toys": 300, "centres": 60}
ALARM_Z = thresholds(Policy(), runs.LUMINOSITY_BLOCK, windowed=True).alarm_z


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def failed(reference, batch_events=None, **settings):
    health = check_reference(Sample.of(reference), Settings(**settings), batch_events)
    return {remark.check: remark for remark in health.remarks if not remark.passed}


@pytest.mark.parametrize("mode", ["plain test", "20 reference runs", "declared tolerance"])
def test_a_moving_gain_is_harmless_and_faults_are_still_seen(rng, mode):
    monitor = runs.monitor_for(mode, rng, run_events=3000, **QUICK)
    good = [monitor.judge(runs.detector(rng, 2000, rng.normal(1, 0.01))) for _ in range(40)]
    fired = np.mean([each.result.p_value <= 0.01 for each in good])
    assert fired > 0.5 if mode == "plain test" else fired <= 0.1
    assert monitor.judge(runs.detector(rng, 2000, 1.08)).result.z > 3
    dead = monitor.judge(runs.detector(rng, 2000, dead=0.015)).result
    assert dead.z > 3
    assert dead.findings[0].features == ["position"]


@pytest.mark.parametrize("digitised", [False, True])
def test_a_good_run_further_out_than_any_reference_run_raises_no_alarm(rng, digitised, monkeypatch):
    if digitised:
        exact = runs.detector
        monkeypatch.setattr(
            runs, "detector", lambda *given: {"adc": exact(*given)["energy"].round()}
        )
    monitor = runs.monitor_for("20 reference runs", rng, run_events=4000, window=4, **QUICK)
    for gain in (0.97, 1.03):
        judged = [monitor.judge(runs.detector(rng, 2000, gain)) for _ in range(4)]
        assert monitor.window([each.fit for each in judged]).z < ALARM_Z


@pytest.mark.parametrize("uneven", [True, False])
def test_runs_that_differ_in_occupancy_do_not_blur_a_channel_map(rng, uneven):
    usual = rng.uniform(0.2, 1, 96) if uneven else 1.0 * (np.arange(96) != 47)

    def channels(n, slope):
        chances = usual * (1 + slope * np.linspace(-1, 1, 96))
        return rng.choice(96, n, p=chances / chances.sum())

    reference = np.concatenate([channels(4000, rng.normal(0, 0.15)) for _ in range(10)])
    compared = Comparison({"channel": reference, "run": np.arange(40_000) // 4000}, QUICK)
    batch = channels(4000, 0)
    dead = 40 + usual[40:56].argmax()
    result = compared.judge({"channel": batch[batch != dead]}).result
    assert result.z > ALARM_Z
    assert result.findings[0].ranges[0].low == dead


def test_the_fitted_nuisances_follow_the_detector(rng):
    tolerances = {"energy": {"scale": 0.01}, "rate": 0.05}
    settings = QUICK | {"tolerances": tolerances, "expected_events": 2000}
    result = Comparison(runs.detector(rng, 30_000), settings).judge(runs.detector(rng, 2200, 1.012))
    fitted = {nuisance.name: nuisance.value for nuisance in result.result.nuisances}
    assert fitted == pytest.approx({"energy scale": 0.012, "rate": 0.085}, rel=0.35)
    assert result.result.z < 3


def test_a_varied_reference_is_a_harmless_direction(rng):
    def draw(n, correlation):
        return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)

    reference, batch = draw(20_000, 0), draw(2000, 0.2)
    assert Comparison(reference, QUICK).judge(batch).result.z > 4
    varied = Comparison(reference, QUICK, variations={"crosstalk": draw(30_000, 0.2)})
    result = varied.judge(batch).result
    assert result.z < 3
    assert result.nuisances[0].name == "crosstalk"
    assert varied.judge(draw(2000, 0) + np.array([0.5, 0])).result.z > 4


def test_a_varied_reference_that_changes_only_a_correlation_is_fitted(rng):
    def draw(n, correlation):
        return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)

    varied = Comparison(draw(40_000, 0), QUICK, variations={"crosstalk": draw(50_000, 0.2)})
    assert varied.judge(draw(4000, 0.3)).result.nuisances[0].pull == pytest.approx(1.5, abs=0.5)


def test_a_mask_hides_its_channel_and_nothing_else(rng):
    reference, batch = ({"channel": rng.integers(0, 20, n)} for n in (10_000, 1000))
    batch["channel"][:200] = 7
    settings = QUICK | {"masks": [{"feature": "channel", "values": [7]}]}
    masked = Comparison(reference, settings)
    assert masked.judge(batch).result.z < 3
    batch["channel"][200:300] = 3
    assert masked.judge(batch).result.findings[0].text.startswith("channel = 3")
    settings["masks"][0]["expires"] = "2001-01-01T00:00Z"
    assert "channel = 7" in Comparison(reference, settings).judge(batch).result.findings[0].text


def test_a_run_that_stands_apart_widens_the_null_only_if_confirmed(rng):
    run = np.repeat(np.arange(10), 1000)
    reference, batch = (
        {"run": run, "x": rng.normal(1.0 * (run == 4))},
        {"x": rng.normal(0.4, 1, 500)},
    )
    assert failed(reference)["runs"].runs == ["4"]
    cautious = Comparison(reference, QUICK)
    assert cautious.plan.n_reference == 9000
    assert cautious.judge(batch).result.z > 5
    assert Comparison(reference, QUICK | {"confirmed_runs": [4]}).judge(batch).result.z < 3


def test_the_health_check_names_each_flaw(rng):
    good = rng.normal(size=(5000, 2))
    assert failed(good, 100) == {}
    assert "bring 40,000" in failed(good, 1000)["size"].text
    assert failed(good + np.outer(np.linspace(0, 0.5, 5000), [0, 1]))["drift"].features == ["x1"]
    assert "500 of 5,500" in failed(np.concatenate([good, good[:500]]))["duplicates"].text
    assert failed(hits(rng, 5000)) == {}
    assert "time" in failed(hits(rng, 5000), event_column="")["independence"].features


def test_good_cms_runs_raise_no_alarm_and_the_beam_spot_is_reported(real_data):
    events = pd.read_csv(real_data / "cms" / "Zmumu_Run2011A.csv")
    held_out = np.sort(events.Run.unique())[1::3]
    reference = events[~events.Run.isin(held_out)]
    assert any({"dxy1", "dxy2"} <= set(remark.features) for remark in failed(reference).values())
    compared = Comparison(reference, {"toys": 300})
    for run in held_out:
        result = compared.judge(events[events.Run == run]).result
        assert result.z is None or result.z < ALARM_Z


def test_early_cms_runs_differ_in_isolation(real_data):
    events = pd.read_csv(real_data / "cms" / "Zee_Run2011A.csv")
    compared = Comparison(events[events.Run >= 171484], {"toys": 200})
    result = compared.judge(events[events.Run <= 163817]).result
    assert result.z > ALARM_Z
    assert all(feature.startswith("iso") for feature in result.findings[0].features)


AWKWARD = {
    "huge": lambda x, run: 1e300 * np.tanh(x),
    "tiny": lambda x, run: 1e-300 * x,
    "missing in most runs": lambda x, run: np.where(run < 4, np.nan, x),
    "infinite": lambda x, run: np.where(x > 1, np.inf, x),
    "a time stamp": lambda x, run: (1.7e18 + 1e12 * (run + x / 9)).astype(np.int64),
    "one value a run": lambda x, run: 3600 + 5 * run,
    "mostly zero": lambda x, run: np.where(x > 1.5, x, 0),
    "text": lambda x, run: np.where(x > 0.5, "high", "low"),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_any_feature_may_differ_between_runs(rng, kind):
    run = np.repeat(np.arange(6), 600)
    values = AWKWARD[kind](rng.normal(0.15 * run), run)
    settings = {"toys": 100, "centres": 10, "features": ["x"], "confirmed_runs": list(range(6))}
    result = Comparison({"x": values, "run": run}, settings).judge({"x": values[::18]}).result
    assert -5 < result.z < 3

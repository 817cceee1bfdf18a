import numpy as np
import pytest
from scipy import stats

import shiftwatch
from shiftwatch import InputError, independence


def test_real_muon_momentum_depends_on_the_mass_and_a_shuffled_angle_does_not(real_data):
    events = shiftwatch.read_events(real_data / "cms/Zmumu_Run2011A_masses.csv").sample
    assert independence(events, "pt1", "M").z > 10
    phi, mass = (events.columns[name].numbers() for name in ("phi1", "M"))
    rng = np.random.default_rng(0)
    p_values = [
        independence(
            {"phi1": rng.permutation(phi), "M": mass}, "phi1", "M", permutations=99
        ).p_value
        for _ in range(100)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


def test_one_hot_bunch_crossing_is_named():
    rng = np.random.default_rng(1)
    bunch = rng.integers(1, 9, 20_000)
    energy = rng.exponential(np.where(bunch == 5, 1.5, 1))
    result = independence({"energy": energy, "bunch": bunch}, "energy", "bunch")
    assert result.z > 5
    assert result.finding.startswith("bunch 5, energy from")


def test_text_and_missing_values_are_bins_of_their_own():
    rng = np.random.default_rng(2)
    chamber = rng.choice(["A", "B", "C"], 3000)
    time = np.where((chamber == "B") & (rng.random(3000) < 0.2), np.nan, rng.random(3000))
    result = independence({"time": time, "chamber": chamber}, "time", "chamber")
    assert result.finding.startswith("chamber B, time (missing)")


def test_rare_categories_switch_to_the_permutation_null():
    flag = np.arange(1000) < 3
    result = independence({"x": np.random.default_rng(3).random(1000), "flag": flag}, "x", "flag")
    assert result.p_value == result.permutation_p_value


def test_repeated_rows_of_an_event_fake_no_dependence():
    x, y = np.random.default_rng(4).random((2, 2000)).repeat(10, 1)
    events = {"x": x, "y": y, "Event": np.arange(2000).repeat(10)}
    assert independence(events, "x", "y").z < 3
    assert independence(events, "x", "y", event_column="").z > 5


@pytest.mark.parametrize(
    ("n_events", "columns", "cause"),
    [
        (100, ("x", "y"), "needs at least 200"),
        (500, ("x", "x"), "named twice"),
        (500, ("x", "one"), "'one' has the same value"),
        (500, ("x", "z"), "no column 'z'"),
    ],
)
def test_untestable_columns_are_refused_with_the_cause(n_events, columns, cause):
    x, y = np.random.default_rng(5).random((2, n_events))
    with pytest.raises(InputError, match=cause):
        independence({"x": x, "y": y, "one": np.ones(n_events)}, *columns)

import numpy as np
import pytest
from scipy import stats

from shiftwatch.demo.detector import CELL_WIDTH, CHAMBERS

CHAMBER = CHAMBERS[0]
LONGEST_DRIFT = CELL_WIDTH / 2 / CHAMBER.drift_velocity


def record(*faults):
    return CHAMBER.record(20_000, np.random.default_rng(len(faults)), faults)


def mean_timer(events):
    """For a straight track through one column of cells, this is the longest drift time."""
    return (events["drift_time_1"] + events["drift_time_3"]) / 2 + events["drift_time_2"]


def share_on_the_mean_timer_peak(events):
    return np.mean(abs(mean_timer(events)[abs(events["angle"]) < 3] - LONGEST_DRIFT) < 25)


def test_steep_tracks_obey_the_mean_timer_relation():
    assert share_on_the_mean_timer_peak(record()) > 0.7


def test_layers_out_of_step_break_the_relation_and_no_histogram():
    good, faulty = record(), record("out-of-step")
    assert share_on_the_mean_timer_peak(faulty) < 0.4
    for name in good:
        assert stats.ks_2samp(good[name], faulty[name], nan_policy="omit").pvalue > 0.001


@pytest.mark.parametrize(
    ("fault", "measure", "rise"),
    [
        ("cathode", lambda events: np.nanquantile(events["drift_time_1"], 0.98), 20),
        ("threshold", lambda events: np.isnan(events["drift_time_1"]).mean(), 0.02),
        ("hot-channel", lambda events: events["hits"].mean(), 0.3),
        ("dead-layer", lambda events: np.isnan(events["drift_time_2"]).mean(), 0.95),
    ],
)
def test_fault_shows_where_physics_says(fault, measure, rise):
    assert measure(record(fault)) > measure(record()) + rise

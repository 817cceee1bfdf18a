"""Small, seeded versions of the studies in benchmarks/validate."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.validate import false_alarms, peaks
from benchmarks.validate.dimuons import dimuons
from benchmarks.validate.tools import Monitor
from benchmarks.workloads import exponential
from shiftwatch_stats.comparison import compare
from shiftwatch_stats.settings import Settings


@pytest.mark.parametrize("draw", [exponential, dimuons], ids=["one feature", "six features"])
def test_p_values_of_2000_fresh_batches_are_uniform(draw):
    rng, p = np.random.default_rng(0), []
    for _ in range(4):
        monitor = Monitor(draw(rng, 10_000), Settings(centres=60), stages=1)
        p += [monitor.judge(draw(rng, 125)).result.p_value for _ in range(500)]
    # The 4,000 toys are a sample too, and each reference has its own small offset.
    assert stats.kstest(p, "uniform").statistic < 0.06
    assert 0.003 <= np.mean(np.array(p) <= 0.01) <= 0.02


@pytest.mark.parametrize("name", ["discrete and text", "weighted reference", "six rows an event"])
def test_batches_and_windows_keep_their_rate(name):
    own, windows = false_alarms.p_values(name, 200, reference=0, window=2)
    assert 0.03 <= np.mean(own <= 0.1) <= 0.18
    assert 0.01 <= np.mean(windows <= 0.1) <= 0.22


def test_the_null_of_t_is_the_published_one():
    t = np.concatenate([peaks.null_t(100, reference) for reference in range(3)])
    assert t.mean(0) == pytest.approx(peaks.PUBLISHED_MEANS, rel=0.12)
    assert t.std(0) == pytest.approx(peaks.PUBLISHED_DEVIATIONS, rel=0.2)


def test_the_scan_adds_power_against_small_peaks():
    kernels, scanned = np.mean(peaks.peak_power(40, reference=0, stages=1)[:5], 0)
    assert scanned > kernels > 0.1


def test_permutation_p_values_are_uniform():
    rng = np.random.default_rng(1)
    pairs = [(rng.normal(size=300), rng.normal(size=250)) for _ in range(40)]
    p = [compare(*pair, toys=100, widths=[1], scan=False).p_value for pair in pairs]
    assert stats.kstest(p, "uniform").pvalue > 0.001

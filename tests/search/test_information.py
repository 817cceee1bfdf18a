"""The statistic and its nulls, against SciPy and against counting."""

import math

import numpy as np
import pytest
from scipy import stats

from shiftwatch_stats.search import binning, methods
from shiftwatch_stats.search.information import gamma_log_p, judge_table, shared_dependence
from shiftwatch_stats.search.results import Axis


def judged(counts, simulated=None, permutations=99):
    rows, columns = (Axis(name="v", labels=list(map(str, range(n)))) for n in counts.shape)
    return judge_table(
        counts,
        rows,
        columns,
        simulated=simulated,
        null="asymptotic",
        permutations=permutations,
        rng=np.random.default_rng(0),
    )


@pytest.mark.parametrize("shape", [(2, 2), (4, 5), (20, 3)])
@pytest.mark.parametrize("dependence", [0, 0.2])
def test_statistic_and_p_value_are_the_g_tests(shape, dependence):
    rng = np.random.default_rng(1)
    counts = rng.poisson(rng.lognormal(5, dependence, shape))
    counts[0, 0] *= not dependence
    theirs = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood")
    ours = judged(counts)
    assert ours.g == pytest.approx(theirs.statistic, rel=1e-9)
    assert 2 * counts.sum() * ours.mutual_information == pytest.approx(theirs.statistic, rel=1e-9)
    assert ours.p_value == pytest.approx(theirs.pvalue, rel=1e-8, abs=0)
    assert ours.degrees_of_freedom == theirs.dof


def test_log_p_continues_where_p_underflows():
    # With four degrees of freedom the tail is (1 + g/2) exp(-g/2).
    for g in (100, 1300, 1500, 1e6):
        assert gamma_log_p(g, 4) == pytest.approx(math.log1p(g / 2) - g / 2, abs=1e-4)


@pytest.mark.parametrize("with_simulation", [False, True])
def test_permutation_null_agrees_with_the_asymptotic_one(with_simulation):
    counts, simulated = np.random.default_rng(2).poisson(300, (2, 4, 5))
    result = judged(counts, simulated if with_simulation else None, permutations=4999)
    assert result.permutation_p_value == pytest.approx(result.asymptotic_p_value, abs=0.03)


@pytest.mark.parametrize("size", [0.2, 1, 10])
def test_dependence_shared_with_a_simulation_of_other_spectra_gives_uniform_p(size):
    rng = np.random.default_rng(3)
    means = rng.lognormal(6, 0.4, (4, 5))
    mismodelled = size * means * rng.uniform(0.7, 1.4, (4, 1)) * rng.uniform(0.7, 1.4, 5)
    p_values = []
    for _ in range(500):
        both = rng.poisson([means, mismodelled])
        g = 2 * (both * np.log(both / shared_dependence(*both))).sum()
        p_values.append(math.exp(gamma_log_p(g, 12)))
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


def test_a_huge_independent_simulation_leaves_the_plain_g_test():
    counts = np.random.default_rng(4).poisson(200, (3, 4))
    assert judged(counts, np.full((3, 4), 10**7)).g == pytest.approx(judged(counts).g, rel=1e-3)


def test_ties_never_leave_a_bin_nearly_empty():
    values = np.concatenate([np.zeros(700), np.random.default_rng(5).random(300)])
    counts = np.bincount(np.searchsorted(binning.quantile_edges(values, 5), values, "right"))
    assert len(counts) > 1
    assert counts.min() >= 100


@pytest.mark.parametrize("region_share", [0.1, 0.5, 0.9])
def test_anomaly_cut_keeps_its_level_for_unequal_regions(region_share):
    rng = np.random.default_rng(6)
    in_region = np.arange(4000) < region_share * 4000
    p_values = [
        methods.anomaly_cut(methods.passing(rng.random(4000), in_region, 0.1), in_region).p_value
        for _ in range(400)
    ]
    assert 0.015 < np.mean(np.array(p_values) <= 0.05) < 0.085


def test_bump_hunt_is_standard_normal_without_a_bump_and_finds_one():
    rng = np.random.default_rng(7)
    spectrum = stats.truncexpon(2)

    def z(signal):
        y = np.append(spectrum.rvs(5000, random_state=rng), np.ones(signal))
        return methods.bump_hunt(y, (0.6, 1.4), (0, 2)).z

    null = [z(0) for _ in range(150)]
    assert abs(np.mean(null)) < 0.3
    assert 0.8 < np.std(null) < 1.2
    assert z(1000) > 4

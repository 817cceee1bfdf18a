"""Mutual information of a contingency table, and its two nulls (arXiv:2210.02226).

Tables have the shape (..., rows, columns), and no empty row or column.
"""

import math
from typing import Any

import numpy as np
import scipy  # Loads scipy.stats on first use, which spares the API a second at its start.
from numpy.typing import NDArray
from scipy import special

from shiftwatch_stats.search.results import Axis, Independence
from shiftwatch_stats.significance import p_of, z_of

Counts = NDArray[Any]
Floats = NDArray[np.float64]

_PERMUTATIONS_AT_ONCE = 2000


def independent(counts: Counts) -> Floats:
    """The counts expected of independent variables with the same margins."""
    rows, columns = counts.sum(-1, keepdims=True), counts.sum(-2, keepdims=True)
    return np.asarray(rows * (columns / rows.sum(-2, keepdims=True)))


def g_statistic(counts: Counts, expected: Floats) -> Floats:
    """G = 2 Σ n log(n / expected). Against `independent` it is 2 N Î."""
    return np.asarray(2 * special.rel_entr(counts, expected).sum((-2, -1)))


def gamma_log_p(g: float, degrees_of_freedom: int) -> float:
    """Î is Gamma(shape dof/2, scale 1/N) under the null, so G is χ². Finite for any G."""
    shape, x = degrees_of_freedom / 2, max(g, 0) / 2
    if (p := special.gammaincc(shape, x)) > 1e-300:
        return math.log(p)
    return (shape - 1) * math.log(x) - x - math.lgamma(shape) - math.log1p((1 - shape) / x)


def shared_dependence(counts: Counts, simulated: Counts) -> Floats:
    """The counts expected if data and simulation have the same odds ratios.

    Each keeps its own margins, so a difference between their margins alone is no signal.
    This is the log-linear model without a three-way term, by iterative proportional fitting.
    """
    both = np.stack([counts, simulated]).astype(float)
    return _with_margins_of(both, np.ones_like(both), axes=(-1, -2, 0))


def _with_margins_of(counts: Counts, fit: Floats, axes: tuple[int, ...]) -> Floats:
    """`fit`, rescaled until its sums along each of the axes are those of `counts`."""
    margins = {axis: counts.sum(axis, keepdims=True) for axis in axes}
    for _ in range(500):
        before = fit
        for axis, margin in margins.items():
            fit = fit * (margin / np.maximum(fit.sum(axis, keepdims=True), 1e-300))
        if np.abs(fit - before).max() < 1e-4:
            break
    return fit


def _tested(counts: Counts, simulated: Counts | None) -> tuple[Floats, Floats]:
    """G, and the counts that the null expects of the data."""
    if simulated is None:
        expected = independent(counts)
        return g_statistic(counts, expected), expected
    fit = shared_dependence(counts, simulated)
    return g_statistic(np.stack([counts, simulated]), fit).sum(0), fit[0]


def _permuted(counts: Counts, simulated: Counts | None, n: int, rng: np.random.Generator) -> Floats:
    """G after shuffling the columns' variable, or the label 'simulated' within each column."""
    if simulated is None:
        tables = scipy.stats.random_table(counts.sum(1), counts.sum(0)).rvs(n, random_state=rng)
        return _tested(tables, None)[0]
    both = counts + simulated
    drawn = [
        rng.multivariate_hypergeometric(pool, size, n)
        for pool, size in zip(both.T, counts.sum(0), strict=True)
    ]
    tables = np.stack(drawn, -1)
    return _tested(tables, both - tables)[0]


def _residuals(counts: Counts, expected: Floats, simulated: Counts | None) -> Floats:
    """Residuals, adjusted for the fitted margins and the simulation's finite size."""
    variance = expected
    if simulated is not None:
        variance = expected * (1 - expected / np.maximum(counts + simulated, 1))
    total = max(variance.sum(), 1e-12)
    free = (1 - variance.sum(0) / total) * (1 - variance.sum(1, keepdims=True) / total)
    return np.asarray((counts - expected) / np.sqrt(np.maximum(variance * free, 1e-3)))


def judge_table(
    counts: Counts,
    rows: Axis,
    columns: Axis,
    *,
    simulated: Counts | None = None,
    null: str,
    permutations: int,
    rng: np.random.Generator,
) -> Independence:
    """Test for dependence, or, given `simulated`, for dependence that the simulation lacks."""
    g, expected = _tested(counts, simulated)
    degrees_of_freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    larger = 0
    for done in range(0, permutations, _PERMUTATIONS_AT_ONCE):
        n = min(_PERMUTATIONS_AT_ONCE, permutations - done)
        larger += int((_permuted(counts, simulated, n, rng) >= g - 1e-9).sum())
    log_p = {
        "asymptotic": gamma_log_p(float(g), degrees_of_freedom),
        "permutation": math.log((1 + larger) / (1 + permutations)),
    }
    n_events = int(counts.sum())
    residuals = _residuals(counts, expected, simulated)
    if simulated is not None:
        # The null's fit is pulled towards the data, and would hide the size of an excess.
        expected = _with_margins_of(counts, simulated + 0.5, axes=(-1, -2))
    row, column = np.unravel_index(residuals.argmax(), residuals.shape)
    return Independence(
        n_events=n_events,
        p_value=p_of(log_p[null]),
        z=z_of(log_p[null]),
        mutual_information=float(g_statistic(counts, independent(counts))) / (2 * n_events),
        g=float(g),
        degrees_of_freedom=degrees_of_freedom,
        asymptotic_p_value=p_of(log_p["asymptotic"]),
        permutation_p_value=p_of(log_p["permutation"]),
        permutations=permutations,
        rows=rows,
        columns=columns,
        counts=counts.tolist(),
        expected=expected.tolist(),
        residuals=residuals.tolist(),
        finding=f"{columns.name} {columns.labels[column]}, {rows.name} {rows.labels[row]}: "
        f"{counts[row, column]:,} events seen, {expected[row, column]:,.0f} expected",
    )

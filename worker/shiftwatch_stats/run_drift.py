"""Runs further out than any in the reference, where a feature moves along its axis.

Beside a peak or an edge a count grows far faster than the move, so the runs' own scatter says too
little about a run three deviations out. The reference itself, moved that far, says it.
"""

from collections.abc import Callable

import numpy as np
import torch
from numpy.polynomial import Polynomial
from torch import Tensor

from shiftwatch_stats.cells import Cells
from shiftwatch_stats.events import Array, Events, finite_numbers
from shiftwatch_stats.family import Family
from shiftwatch_stats.nuisances import PULLS, moved_column
from shiftwatch_stats.runs import Runs
from shiftwatch_stats.sample import Sample

Step = Callable[[Array], Array]
"""How far a value moves for a pull of 1."""

_LEVELS = np.array([0.02, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.98])
_SMALLEST_RUN = 100
# A move that predicts this many times the runs' scatter is not how they differ there.
_MOST_PREDICTED = 4
# Moving the events is noisy in itself: up to this many times a count's variance.
_MOVE_NOISE = 40


def drift_variances(runs: Runs, family: Family, features: list[str], scatter: Tensor) -> Tensor:
    """For each region, the variance that covers the moves up to the largest of `PULLS`.

    `scatter` is the variance of the region's share between the runs, chance included.
    """
    events = family.events
    steps = {
        index: step
        for index, axis in enumerate(family.scan.grid.axes)
        if axis.feature in features
        and not (axis.discrete and _is_a_map(axis, events))
        and (step := _step(events, axis, runs))
    }
    if not steps:
        return torch.zeros_like(scatter)
    # A flank of the pooled runs is wider than one run's, and promises too much in one direction.
    near = torch.minimum(_variances(family, steps, -1), _variances(family, steps, 1))
    far = torch.stack([_variances(family, steps, pull) for pull in PULLS]).amax(0)
    size = events.effective_size / events.clumping
    noise = (_MOST_PREDICTED * len(runs.names) + _MOVE_NOISE) * (family.region_shares + 2 / size)
    fixed = near > _MOST_PREDICTED * scatter + noise / size
    return far * ~(fixed | _within_reach(family, steps, fixed))


def _variances(family: Family, steps: dict[int, Step], pull: float) -> Tensor:
    events, scan = family.events, family.scan
    rng = np.random.default_rng([family.settings.seed, 7])
    columns = dict(events.sample.columns)
    for index, step in steps.items():
        axis = scan.grid.axes[index]
        before = columns[axis.feature].numbers()
        columns[axis.feature] = moved_column(axis, before, before + pull * step(before), rng)
    change = scan.grid.count(Sample(columns), events.shares)[0] - family.cell_shares
    return scan.sums(family.tensor(change[:, None] / pull, torch.float32)).square()


def _within_reach(family: Family, steps: dict[int, Step], fixed: Tensor) -> Tensor:
    """The regions into which a move would carry what stays in place, like a crack."""
    scan = family.scan
    middles = scan.middles[fixed[:, 0].cpu().numpy() & (scan.width > 0)].round()
    marked, reached = np.isin(np.arange(len(family.cell_shares)), middles), family.cell_shares * 0
    for index, step in steps.items():
        edges = scan.grid.axes[index].edges
        places = edges[scan.grid.part(marked, index)[: len(edges)]]
        reach = (max(PULLS) + 1) * step(edges)
        before, after = np.searchsorted(places, [edges - reach, edges + reach])
        scan.grid.part(reached, index)[: len(edges)] = after > before
    return scan.sums(family.tensor(reached[:, None], torch.float32)) > 0


def _is_a_map(axis: Cells, events: Events) -> bool:
    """Whether a discrete feature's values name things, like channels, rather than measure one."""
    if not axis.whole or np.ptp(axis.atoms) > 4 * len(axis.atoms) or len(axis.atoms) < 8:
        return True
    values = finite_numbers(events.sample.columns[axis.feature]) - axis.atoms[0]
    counts = np.bincount(values[(values >= 0) & (values <= np.ptp(axis.atoms))].astype(int))
    # A spectrum's fourth difference is small; a dead or a hot channel's is not.
    stencil = np.array([1, -4, 6, -4, 1])
    rough, variance = (np.convolve(counts, k, "valid") for k in (stencil, stencil**2))
    return bool((np.abs(rough) > 5 * np.sqrt(variance) + variance / 70).any())


def _step(events: Events, axis: Cells, runs: Runs) -> Step | None:
    """From the deviation between the runs of each quantile, less what chance gives."""
    numbers = events.sample.columns[axis.feature].numbers()
    usable = np.isfinite(numbers) & (axis.discrete | ~np.isin(numbers, axis.atoms))
    if axis.whole:
        numbers = numbers + np.random.default_rng(0).uniform(-0.5, 0.5, len(numbers))
    sizes = np.bincount(runs.index[usable], minlength=len(runs.names))
    large = np.flatnonzero(sizes >= _SMALLEST_RUN)
    if len(large) < 2:
        return None

    def quantiles(rows: Array, levels: Array) -> Array:
        weights = events.shares[rows]
        return np.asarray(
            np.quantile(numbers[rows], levels, weights=weights, method="inverted_cdf")
        )

    found = np.array([quantiles(usable & (runs.index == run), _LEVELS) for run in large])
    shares = sizes[large] / sizes[large].sum()
    middle = shares @ found
    # Chance moves a quantile as far as one binomial error in its level does.
    inflation = runs.tables[axis.feature].inflation
    error = np.sqrt(_LEVELS * (1 - _LEVELS) * inflation / sizes[large].mean())
    low, high = quantiles(usable, (_LEVELS + np.outer([-1, 1], error)).clip(0, 1))
    chance = np.square((high - low) / 2) * (1 - 1 / len(large))
    variance = (shares @ np.square(found - middle) - chance) / (1 - shares @ shares)
    known = chance > 0
    if len(np.unique(middle[known])) < 3:
        return None
    # Under a shift and a scale the variance is a parabola. Quantiles in a valley count for little.
    weights = 1 / np.sqrt(chance * (chance + 2 * variance.clip(min=0)))[known]
    parabola = Polynomial.fit(middle[known], variance[known], 2, w=weights)
    return lambda values: np.sqrt(parabola(values.clip(middle[0], middle[-1])).clip(min=0))

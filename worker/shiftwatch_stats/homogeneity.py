"""Do groups of a reference's rows, such as its runs, agree with each other in each feature?"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from shiftwatch_stats.events import Array, Events
from shiftwatch_stats.grid import Grid

_CHOSEN_FROM = 8192
_COARSE_BINS = 8
_SHUFFLES = 4
_FEWEST_TO_SINGLE_OUT = 5


@dataclass(frozen=True)
class Table:
    """One feature's counts as (groups, bins), scaled so that chance alone gives Poisson noise.

    `inflation` is by how much weights and shared events raise the variance of the raw counts.
    """

    counts: Array
    inflation: float

    def log_p(self) -> float:
        """That the groups share one distribution: in shape, and in position and width alone."""
        residuals = _residuals(self.counts)
        groups, bins = residuals.shape
        if min(groups, bins) < 2:
            return 0.0
        share = self.counts.sum(0) / self.counts.sum()
        powers = np.linspace(-1, 1, bins)[:, None] ** np.arange(min(3, bins))
        smooth = residuals @ np.linalg.qr(powers * np.sqrt(share)[:, None])[0][:, 1:]
        tests = [log_chi2(float(np.square(residuals).sum()), (groups - 1) * (bins - 1))]
        tests += [log_chi2(float(np.square(part).sum()), groups - 1) for part in smooth.T]
        return min(0.0, min(tests) + float(np.log(len(tests))))

    def outlier(self, candidates: Array) -> tuple[int, float]:
        """The candidate group furthest from the others, and log p given how those scatter."""
        groups, bins = self.counts.shape
        if groups < _FEWEST_TO_SINGLE_OUT or bins < 2 or not candidates.any():
            return 0, 0.0
        sizes = self.counts.sum(1)
        alone = np.square(_residuals(self.counts)).sum(1) / (1 - sizes / sizes.sum())
        distance = (alone - bins + 1) / (sizes * (1 - sizes / sizes.sum()))
        clear = candidates & (special.chdtrc(bins - 1, alone) < 1e-4 / groups)
        if not clear.any():
            return 0, 0.0
        worst = int(np.where(clear, distance, -np.inf).argmax())
        others = np.delete(self.counts, worst, 0)
        freedom = (groups - 2) * (bins - 1)
        excess = max(np.square(_residuals(others)).sum() - freedom, 0) + np.sqrt(2 * freedom)
        pull = np.sqrt(distance[worst] * others.sum() / excess)
        return worst, float(np.log(max(2 * special.stdtr(groups - 2, -pull) * groups, 1e-300)))


def tables(events: Events, groups: Array, rng: np.random.Generator) -> dict[str, Table]:
    """Each feature's table, for groups numbered from 0 that hold whole events."""
    grid = Grid.choose(events.sample.take(rng.permutation(len(events))[:_CHOSEN_FROM]))
    weights = events.shares * len(events)
    plain = events.weights is None and events.event is None
    shuffles = [] if plain else [shuffled_groups(events, groups, rng) for _ in range(_SHUFFLES)]
    found = {}
    for axis, fine, count in zip(grid.axes, grid.bins, grid.n_bins, strict=True):
        coarse = fine * min(count, _COARSE_BINS) // count
        # Missing values are a bin of their own, whatever lies next to them.
        coarse[-1] = _COARSE_BINS
        bins = coarse[axis.of(events.sample.columns[axis.feature])]
        counts, *chance = (_count(labels, bins, weights) for labels in (groups, *shuffles))
        freedom = max(1, (counts.shape[0] - 1) * (counts.shape[1] - 1))
        noise = [np.square(_residuals(table)).sum() / freedom for table in chance]
        inflation = max(1.0, float(np.mean(noise or [1])))
        found[axis.feature] = Table(counts / inflation, inflation)
    return found


def shuffled_groups(events: Events, groups: Array, rng: np.random.Generator) -> Array:
    """The same groups, given to the events at random."""
    if events.event is None:
        return rng.permutation(groups)
    _, first, event = np.unique(events.event, return_index=True, return_inverse=True)
    return np.asarray(rng.permutation(groups[first])[event])


def log_chi2(value: float, freedom: int) -> float:
    return float(np.log(max(special.chdtrc(freedom, value), 1e-300)))


def _count(groups: Array, bins: Array, weights: Array) -> Array:
    width = _COARSE_BINS + 1
    cells = np.bincount(groups * width + bins, weights, (groups.max() + 1) * width)
    counts = cells.reshape(-1, width)
    return counts[:, counts.sum(0) > 0]


def _residuals(counts: Array) -> Array:
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    return np.asarray((counts - expected) / np.sqrt(np.maximum(expected, 1e-12)))

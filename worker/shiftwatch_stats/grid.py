"""All the histograms that the scan fills: one for each feature, and one for each pair."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shiftwatch_stats.cells import Cells
from shiftwatch_stats.events import Array
from shiftwatch_stats.sample import Sample

_MOST_CELLS, _FEWEST_CELLS, _ALL_CELLS = 2048, 64, 16_384
_PAIR_BINS = 32
_MOST_PAIRS = 45
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Grid:
    """The histograms lie end to end in one vector of counts, the features' first.

    `bins[i]` maps the cells of feature i to the coarser bins that its pairs use.
    """

    axes: list[Cells]
    bins: list[Array]
    pairs: list[list[int]]

    @classmethod
    def choose(cls, sample: Sample) -> Grid:
        budget = int(np.clip(_ALL_CELLS // len(sample.columns), _FEWEST_CELLS, _MOST_CELLS))
        axes = [
            Cells.choose(name, column, budget=budget) for name, column in sample.columns.items()
        ]
        cells = [axis.of(sample.columns[axis.feature]) for axis in axes]
        bins = [_quantile_bins(c, axis.size) for c, axis in zip(cells, axes, strict=True)]
        return cls(axes, bins, _pairs([b[c] for b, c in zip(bins, cells, strict=True)]))

    @cached_property
    def n_bins(self) -> list[int]:
        return [int(bins.max()) + 1 for bins in self.bins]

    @cached_property
    def starts(self) -> Array:
        """Where each histogram starts, and last the number of cells in all."""
        sizes = [axis.size for axis in self.axes]
        return np.cumsum([0, *sizes, *(self.n_bins[i] * self.n_bins[j] for i, j in self.pairs)])

    def members(self, histogram: int) -> list[int]:
        """The one or two features of a histogram."""
        return [histogram] if histogram < len(self.axes) else self.pairs[histogram - len(self.axes)]

    def part(self, counts: Array, histogram: int) -> Array:
        """One histogram out of counts (…, cells); a pair's comes with two axes."""
        part = counts[..., self.starts[histogram] : self.starts[histogram + 1]]
        if histogram < len(self.axes):
            return part
        return part.reshape(*part.shape[:-1], *(self.n_bins[i] for i in self.members(histogram)))

    def cells(self, sample: Sample) -> Array:
        """Each row's place in the vector of counts, as (histograms, rows)."""
        cells = [axis.of(sample.columns[axis.feature]) for axis in self.axes]
        bins = [b[c] for b, c in zip(self.bins, cells, strict=True)] if self.pairs else []
        cells += [bins[i] * self.n_bins[j] + bins[j] for i, j in self.pairs]
        return np.asarray(np.stack(cells) + self.starts[:-1, None])

    def count(
        self, sample: Sample, weights: Array | None = None, groups: Array | None = None
    ) -> Array:
        """The counts as (groups, cells), given each row's group; without groups, in one."""
        size = int(self.starts[-1])
        counts = np.zeros((1 if groups is None else int(groups.max()) + 1) * size)
        for start in range(0, len(sample), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            cells = self.cells(sample.take(rows))
            if groups is not None:
                cells += groups[rows] * size
            each = None if weights is None else np.tile(weights[rows], len(cells))
            counts += np.bincount(cells.ravel(), each, len(counts))
        return counts.reshape(-1, size)


def _quantile_bins(cells: Array, size: int) -> Array:
    counts = np.bincount(cells, minlength=size)
    rank = (np.cumsum(counts) - counts / 2) / len(cells)
    bins = np.minimum((rank * _PAIR_BINS).astype(np.int64), _PAIR_BINS - 1)
    # A bin that no row fell in joins the next one.
    filled = np.unique(bins[counts > 0])
    return np.minimum(np.searchsorted(filled, bins), len(filled) - 1)


def _pairs(bins: list[Array]) -> list[list[int]]:
    """All pairs of features that vary, or the most dependent ones where that is too many."""
    varying = [i for i, column in enumerate(bins) if column.max() > 0]
    pairs = [list(pair) for pair in itertools.combinations(varying, 2)]
    if len(pairs) <= _MOST_PAIRS:
        return pairs
    ranks = np.stack([bins[i] - bins[i].mean() for i in varying])
    shapes = np.concatenate([ranks, np.abs(ranks)])
    shapes -= shapes.mean(1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-9
    dependence = np.abs(shapes @ shapes.T).reshape(2, len(varying), 2, -1).max(axis=(0, 2))
    strongest = np.argsort(-dependence[np.triu_indices(len(varying), 1)], kind="stable")
    return [pairs[k] for k in sorted(strongest[:_MOST_PAIRS])]

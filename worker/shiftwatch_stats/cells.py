"""One feature cut into cells, so that every value, however odd, is counted somewhere."""

from dataclasses import dataclass

import numpy as np

from shiftwatch_stats.events import Array, finite_numbers
from shiftwatch_stats.sample import Column
from shiftwatch_stats.scaling import common_labels

LADDER = 14
"""Cells on each side of the usual range, each twice as wide as the last; then one to infinity."""


@dataclass(frozen=True)
class Cells:
    """For numbers, cell i lies between `edges` i − 1 and i. For text, there is one for each of
    `labels` and one for all other values. The last cell holds the missing values.

    `atoms` are the values that have a cell to themselves: all of a discrete feature's.
    `whole` says that the values are integers.
    """

    feature: str
    edges: Array
    atoms: Array
    discrete: bool
    whole: bool
    labels: list[str] | None = None

    @classmethod
    def choose(cls, feature: str, column: Column, *, budget: int) -> Cells:
        if column.kind == "text":
            return cls(
                feature, np.empty(0), np.empty(0), True, False, common_labels(column, 2 * budget)
            )
        numbers = finite_numbers(column)
        if len(numbers) == 0:
            numbers = np.zeros(1)
        values, counts = np.unique(numbers, return_counts=True)
        whole = bool((values == np.round(values)).all() and np.abs(values).max() < 2**51)
        repeats = len(values) <= max(1, len(numbers) * (0.7 if whole else 0.25))
        discrete = repeats and len(values) <= budget
        atoms = values if discrete else values[counts >= max(5, 0.01 * len(numbers))]
        rest = numbers[~np.isin(numbers, atoms)]
        # The margin lets the float32 and the float64 spelling of a value share its cell.
        margin = 0.5 if whole else np.maximum(np.abs(atoms) * 2e-7, 1e-30)
        if not whole and len(values) > 1:
            margin = np.minimum(margin, np.diff(values).min() / 4)
        smooth = _smooth_edges(rest, budget) if len(rest) else np.empty(0)
        if whole:
            smooth = np.floor(smooth) + 0.5
        edges = np.unique(np.concatenate([atoms - margin, atoms + margin, smooth]))
        step = max(
            (edges[-1] - edges[0]) / budget, 1.0 if whole else 1e-6 * np.abs(edges).max() * discrete
        )
        ladder = (np.ceil(step) if whole else step) * (2.0 ** np.arange(1, LADDER + 1) - 1)
        edges = np.concatenate([edges[0] - ladder[::-1], edges, edges[-1] + ladder])
        return cls(feature, edges, atoms, discrete, whole)

    @property
    def size(self) -> int:
        return len(self.edges if self.labels is None else self.labels) + 2

    def of(self, column: Column) -> Array:
        """The cell of each value."""
        if self.labels is not None:
            codes = column.codes_in(self.labels)
            return np.where(codes < 0, self.size - 1, codes)
        numbers = column.numbers()
        cells = np.searchsorted(self.edges, numbers, "right")
        return np.where(np.isnan(numbers), self.size - 1, cells)

    @property
    def atom_cells(self) -> Array:
        return np.searchsorted(self.edges, self.atoms, "right")


def _smooth_edges(numbers: Array, budget: int) -> Array:
    """Edges evenly spaced in the mean of rank and position: fine in the peak and in the tails."""
    levels = np.linspace(0, 1, max(2, min(129, len(numbers) // 16)))
    knots = np.quantile(numbers, levels)
    middle = np.median(numbers)
    reach = 4 * float(np.subtract(*np.quantile(numbers, [0.75, 0.25]))) or float(np.ptp(knots))
    if reach == 0:
        return knots[:1]
    # Past a few interquartile ranges, position is counted in logarithms.
    ends = np.arcsinh((knots[[0, -1]] - middle) / reach)
    position = np.linspace(ends[0], ends[1], 4 * budget)
    points = middle + reach * np.sinh(position)
    measure = (np.interp(points, knots, levels) + np.linspace(0, 1, len(points))) / 2
    return np.asarray(np.interp(np.linspace(measure[0], 1, budget + 1), measure, points))

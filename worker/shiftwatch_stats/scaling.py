"""From columns to the coordinates in which the kernels measure distance."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from shiftwatch_stats.events import LARGEST, Array, finite_numbers
from shiftwatch_stats.sample import Column, Sample

_MOST_LABELS = 16
_RANK_STEPS = 256
# Values further out than this many standard deviations are as good as infinitely far.
_FAR = 1e4


@dataclass(frozen=True)
class Linear:
    """(x − centre) / unit. A missing value sits at the centre; the scan members count those."""

    centre: float
    unit: float
    reach: float

    def apply(self, column: Column) -> Array:
        offset = np.clip(column.numbers() - self.centre, -self.reach, self.reach)
        return np.where(np.isnan(offset), 0, offset / self.unit)[:, None]


@dataclass(frozen=True)
class Rank:
    """The value that has the same rank in a standard normal distribution."""

    values: Array
    scores: Array

    def apply(self, column: Column) -> Array:
        numbers = np.clip(column.numbers(), -LARGEST, LARGEST)
        return np.where(np.isnan(numbers), 0, np.interp(numbers, self.values, self.scores))[:, None]


@dataclass(frozen=True)
class OneHot:
    """One coordinate for each common label, so that no order is made up."""

    labels: list[str]

    def apply(self, column: Column) -> Array:
        return np.asarray(column.codes_in(self.labels)[:, None] == np.arange(len(self.labels)))


@dataclass(frozen=True)
class Scaling:
    features: dict[str, Linear | Rank | OneHot]

    @classmethod
    def choose(cls, sample: Sample, method: str) -> Scaling:
        return cls(
            {
                name: OneHot(common_labels(column, _MOST_LABELS) or [""])
                if column.kind == "text"
                else _numeric(finite_numbers(column), method)
                for name, column in sample.columns.items()
            }
        )

    def apply(self, sample: Sample) -> Array:
        """Float64 coordinates, one row for each event."""
        parts = [scale.apply(sample.columns[name]) for name, scale in self.features.items()]
        return np.concatenate(parts, axis=1, dtype=np.float64)


def common_labels(column: Column, most: int) -> list[str]:
    """The labels that occur, commonest first."""
    text = column.as_text()
    codes, counts = np.unique(text.values[text.values >= 0], return_counts=True)
    return [(text.labels or ())[code] for code in codes[np.argsort(-counts, kind="stable")][:most]]


def _numeric(numbers: Array, method: str) -> Linear | Rank:
    if len(numbers) == 0 or numbers.min() == numbers.max():
        return Linear(float(numbers[0]) if len(numbers) else 0.0, 1.0, _FAR)
    if method == "rank":
        ordered = np.sort(numbers)
        values = np.unique(ordered[np.linspace(0, len(ordered) - 1, _RANK_STEPS).astype(int)])
        ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
        return Rank(values, special.ndtri(ranks / (2 * len(ordered))))
    # One wild value must not set the unit for all the others.
    low = np.quantile(numbers, 0.005, method="higher")
    high = np.quantile(numbers, 0.995, method="lower")
    if high > low:
        numbers = np.clip(numbers, low - (high - low), high + (high - low))
    spread = float(numbers.std()) or 1.0
    return Linear(float(numbers.mean()), spread if method == "standard" else 1.0, _FAR * spread)

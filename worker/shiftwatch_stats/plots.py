"""The numbers behind a batch's plots."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from shiftwatch_stats.cells import Cells
from shiftwatch_stats.details import (
    AnomalousEvent,
    Axis,
    Details,
    Histogram,
    NullCurve,
    Outside,
    PairMap,
)
from shiftwatch_stats.events import Array, finite_numbers
from shiftwatch_stats.family import Family
from shiftwatch_stats.findings import Place
from shiftwatch_stats.live import Fit
from shiftwatch_stats.null import LEVELS, Null
from shiftwatch_stats.sample import Column, Sample

_BINS, _MOST_VALUE_BINS = 40, 128
_REFERENCE_ROWS = 200_000
_MOST_HISTOGRAMS, _MOST_EVENTS = 60, 10


@dataclass(frozen=True)
class _Binning:
    """A feature's bins, followed by one for each entry of `outside`."""

    axis: Axis
    outside: list[str]

    @classmethod
    def choose(cls, cells: Cells, column: Column) -> _Binning:
        if cells.labels is not None:
            labels = sorted(cells.labels[:_MOST_VALUE_BINS])
            return cls(Axis(feature=cells.feature, labels=labels), ["other values", "missing"])
        numbers = finite_numbers(column)
        numbers = numbers if len(numbers) else np.zeros(1)
        low, high = np.quantile(numbers, [0.002, 0.998])
        low, high = (
            max(numbers.min(), low - (high - low) / 4),
            min(numbers.max(), high + (high - low) / 4),
        )
        if cells.whole:
            step = 1 if high - low < _MOST_VALUE_BINS else np.ceil((high - low) / _BINS)
            edges = np.floor(low) - 0.5 + step * np.arange((high - np.floor(low)) // step + 2)
        else:
            pad = (high - low) * 1e-6 or max(abs(low), 1.0) / 2
            edges = np.linspace(low - pad, high + pad, _BINS + 1)
        axis = Axis(feature=cells.feature, edges=edges.tolist())
        return cls(axis, ["above range", "below range", "missing"])

    @property
    def size(self) -> int:
        return len(self.axis.edges) - 1 if self.axis.edges else len(self.axis.labels or ())

    def of(self, column: Column) -> Array:
        if self.axis.edges is None:
            codes = column.codes_in(self.axis.labels or ())
            return np.where(codes < 0, self.size + 1, codes)
        numbers = column.numbers()
        bins = np.searchsorted(self.axis.edges, numbers, "right") - 1
        return np.where(np.isnan(numbers), self.size + 2, np.where(bins < 0, self.size + 1, bins))

    def count(self, bins: Array, weights: Array | None = None) -> Array:
        return np.bincount(bins, weights, self.size + len(self.outside))


class _Reference:
    """The reference in each feature's bins, made once."""

    def __init__(self, family: Family) -> None:
        events = family.events.take(slice(_REFERENCE_ROWS))
        columns, probe = events.sample.columns, family.events.sample.take(family.probe.rows).columns
        self.shares = events.shares
        self.binnings = [_Binning.choose(a, columns[a.feature]) for a in family.scan.grid.axes]
        self.bins = [b.of(columns[b.axis.feature]).astype(np.uint8) for b in self.binnings]
        self.counts = [
            b.count(i, self.shares) for b, i in zip(self.binnings, self.bins, strict=True)
        ]
        self.probe_bins = [b.of(probe[b.axis.feature]) for b in self.binnings]


_references: WeakKeyDictionary[Family, _Reference] = WeakKeyDictionary()


def details(
    family: Family,
    fitted: Fit,
    best: Array,
    found: list[Place],
    null: Null,
    t: Array,
    leading: int,
) -> Details:
    """`best` scores each of the scan's histograms, and the `leading` kernel's fit is shown."""
    if family not in _references:
        _references[family] = _Reference(family)
    reference, grid = _references[family], family.scan.grid
    named = [name for place in found for name in place.finding.features]
    rank = [named.index(a.feature) if a.feature in named else len(named) for a in grid.axes]
    order = sorted(range(len(rank)), key=lambda i: (rank[i], -best[i]))
    theta = fitted.thetas[leading]
    probe = family.probe_features[leading]
    f = probe @ theta[: probe.shape[1]]
    ratio = f.clamp(max=30).exp()
    # One Newton step conserves the count only for small changes.
    ratio *= (
        len(fitted.sample)
        / fitted.expected
        * family.probe_shares.sum()
        / (family.probe_shares @ ratio)
    )
    weights = family.probe_shares.cpu().numpy(), ratio.cpu().numpy()
    pair = None
    if len(order) > 1:
        strongest = int(best[len(grid.axes) :].argmax()) if grid.pairs else None
        pair = _pair_map(
            reference, fitted, order[:2] if strongest is None else grid.pairs[strongest]
        )
    return Details(
        histograms=[_histogram(reference, fitted, i, *weights) for i in order[:_MOST_HISTOGRAMS]],
        pair=pair,
        nulls=[_curve(*member) for member in zip(family.names, null.members, t, strict=True)],
        events=_anomalous(family, fitted, found, leading),
    )


def _histogram(
    reference: _Reference, fitted: Fit, index: int, shares: Array, ratio: Array
) -> Histogram:
    binning, probe = reference.binnings[index], reference.probe_bins[index]
    seen = binning.count(binning.of(fitted.sample.columns[binning.axis.feature]))
    expected = fitted.expected * reference.counts[index]
    before, after = binning.count(probe, shares), binning.count(probe, shares * ratio)
    reweighted = expected * np.divide(after, before, out=np.ones(len(before)), where=before > 0)
    size = binning.size
    return Histogram(
        axis=binning.axis,
        reference=_rounded(expected[:size]),
        batch=seen[:size].tolist(),
        reweighted=_rounded(reweighted[:size]),
        outside=[
            Outside(label=label, seen=count, expected=mean)
            for label, count, mean in zip(
                binning.outside, seen[size:], expected[size:], strict=True
            )
            if count or mean
        ],
    )


def _pair_map(reference: _Reference, fitted: Fit, pair: list[int]) -> PairMap:
    x, y = (reference.binnings[i] for i in pair)
    # Neighbouring bins of numbers are joined, or a batch would leave the map nearly empty.
    steps = [1 if b.axis.edges is None else -(-b.size // 24) for b in (x, y)]
    starts = [np.arange(0, b.size, step) for b, step in zip((x, y), steps, strict=True)]

    def count(first: Array, second: Array, weights: Array | None) -> Array:
        flat = np.bincount(
            first.astype(np.intp) * (y.size + 3) + second, weights, (x.size + 3) * (y.size + 3)
        )
        table = flat.reshape(x.size + 3, -1)[: x.size, : y.size]
        return (
            np.add.reduceat(np.add.reduceat(table, starts[0], 0), starts[1], 1)
            if table.size
            else table
        )

    def joined(binning: _Binning, step: int) -> Axis:
        edges = binning.axis.edges
        return binning.axis.model_copy(update={"edges": edges and [*edges[:-1:step], edges[-1]]})

    columns = fitted.sample.columns
    expected = fitted.expected * count(
        reference.bins[pair[0]], reference.bins[pair[1]], reference.shares
    )
    return PairMap(
        x=joined(x, steps[0]),
        y=joined(y, steps[1]),
        reference=expected.round(3).tolist(),
        batch=count(x.of(columns[x.axis.feature]), y.of(columns[y.axis.feature]), None).tolist(),
    )


def _curve(name: str, quantiles: Array, observed: float) -> NullCurve:
    low, high = np.interp([0, 9], LEVELS, quantiles)
    edges = np.linspace(low - 1e-3, high, _BINS + 1)
    probability = -np.diff(np.exp(-np.interp(edges, quantiles, LEVELS)))
    return NullCurve(
        member=name,
        edges=_rounded(edges),
        probability=probability.round(7).tolist(),
        observed=observed,
    )


def _anomalous(
    family: Family, fitted: Fit, found: list[Place], leading: int
) -> list[AnomalousEvent]:
    basis, theta = family.bases[leading], fitted.thetas[leading]
    scores = basis.evaluate(family.points(fitted.sample), theta).cpu().numpy()
    for place in found:
        floor = fitted.expected / family.events.effective_size
        local = np.log(max(place.finding.seen, 1) / (place.finding.expected + floor))
        if local > 0:
            scores[place.rows] = np.maximum(scores[place.rows], local)
    rows = np.argsort(-scores, kind="stable")[:_MOST_EVENTS]
    values = _plain(fitted.sample.take(rows))
    return [
        AnomalousEvent(row=row + 1, score=scores[row], values={k: v[i] for k, v in values.items()})
        for i, row in enumerate(rows)
    ]


def _plain(sample: Sample) -> dict[str, list[float | int | str | None]]:
    """JSON has no infinity, so that is spelt out."""
    return {
        name: [str(v) if isinstance(v, float) and np.isinf(v) else v for v in column.tolist()]
        for name, column in sample.columns.items()
    }


def _rounded(values: Array) -> list[float]:
    rounded: list[float] = values.round(4).tolist()
    return rounded

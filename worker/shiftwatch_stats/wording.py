"""A finding in words: "eta1 0.98 to 1.02: 0 events seen, 19 expected"."""

import math

import numpy as np

from shiftwatch_stats.cells import LADDER, Cells
from shiftwatch_stats.events import Array
from shiftwatch_stats.results import Range
from shiftwatch_stats.sample import Column

_MOST_LISTED = 3


def sentence(places: list[str], seen: int, expected: float) -> str:
    amount = (
        f"{expected:,.0f}" if expected >= 9.5 else f"{expected:.2g}" if expected >= 0.01 else "none"
    )
    return f"{' and '.join(places)}: {seen:,} event{'s' * (seen != 1)} seen, {amount} expected"


def describe(axis: Cells, cells: Array, values: Column, *, excess: bool) -> tuple[Range, str]:
    """These cells as a range and in words. `values` are the batch's that lie in them."""
    name = axis.feature
    if cells[0] == axis.size - 1:
        return Range(feature=name, label="missing"), f"{name} missing"
    cells = cells[cells < axis.size - 1]
    if axis.labels is not None and cells[0] < len(axis.labels):
        labels = [axis.labels[cell] for cell in cells if cell < len(axis.labels)]
        return Range(feature=name, label=", ".join(labels)), f"{name} = {_listed(labels)}"
    if axis.labels is not None or np.ptp(cells) >= len(cells):
        distinct = values.as_text().labels or ()
        present = np.unique(values.as_text().values[~values.is_missing()])
        listed = f" ({_listed([distinct[code] for code in present])})" if len(present) else ""
        return Range(feature=name, label="unseen"), f"{name} with unusual values{listed}"
    numbers = values.numbers()
    numbers = numbers[~np.isnan(numbers)]
    if excess and len(numbers) > 1 and numbers.min() == numbers.max() and math.isfinite(numbers[0]):
        return _single(name, numbers[0])
    atoms = axis.atoms[np.isin(axis.atom_cells, cells)]
    if len(atoms) == 1 and (len(cells) == 1 or (axis.discrete and (numbers == atoms[0]).all())):
        return _single(name, atoms[0])
    return _interval(axis, int(cells[0]), int(cells[-1]))


def _single(name: str, value: float) -> tuple[Range, str]:
    digits = 16 if value == round(value) else 7
    return Range(feature=name, low=value, high=value), f"{name} = {value:.{digits}g}"


def _interval(axis: Cells, first: int, last: int) -> tuple[Range, str]:
    name, edges = axis.feature, axis.edges
    # An end that lies past the usual range, while the other lies within it, is as good as open.
    low = None if first == 0 or first <= LADDER < last else float(edges[first - 1])
    top = len(edges) - LADDER
    high = None if last == len(edges) or first < top <= last else float(edges[last])
    if low is None and high is None:
        low, high = float(edges[LADDER]), float(edges[top - 1])
    if axis.whole:
        low, high = low and math.ceil(low), high and math.floor(high)
        if low is not None and low == high:
            return _single(name, low)
    span = (edges[top - 1] - edges[LADDER]) / 10 if low is None or high is None else high - low
    ends = [None if end is None else _number(end, span, whole=axis.whole) for end in (low, high)]
    if low is None:
        words = f"up to {ends[1]}"
    else:
        words = f"from {ends[0]} up" if high is None else f"{ends[0]} to {ends[1]}"
    return Range(feature=name, low=low, high=high), f"{name} {words}"


def _number(value: float, span: float, *, whole: bool) -> str:
    """Enough digits to tell the ends of a range apart."""
    decimals = 0 if whole or span <= 0 else 1 - math.floor(math.log10(span))
    return f"{round(value, decimals) + 0.0:.15g}"


def _listed(labels: list[str]) -> str:
    return ", ".join(labels[:_MOST_LISTED]) + ", …" * (len(labels) > _MOST_LISTED)

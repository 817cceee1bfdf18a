"""The search's test without a classifier, for two columns that should be unrelated."""

import math
from typing import Any

import numpy as np

from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import require_columns
from shiftwatch_stats.sample import Column, Sample
from shiftwatch_stats.search.binning import Codes, cross, interval_labels, quantile_edges
from shiftwatch_stats.search.events import one_row_per_event
from shiftwatch_stats.search.information import judge_table
from shiftwatch_stats.search.results import Axis, Independence
from shiftwatch_stats.search.settings import IndependenceSettings

MAX_BINS = 20
# G outgrows its χ² null in a large table of thin cells.
CELL_EVENTS = 50


def independence(events: Any, first: str, second: str, **settings: Any) -> Independence:
    """Test whether two columns are independent. Either may hold numbers, text or gaps.

    >>> x = np.random.default_rng(0).normal(size=2000)
    >>> independence({"x": x, "square": x**2}, "x", "square").z > 10
    True
    """
    options = IndependenceSettings(columns=(first, second), **settings)
    return independence_of(Sample.of(events), options)


def independence_of(sample: Sample, options: IndependenceSettings) -> Independence:
    first, second = options.columns
    require_columns(options.columns, sample.columns, "data")
    if first == second:
        raise InputError(f"Column {first!r} is named twice. Name two different columns.")
    notes: list[str] = []
    rng = np.random.default_rng(options.seed)
    sample = one_row_per_event(sample, "data", options.event_column, options.columns, rng, notes)
    most = math.isqrt(len(sample) // CELL_EVENTS)
    if most < 2:
        raise InputError(
            f"The data has {len(sample)} events; the test needs at least {4 * CELL_EVENTS}."
        )
    bins = options.bins or min(most, MAX_BINS)
    (row, rows), (column, columns) = (
        _binned(name, sample.columns[name], bins) for name in options.columns
    )
    counts = cross(row, column, (len(rows.labels), len(columns.labels)))
    null = options.null
    if null == "asymptotic" and counts.sum(0).min() * counts.sum(1).min() < 5 * len(sample):
        null = "permutation"
        notes.append("Some cells expect under 5 events, so the p-value is the permutation one.")
    result = judge_table(
        counts, rows, columns, null=null, permutations=options.permutations, rng=rng
    )
    return result.model_copy(update={"notes": notes})


def _binned(name: str, column: Column, bins: int) -> tuple[Codes, Axis]:
    missing = column.is_missing()
    distinct = np.unique(column.values[~missing])
    if column.kind == "text" or len(distinct) <= bins:
        text = column.as_text()
        seen, counts = np.unique(text.values[~missing], return_counts=True)
        common = np.sort(seen[np.argsort(-counts, kind="stable")[:bins]])
        labels = [(text.labels or ())[code] for code in common]
        codes = text.codes_in(labels).astype(np.intp)
        labels.append("(others)")
    else:
        numbers = column.numbers()
        edges = quantile_edges(numbers[~missing], bins)
        codes, labels = np.searchsorted(edges, numbers, "right"), interval_labels(edges)
    codes[missing] = len(labels)
    labels.append("(missing)")
    filled, codes = np.unique(codes, return_inverse=True)
    if len(filled) < 2:
        raise InputError(
            f"Column {name!r} has the same value in (nearly) all events, so it depends on nothing."
        )
    return codes, Axis(name=name, labels=[labels[code] for code in filled])

"""The rows that a test sees: masked, with their weights, and grouped into events and runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import MIN_REFERENCE_EVENTS, Schema
from shiftwatch_stats.sample import Column, Rows, Sample
from shiftwatch_stats.settings import Mask, Settings

Array = NDArray[Any]

# Squares of numbers up to this size do not overflow.
LARGEST = 1e150


@dataclass(frozen=True)
class Events:
    """The tested columns. `event` numbers the rows that belong together; None if each is alone."""

    sample: Sample
    weights: Array | None = None
    event: Array | None = None
    run: Column | None = None

    @classmethod
    def of(cls, sample: Sample, schema: Schema, *, weighted: bool = False) -> Events:
        """Only a reference is `weighted`: a batch's rows count one each."""
        if len(sample) == 0:
            return cls(Sample({name: Column(np.empty(0)) for name in schema.features}))
        run = sample.columns.get(schema.run_column) if schema.run_column else None
        event = sample.columns.get(schema.event_column) if schema.event_column else None
        weights = None
        if weighted and schema.weight_column:
            weights = sample.columns[schema.weight_column].numbers()
            weights = weights / weights.max()
        return cls(
            Sample(
                {
                    name: _typed(sample.columns[name], name in schema.text)
                    for name in schema.features
                }
            ),
            None if weights is None or weights.min() == 1 else weights,
            None if event is None else _event_numbers(event, run),
            run,
        )

    def __len__(self) -> int:
        return len(self.sample)

    def take(self, rows: Rows) -> Events:
        return Events(
            self.sample.take(rows),
            None if self.weights is None else self.weights[rows],
            None if self.event is None else self.event[rows],
            None if self.run is None else self.run.take(rows),
        )

    def shuffled(self, rng: np.random.Generator) -> Events:
        """The events in random order, each with its rows side by side."""
        return self.take(self.random_order(rng))

    def random_order(self, rng: np.random.Generator) -> Array:
        if self.event is None:
            return rng.permutation(len(self))
        return np.argsort(rng.permutation(int(self.event.max()) + 1)[self.event], kind="stable")

    @cached_property
    def starts(self) -> Array:
        """Each event's first row, and last the number of rows. The events must be `shuffled`."""
        if self.event is None:
            return np.arange(len(self) + 1)
        return np.append(np.flatnonzero(np.diff(self.event, prepend=-1)), len(self))

    @cached_property
    def shares(self) -> Array:
        """The weights, summing to 1."""
        if self.weights is None:
            return np.broadcast_to(1 / max(len(self), 1), len(self))
        return np.asarray(self.weights / self.weights.sum())

    @cached_property
    def effective_size(self) -> float:
        """The number of unweighted rows that would be as precise."""
        return len(self) if self.weights is None else float(1 / (self.shares @ self.shares))

    @cached_property
    def clumping(self) -> float:
        """The variance of a count of rows over its mean: 1 unless rows come in events."""
        if self.event is None or len(self) == 0:
            return 1.0
        return float(np.square(np.bincount(self.event)).sum() / len(self))


def unmasked(sample: Sample, masks: list[Mask]) -> NDArray[np.bool_]:
    """Which rows no mask covers."""
    keep = np.ones(len(sample), bool)
    for mask in masks if len(sample) else ():
        keep &= ~_covered(sample.columns[mask.feature], mask)
    return keep


def _typed(column: Column, text: bool) -> Column:
    """A batch's column as text or as numbers, whichever the reference has."""
    if text:
        return column.as_text()
    return Column(column.numbers()) if column.kind == "text" else column


def _covered(column: Column, mask: Mask) -> Array:
    if mask.values is None:
        numbers = column.numbers()
        low = -np.inf if mask.low is None else mask.low
        high = np.inf if mask.high is None else mask.high
        return (numbers >= low) & (numbers <= high)
    if column.kind == "float":
        # A float32 column holds 0.1 as another number than the 0.1 that was typed.
        typed = [value for value in mask.values if not isinstance(value, str)]
        with np.errstate(over="ignore"):
            covered = np.isin(column.values, np.array(typed, float).astype(column.values.dtype))
        if len(typed) == len(mask.values):
            return covered
    spelt = [str(value).removesuffix(".0") for value in mask.values]
    codes = column.codes_in(spelt)
    return (codes >= 0) & (codes < len(spelt))


def _event_numbers(event: Column, run: Column | None) -> Array | None:
    numbers = np.unique(event.values, return_inverse=True)[1]
    if run is not None:
        numbers = np.unique(run.values, return_inverse=True)[1] * len(event) + numbers
    numbers = np.where(event.is_missing(), -1 - np.arange(len(event)), numbers)
    distinct, numbers = np.unique(numbers, return_inverse=True)
    # One number on every row is a placeholder, as simulations write it.
    return numbers if 1 < len(distinct) < len(event) else None


def finite_numbers(column: Column) -> Array:
    """The column's numbers without the missing and the infinite ones."""
    numbers = column.numbers()
    return np.asarray(numbers[np.abs(numbers) < LARGEST])


def reference_events(reference: Sample, schema: Schema, settings: Settings) -> tuple[Events, float]:
    """A reference's usable rows, and the share of its weight that no mask covers."""
    _require_size(len(reference), "events")
    events = Events.of(reference, schema, weighted=True)
    keep = unmasked(reference, settings.masks) & (events.shares > 0)
    share = 1.0
    if not keep.all():
        share = float(events.shares[keep].sum())
        _require_size(int(keep.sum()), "events that have a weight and are not masked")
        events = events.take(keep)
    _require_size(int(events.effective_size), "effective events, given its weights")
    if events.event is not None:
        count = int(np.count_nonzero(np.bincount(events.event)))
        _require_size(count, f"different event numbers in {schema.event_column!r}")
    return events, share


def _require_size(count: int, what: str) -> None:
    if count < MIN_REFERENCE_EVENTS:
        raise InputError(f"The reference has {count} {what}; it needs {MIN_REFERENCE_EVENTS}.")

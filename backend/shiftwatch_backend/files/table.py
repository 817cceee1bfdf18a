"""What a format's reader hands over: the names of the columns, and a way to load some of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftwatch_backend.files.report import listing, quoted
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Column


@dataclass(frozen=True)
class Lists:
    """A jagged column: row i holds `content[offsets[i]:offsets[i + 1]]`."""

    offsets: NDArray[np.integer[Any]]
    content: Column

    def lengths(self) -> Column:
        return Column(np.diff(self.offsets).astype(np.int64))

    def element(self, index: int) -> Column:
        """Each row's element, or a missing value where its list is too short."""
        starts, stops = self.offsets[:-1], self.offsets[1:]
        positions = (starts if index >= 0 else stops).astype(np.int64) + index
        present = (positions >= starts) & (positions < stops)
        found = self.content.take(positions[present])
        if present.all():
            return found
        gap = {"float": np.nan, "integer": 0, "text": -1}[found.kind]
        values = np.full(len(present), gap, found.values.dtype)
        values[present] = found.values
        if found.kind != "integer":
            return Column(values, labels=found.labels)
        missing = ~present
        missing[present] = found.is_missing()
        return Column(values, missing)


@dataclass(frozen=True)
class Unreadable:
    """A column that turned out, on loading, to be beyond the format's library."""

    reason: str


Values = Column | Lists | Unreadable


@dataclass(frozen=True)
class Field:
    name: str
    is_list: bool = False
    width: int | None = None
    """The length of every list, where the file's type fixes it."""


@dataclass(frozen=True)
class Table:
    fields: list[Field]
    load: Callable[[Mapping[int, str]], Iterable[Values]]
    """Given positions in `fields`, each with the name to use in messages, yields their values."""
    rows: int | None = None
    name: str | None = None
    named: bool = True
    """False where the file names no columns, and they are called x0, x1 and so on."""
    skipped: dict[str, str] = field(default_factory=dict)


def unnamed(count: int) -> list[Field]:
    return [Field(f"x{index}") for index in range(count)]


def choose(names: list[str], wanted: str | None) -> str:
    """The name of the table to read: the only one, or the one wanted (by path or by last part)."""
    if len(names) == 1 and (wanted is None or not names[0]):
        return names[0]
    if wanted is None:
        raise InputError(
            f"The file holds {len(names)} tables: {listing(names, 200)}. Choose one with the "
            "option 'table'."
        )
    path = wanted.strip("/")
    matches = [path] if path in names else [name for name in names if name.endswith(f"/{path}")]
    if len(matches) != 1:
        fault = "several tables" if matches else "no table"
        raise InputError(
            f"The file has {fault} named {quoted(wanted)}. It has {listing(matches or names, 200)}."
        )
    return matches[0]

"""The one container of events that all of the statistics take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftwatch_stats.errors import InputError

Kind = Literal["float", "integer", "text"]
Rows = NDArray[np.bool_] | NDArray[np.integer[Any]] | slice


@dataclass(frozen=True)
class Column:
    """One value for each row.

    A float column marks a missing value with NaN. An integer column (booleans too) keeps its
    exact values, with `missing` beside them. A text column holds indices into `labels`, and -1
    where the value is missing.
    """

    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None
    labels: tuple[str, ...] | None = None

    @classmethod
    def of(cls, values: Column | ArrayLike) -> Column:
        """The column for an array, a list or a data frame's series."""
        if isinstance(values, Column):
            return values
        if isinstance(values, np.ma.MaskedArray):
            values = values.tolist()
        array = np.asarray(values)
        if array.ndim != 1:
            raise InputError(f"A column needs one value for each row, not the shape {array.shape}.")
        if array.dtype.kind in "fiu":
            return cls(array)
        if array.dtype.kind == "b":
            return cls(array.view(np.uint8))
        if array.dtype.kind == "S":
            array = np.strings.decode(array)
        return cls._of_objects(array.tolist())

    @classmethod
    def _of_objects(cls, items: list[Any]) -> Column:
        missing = np.array([_is_missing(item) for item in items], dtype=bool)
        present = np.asarray([item for item, gap in zip(items, missing, strict=True) if not gap])
        if present.dtype.kind in "iub":
            integers = np.zeros(len(items), np.result_type(present.dtype, np.uint8))
            integers[~missing] = present
            return cls(integers, missing)
        if present.dtype.kind == "f":
            floats = np.full(len(items), np.nan)
            floats[~missing] = present
            return cls(floats)
        labels, inverse = np.unique(present.astype(str), return_inverse=True)
        codes = np.full(len(items), -1, np.int32)
        codes[~missing] = inverse
        return cls(codes, labels=tuple(labels.tolist()))

    @property
    def kind(self) -> Kind:
        if self.labels is not None:
            return "text"
        return "float" if self.values.dtype.kind == "f" else "integer"

    def __len__(self) -> int:
        return len(self.values)

    def is_missing(self) -> NDArray[np.bool_]:
        if self.kind == "text":
            return self.values < 0
        if self.kind == "float":
            return np.asarray(np.isnan(self.values))
        return np.zeros(len(self), bool) if self.missing is None else self.missing

    def numbers(self) -> NDArray[np.float64]:
        """The values as float64, with NaN where missing. Text must spell numbers."""
        if self.labels is not None:
            spelled = np.append(self._labels_as_numbers(self.labels), np.nan)
            return np.asarray(spelled.take(self.values))
        numbers = self.values.astype(np.float64, copy=False)
        return numbers if self.missing is None else np.where(self.missing, np.nan, numbers)

    def _labels_as_numbers(self, labels: tuple[str, ...]) -> NDArray[np.float64]:
        numbers = np.full(len(labels), np.nan)
        for code in np.unique(self.values[self.values >= 0]):
            try:
                numbers[code] = float(labels[code])
            except ValueError:
                row = int(np.argmax(self.values == code)) + 1
                raise InputError(f"row {row}: {labels[code]!r} is not a number.") from None
        return numbers

    def as_text(self) -> Column:
        """The same values as a text column; a whole number is spelt without a decimal point."""
        if self.labels is not None:
            return self
        distinct, codes = np.unique(self.values, return_inverse=True)
        labels = tuple(str(value).removesuffix(".0") for value in distinct.tolist())
        return Column(np.where(self.is_missing(), -1, codes).astype(np.int32), labels=labels)

    def tolist(self) -> list[float | int | str | None]:
        """Plain Python values, with None where missing."""
        values = self.values.tolist()
        if self.labels is not None:
            return [self.labels[code] if code >= 0 else None for code in values]
        return [None if gap else v for v, gap in zip(values, self.is_missing(), strict=True)]

    def take(self, rows: Rows) -> Column:
        missing = None if self.missing is None else self.missing[rows]
        return Column(self.values[rows], missing, self.labels)

    @classmethod
    def concatenate(cls, parts: Sequence[Column]) -> Column:
        """The parts end to end, as the most general kind among them."""
        kinds = {part.kind for part in parts}
        if "text" in kinds:
            return cls._concatenate_text([part.as_text() for part in parts])
        if "float" in kinds:
            return cls(np.concatenate([part.numbers() for part in parts]))
        # Left to itself NumPy joins signed and unsigned integers as floats, which rounds large ids.
        huge = any(len(part) and part.values.max() > np.iinfo(np.int64).max for part in parts)
        values = np.concatenate(
            [part.values for part in parts], dtype=np.uint64 if huge else np.int64, casting="unsafe"
        )
        missing = np.concatenate([part.is_missing() for part in parts])
        return cls(values, missing if missing.any() else None)

    @classmethod
    def _concatenate_text(cls, parts: Sequence[Column]) -> Column:
        labels = sorted({label for part in parts for label in part.labels or ()})
        return cls(np.concatenate([part.codes_in(labels) for part in parts]), labels=tuple(labels))

    def codes_in(self, labels: Sequence[str]) -> NDArray[np.int32]:
        """Each value's index in `labels`: -1 where missing, and `len(labels)` where not listed."""
        text = self.as_text()
        index = {label: code for code, label in enumerate(labels)}
        recoded = [index.get(label, len(labels)) for label in text.labels or ()]
        return np.asarray(np.array([*recoded, -1], np.int32).take(text.values))


def _is_missing(item: object) -> bool:
    if item is None or (isinstance(item, float) and np.isnan(item)):
        return True
    return type(item).__name__ in ("NAType", "NaTType")


@dataclass(frozen=True)
class Sample:
    """Named columns of equal length.

    Weights, run numbers and event numbers are columns like the others; the settings say which.
    """

    columns: Mapping[str, Column]

    def __post_init__(self) -> None:
        lengths = {name: len(column) for name, column in self.columns.items()}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
            raise InputError(f"The columns differ in length: {listed}.")

    @classmethod
    def of(cls, events: Any) -> Sample:
        """The sample for a data frame, an Arrow table, a mapping of arrays, or an array.

        The columns of a plain array are named x0, x1 and so on.

        >>> Sample.of({"pt": [41.5, 38.0], "chamber": ["A", "B"]}).columns["chamber"].kind
        'text'
        """
        if isinstance(events, Sample):
            return events
        if isinstance(events, Mapping):
            names = list(events)
        elif hasattr(events, "column_names"):
            names = events.column_names
        elif hasattr(events, "columns"):
            names = list(events.columns)
        else:
            return cls._of_array(np.asanyarray(events))
        return cls({str(name): Column.of(events[name]) for name in names})

    @classmethod
    def _of_array(cls, array: NDArray[Any]) -> Sample:
        if array.dtype.names:
            return cls({name: Column.of(array[name]) for name in array.dtype.names})
        if array.ndim not in (1, 2):
            raise InputError(f"Events need one row each, not an array of shape {array.shape}.")
        columns = array.T if array.ndim == 2 else [array]
        return cls({f"x{index}": Column.of(column) for index, column in enumerate(columns)})

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def __len__(self) -> int:
        return next((len(column) for column in self.columns.values()), 0)

    def take(self, rows: Rows) -> Sample:
        return Sample({name: column.take(rows) for name, column in self.columns.items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Sample]) -> Sample:
        """The parts end to end. They must have the same columns, in any order."""
        names = parts[0].names
        for part in parts:
            if odd := set(names) ^ set(part.names):
                raise InputError(f"Column {min(odd)!r} is in some of the samples but not in all.")
        return cls({name: Column.concatenate([p.columns[name] for p in parts]) for name in names})

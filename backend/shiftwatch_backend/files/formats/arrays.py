"""Finds the tables among named n-dimensional arrays, for npy, npz and HDF5."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shiftwatch_backend.files.formats.arrow import column_of
from shiftwatch_backend.files.report import listing, quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Field, Lists, Table, Values, choose, unnamed
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Column


@dataclass(frozen=True)
class Array:
    """An array that has not been read yet. Its dtype is object only for text and ragged lists."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], NDArray[Any]]
    ragged: bool = False

    def loader(self, source: Source) -> Callable[[], NDArray[Any]]:
        def load() -> NDArray[Any]:
            source.budget.spend(math.prod(self.shape) * self.dtype.itemsize)
            return self.read()

        return functools.cache(load)


def choose_table(arrays: Mapping[str, Array], wanted: str | None, source: Source) -> Table:
    """A record array or a lone matrix is a table, and so are a group's arrays of one length."""
    groups: dict[str, dict[str, Array]] = {}
    tables: dict[str, Callable[[], Table]] = {}
    for path, array in arrays.items():
        group, _, name = path.rpartition("/")
        if array.dtype.names and len(array.shape) == 1:
            tables[path] = functools.partial(_records, path, array, source)
        else:
            groups.setdefault(group, {})[name] = array
    for group, members in groups.items():
        lengths = Counter(array.shape[0] for array in members.values() if len(array.shape) == 1)
        for name, array in members.items():
            path = f"{group}/{name}".lstrip("/")
            if len(array.shape) == 2 and (array.shape[0] not in lengths or path == wanted):
                tables[path] = functools.partial(_matrix, path, array, source)
        if lengths and not _only_labels(members):
            tables[group or "/"] = functools.partial(_columns, group, members, source)
    if not tables:
        found = [f"{path or 'array'} of shape {array.shape}" for path, array in arrays.items()]
        raise InputError(
            f"The file holds no table of events, only {listing(found) or 'empty groups'}. Save "
            "one array for each column, a record array, or a matrix with one row for each event."
        )
    return tables[choose(list(tables), wanted)]()


def _only_labels(members: Mapping[str, Array]) -> bool:
    """Whether the group is one matrix with the names of its columns beside it."""
    shapes = sorted((array.shape for array in members.values() if array.shape), key=len)
    text = all(a.dtype.kind in "SUO" for a in members.values() if len(a.shape) == 1)
    return text and len(shapes) == 2 and shapes[0] == shapes[1][1:] != shapes[1][:1]


def _matrix(path: str, array: Array, source: Source) -> Table:
    rows, width = array.shape
    if width > source.budget.limits.columns > rows:
        raise InputError(
            f"The array has the shape {array.shape}. Transpose it: each event must be a row."
        )
    source.budget.check_columns(width)
    if reason := _why_unusable(array.dtype, 1):
        raise InputError(f"The array cannot be used. {reason}")
    read = array.loader(source)

    def load(wanted: Mapping[int, str]) -> Iterator[Values]:
        return (values_of(read()[:, index]) for index in wanted)

    return Table(unnamed(width), load, rows, path, named=False)


def _records(path: str, array: Array, source: Source) -> Table:
    read = array.loader(source)

    def members(dtype: np.dtype[Any], keys: tuple[str, ...]) -> Iterator[tuple[str, Array]]:
        for name in dtype.names or ():
            member, inner = dtype[name], (*keys, name)
            if member.names:
                yield from members(member, inner)
            else:
                getter = functools.partial(lambda k: functools.reduce(_item, k, read()), inner)
                yield ".".join(inner), Array((*array.shape, *member.shape), member.base, getter)

    return _table(path, dict(members(array.dtype, ())), array.shape[0], lambda a: a.read())


def _item(records: NDArray[Any], key: str) -> NDArray[Any]:
    return records[key]


def _columns(group: str, members: Mapping[str, Array], source: Source) -> Table:
    vectors = {name: array.shape[0] for name, array in members.items() if len(array.shape) == 1}
    (rows, count), *others = Counter(vectors.values()).most_common(2)
    if others and others[0][1] == count:
        lengths = ", ".join(f"{quoted(name)} has {n}" for name, n in list(vectors.items())[:20])
        raise InputError(f"The columns differ in length: {lengths}.")
    table = _table(group, members, rows, lambda array: array.loader(source)())
    if list(members) in ([""], ["arr_0"]):
        return Table(unnamed(len(table.fields)), table.load, rows, named=False)
    return table


def _table(
    name: str, members: Mapping[str, Array], rows: int, read: Callable[[Array], NDArray[Any]]
) -> Table:
    fields, usable, skipped = [], [], {}
    for called, array in members.items():
        if not array.shape:
            skipped[called] = "It is a single value, or pickled."
        elif array.shape[0] != rows:
            skipped[called] = f"Its shape is {array.shape}, while the table has {rows} rows."
        elif reason := _why_unusable(array.dtype, len(array.shape)):
            skipped[called] = reason
        else:
            width = array.shape[1] if len(array.shape) == 2 else None
            fields.append(Field(called, array.ragged or width is not None, width))
            usable.append(array)

    def load(wanted: Mapping[int, str]) -> Iterator[Values]:
        return (values_of(read(usable[i]), ragged=usable[i].ragged) for i in wanted)

    return Table(fields, load, rows, name, skipped=skipped)


def _why_unusable(dtype: np.dtype[Any], dimensions: int) -> str | None:
    if dimensions > 2:
        return "It holds a matrix for each event."
    if dtype.kind not in "biufSUOMm":
        return f"It holds {quoted(str(dtype))}, not real numbers or text."
    return None


def values_of(array: NDArray[Any], *, ragged: bool = False) -> Values:
    if ragged:
        offsets = np.cumsum([0, *map(len, array)])
        return Lists(offsets, _column(np.concatenate(list(array)) if len(array) else np.empty(0)))
    if array.ndim == 2:
        return Lists(np.arange(len(array) + 1) * array.shape[1], _column(array.ravel()))
    return _column(array)


def _column(array: NDArray[Any]) -> Column:
    if array.dtype.kind in "SUO":
        return column_of(pa.array(array, pa.string() if array.dtype.kind == "U" else pa.binary()))
    if array.dtype.kind in "Mm":
        since = array - np.datetime64(0, "s") if array.dtype.kind == "M" else array
        return Column(since / np.timedelta64(1, "s"))
    if array.dtype.kind == "f" and array.dtype.itemsize not in (4, 8):
        return Column(array.astype(np.float64))
    return Column.of(array.astype(array.dtype.newbyteorder("="), copy=False))

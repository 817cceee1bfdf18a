"""HDF5: a data set per column, compound tables, matrices and pandas frames."""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  (registers Blosc and the other filters)
import numpy as np

from shiftwatch_backend.files.formats import frames
from shiftwatch_backend.files.formats.arrays import Array, choose_table
from shiftwatch_backend.files.report import quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Table
from shiftwatch_stats.errors import InputError

# What astropy and PyTables keep beside a table: its units, and its search indices.
_BOOKKEEPING = re.compile(r"\.__table_column_meta__$|(^|/)_i_")


def open_table(source: Source, table: str | None) -> Table:
    file = source.stack.enter_context(h5py.File(source.open(), "r"))
    links: list[tuple[bytes, int]] = []
    # Visiting links opens none of them, and enters each group once even if they form a loop.
    file.id.links.visit(lambda name, info: links.append((name, info.type)), info=True)
    source.budget.check_columns(len(links) // 10)
    data_sets = {}
    for raw, kind in links:
        path = raw.decode(errors="backslashreplace")
        if kind not in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT):
            raise _elsewhere(path, "a link to another file")
        if kind == h5py.h5l.TYPE_HARD and isinstance(item := file[raw], h5py.Dataset):
            if item.is_virtual or item.external:
                raise _elsewhere(path, "a data set whose values lie in other files")
            if not _BOOKKEEPING.search(path):
                data_sets[path] = item
    arrays = {path: _array(item, source) for path, item in _in_saved_order(data_sets, file)}
    return choose_table(frames.unblocked(arrays, data_sets, source), table, source)


def _in_saved_order(data_sets: Mapping[str, Any], file: Any) -> list[tuple[str, Any]]:
    """In the order of creation in groups that track it, and else by name."""

    @functools.cache
    def order(group: str) -> dict[str, int]:
        return {name: index for index, name in enumerate(file[group or "/"])}

    def key(entry: tuple[str, Any]) -> tuple[str, int]:
        group, _, name = entry[0].rpartition("/")
        return group, order(group).get(name, 0)

    return sorted(data_sets.items(), key=key)


def _elsewhere(path: str, what: str) -> InputError:
    return InputError(
        f"{quoted(path)} is {what}, which an event file may not have. Copy the values into the "
        "file itself, for example with h5repack."
    )


def _array(data_set: Any, source: Source) -> Array:
    def read() -> Any:
        # A chunk is unpacked whole, however little of it the data set uses.
        source.budget.check_unpacked(math.prod(data_set.chunks or ()) * data_set.dtype.itemsize)
        stored = data_set.id.get_type()
        if dtype.hasobject or not stored.detect_class(h5py.h5t.BITFIELD):
            return data_set[...]
        # PyTables stores truth values as bit fields, which HDF5 will copy but not convert.
        if stored.get_size() != dtype.itemsize:
            raise TypeError("its bit fields have an unknown layout")
        values = np.empty(shape, dtype)
        data_set.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, mtype=stored)
        return values

    dtype, shape = data_set.dtype, data_set.shape or ()
    element = h5py.check_vlen_dtype(dtype)
    return Array((*shape, *dtype.shape), dtype.base, read, element not in (None, str, bytes))

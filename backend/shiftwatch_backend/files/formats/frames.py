"""`DataFrame.to_hdf` stores columns of one type together as a block. This takes them apart."""

import functools
import pickletools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftwatch_backend.files.formats.arrays import Array, values_of
from shiftwatch_backend.files.source import Source
from shiftwatch_stats.sample import Column


def unblocked(
    arrays: dict[str, Array], data_sets: Mapping[str, Any], source: Source
) -> dict[str, Array]:
    """The arrays, with each frame's replaced by one for each of its columns."""
    for path in list(arrays):
        group, _, name = path.rpartition("/")
        if name == "axis0" and f"{group}/block0_items" in arrays:
            columns = _fixed_format(arrays, group, source)
        elif name == "table" and "index_kind" in data_sets[path].attrs:
            columns = _table_format(arrays[path], data_sets[path].attrs, source)
        else:
            continue
        arrays = {p: array for p, array in arrays.items() if not p.startswith(f"{group}/")}
        arrays |= {f"{group}/{name.replace('/', '_')}": array for name, array in columns.items()}
    return arrays


def _fixed_format(arrays: Mapping[str, Array], group: str, source: Source) -> dict[str, Array]:
    def labels(path: str) -> list[str]:
        column = values_of(arrays[path].loader(source)())
        assert isinstance(column, Column)
        return list(map(str, column.tolist()))

    columns: dict[str, Array] = {}
    for path in arrays:
        if path.startswith(f"{group}/block") and path.endswith("_items"):
            block = arrays[path.removesuffix("items") + "values"]
            # A block of text is pickled. With no shape, its columns are reported as skipped.
            shape = () if block.ragged else block.shape[:1]
            columns |= _columns(labels(path), shape, block.dtype, block.loader(source))
    return {name: columns[name] for name in labels(f"{group}/axis0")}


def _table_format(table: Array, attributes: Any, source: Source) -> dict[str, Array]:
    read = table.loader(source)
    columns: dict[str, Array] = {}
    for block in (table.dtype.names or ())[1:]:
        # The names are a pickled list. Its instructions are only looked at, and never run.
        steps = pickletools.genops(bytes(attributes[f"{block}_kind"]))
        names = [str(value) for step, value, _ in steps if step.name in ("UNICODE", "INT")]
        values = functools.partial(lambda key: read()[key], block)
        columns |= _columns(names, table.shape, table.dtype[block].base, values)
    return columns


def _columns(
    names: list[str], shape: tuple[int, ...], dtype: np.dtype[Any], read: Callable[[], NDArray[Any]]
) -> dict[str, Array]:
    def column(index: int) -> NDArray[Any]:
        return np.asarray(np.atleast_2d(read().T)[index])

    return {name: Array(shape, dtype, functools.partial(column, i)) for i, name in enumerate(names)}

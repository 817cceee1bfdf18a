"""Arrow's types as columns. Parquet, JSON, ROOT and text tables all come through here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftwatch_backend.files.report import quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Field, Lists, Table, Unreadable, Values
from shiftwatch_stats.sample import Column

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_VARIABLE_LISTS = (pa.ListType, pa.LargeListType)
_LISTS = (*_VARIABLE_LISTS, pa.FixedSizeListType)


def table_of(
    schema: Iterable[tuple[str, Any]],
    fetch: Callable[[list[int]], Iterable[Any]],
    rows: int | None,
    source: Source,
    name: str | None = None,
) -> Table:
    """A table of (name, type) pairs, where `fetch` yields the arrays at the positions asked for.

    The members of a struct become columns such as `muon.pt`.
    """
    fields, places, skipped = [], [], {}
    for position, (top, top_type) in enumerate(schema):
        for path, type, width in _leaves((), top_type, 0):
            called = ".".join((top, *path))
            if _is_plain(type):
                fields.append(Field(called, width != 0, width or None))
                places.append((position, path))
            else:
                skipped[called] = f"It holds {quoted(str(type))}, not numbers or text."

    def load(wanted: Mapping[int, str]) -> Iterator[Values]:
        tops = list(dict.fromkeys(places[index][0] for index in wanted))
        for top, array in zip(tops, fetch(tops), strict=True):
            for index, called in wanted.items():
                if places[index][0] == top:
                    path, failed = places[index][1], isinstance(array, Unreadable)
                    yield array if failed else _values(array, path, called, source)

    return Table(fields, load, rows, name, skipped=skipped)


def column_of(array: Any) -> Column:
    """The column for an Arrow array or chunked array of numbers or text."""
    type = array.type
    if pa.types.is_dictionary(type) and not _is_text(type.value_type):
        return column_of(array.cast(type.value_type))
    if pa.types.is_dictionary(type) or _is_text(type):
        return _text(array)
    if pa.types.is_boolean(type):
        array = array.cast(pa.uint8())
    elif pa.types.is_null(type) or pa.types.is_float16(type):
        array = array.cast(pa.float64())
    elif pa.types.is_decimal(type):
        # By way of text: the direct cast is not correctly rounded.
        array = array.cast(pa.string()).cast(pa.float64() if type.scale else pa.int64())
    if pa.types.is_floating(array.type) or not array.null_count:
        return Column(_numpy(array))
    return Column(_numpy(array.fill_null(0)), _numpy(array.is_null()))


def seconds_of(times: Any, name: str, source: Source) -> Column:
    source.note(f"Column {quoted(name)} holds times, which were read as seconds.")
    if pa.types.is_date(times.type):
        times = times.cast(pa.timestamp("ms"))
    ticks, per_second = column_of(times.cast(pa.int64())), _PER_SECOND[times.type.unit]
    whole, rest = np.divmod(ticks.values, per_second)
    return Column(np.where(ticks.is_missing(), np.nan, whole + rest / per_second))


def _leaves(
    path: tuple[str, ...], type: Any, width: int | None
) -> Iterator[tuple[tuple[str, ...], Any, int | None]]:
    """Each leaf's path and type, with 0 outside a list, and else the list's fixed size or None."""
    if pa.types.is_struct(type):
        for member in type:
            yield from _leaves((*path, member.name), member.type, width)
    elif isinstance(type, _LISTS) and width == 0:
        yield from _leaves(path, type.value_type, getattr(type, "list_size", 0) or None)
    else:
        yield path, type, width


def _is_text(type: Any) -> bool:
    return str(type) in ("string", "large_string", "string_view", "binary", "large_binary")


def _is_time(type: Any) -> bool:
    return bool(pa.types.is_timestamp(type) or pa.types.is_date(type) or pa.types.is_duration(type))


def _is_plain(type: Any) -> bool:
    if pa.types.is_dictionary(type):
        return _is_plain(type.value_type) and not _is_time(type.value_type)
    kinds = ("integer", "floating", "boolean", "decimal", "null")
    return (
        _is_text(type) or _is_time(type) or any(getattr(pa.types, f"is_{k}")(type) for k in kinds)
    )


def _values(array: Any, path: tuple[str, ...], name: str, source: Source) -> Values:
    if isinstance(array.type, _LISTS):
        lengths = _numpy(pc.list_value_length(array).fill_null(0))
        content = _values(pc.list_flatten(array), path, name, source)
        assert isinstance(content, Column)
        return Lists(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), content)
    if path:
        return _values(pc.struct_field(array, [path[0]]), path[1:], name, source)
    return seconds_of(array, name, source) if _is_time(array.type) else column_of(array)


def _text(array: Any) -> Column:
    """Labels are sorted and all in use, so that every format gives the same codes."""
    if not pa.types.is_dictionary(array.type):
        array = array.cast(pa.large_string()).dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        array = array.unify_dictionaries().combine_chunks()
    words = [*array.dictionary.cast(pa.large_string()).to_pylist(), None]
    codes = _numpy(array.indices.cast(pa.int32()).fill_null(len(words) - 1))
    used = np.flatnonzero(np.bincount(codes))
    labels = sorted({word for code in used if (word := words[code]) is not None})
    index = {label: code for code, label in enumerate(labels)}
    recoded = np.array([index.get(word, -1) for word in words], np.int32)
    return Column(recoded[codes], labels=tuple(labels))


def _numpy(array: Any) -> Any:
    return array.to_numpy(zero_copy_only=False)

"""From a column's cells to numbers or labels, judged on all of the cells and never on a sample."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftwatch_backend.files.formats.arrow import column_of, seconds_of
from shiftwatch_backend.files.report import quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.text import spellings
from shiftwatch_backend.files.text.spellings import Decimal
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Column

_EXACT = 2.0**53
_MISSING = pa.array(spellings.MISSING)
_MISSING_NUMBER = pa.array(sorted(spellings.MISSING_NUMBER))
_TRUTH = pa.array(spellings.TRUTH)


def plain_numbers(cells: Any, decimal: Decimal | None) -> Column | None:
    """The quick way, for a part of a column. None where the cells need `interpret`."""
    if decimal == ",":
        if _any(pc.match_substring(cells, ".")):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    column = _numbers(cells)
    return None if column is None or _is_inexact(column) else column


def interpret(cells: Any, name: str, decimal: Decimal | None, source: Source) -> Column:
    """A whole column. `decimal` is the sign that the file's other columns use, if they tell."""
    cells = _without(pc.utf8_trim_whitespace(cells), _MISSING)
    if name in source.text:
        return column_of(cells)
    if (column := plain_numbers(cells, decimal)) is not None:
        return column
    if (times := _times(cells)) is not None:
        return seconds_of(times, name, source)
    lower = pc.utf8_lower(cells)
    filled = _without(cells, _MISSING_NUMBER, lower)
    if filled.null_count < len(filled) and pc.all(_among(lower, _TRUTH, filled)).as_py():
        return column_of(pc.if_else(filled.is_valid(), pc.equal(lower, "true"), None))
    point, comma = (pc.match_substring_regex(filled, p) for p in spellings.NUMBER.values())
    is_number = pc.or_(point, comma)
    if _any(pc.invert(is_number)):
        _refuse_if_meant_as_numbers(filled, is_number, name, source)
        return column_of(cells)
    if filled.null_count > cells.null_count:
        odd = pc.unique(pc.drop_null(cells.filter(filled.is_null()))).to_pylist()
        source.note(f"In column {quoted(name)}, {', '.join(map(quoted, odd))} means missing.")
    sign = _decimal_sign(filled, point, comma, name, decimal)
    if _any(pc.match_substring(filled, group := "," if sign == "." else ".")):
        source.note(f"In column {quoted(name)}, {group!r} separates thousands.")
    return _respelt(filled, sign, name, source)


def _numbers(cells: Any) -> Column | None:
    try:
        column = column_of(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    values = column.values
    if np.any(values > np.floor(values)) or cells.null_count == len(cells):
        return column
    if _any(pc.match_substring(cells, ".")):
        return column
    for type in (pa.int64(), pa.uint64()):
        try:
            return column_of(pc.ascii_ltrim(cells, "+").cast(type))
        except pa.ArrowInvalid:
            continue
    return column


def _times(cells: Any) -> Any:
    """ISO 8601 times, in UTC unless they say otherwise. As labels, each would be a category."""
    if _any(pc.match_substring_regex(cells[:100], spellings.TIME)):
        for zone in ("UTC", None):
            try:
                return cells.cast(pa.timestamp("ns", zone))
            except pa.ArrowInvalid:
                continue
    return None


def _is_inexact(column: Column) -> bool:
    """Whether there are values that a float64 might round, were they meant as whole numbers."""
    sizes = np.abs(column.values, dtype=np.float64)
    return bool(np.any((sizes >= _EXACT) & (sizes < np.inf)))


def _respelt(cells: Any, sign: Decimal, name: str, source: Source) -> Column:
    group = "," if sign == "." else r"\."
    plain = pc.replace_substring_regex(cells, f"{group}|{spellings.GROUP_SPACE}", "")
    for odd, usual in ((",", "."), ("−", "-"), ("∞", "inf"), ("d", "e"), ("D", "e")):
        plain = pc.replace_substring(plain, odd, usual)
    column = _numbers(plain)
    assert column is not None
    if column.kind == "float" and _any(pc.match_substring_regex(plain, r"^[-+]?\d{16,}$")):
        source.note(
            f"Column {quoted(name)} has whole numbers of over 15 digits but is no column of "
            "64-bit integers. They were rounded to 16 digits."
        )
    return column


def _decimal_sign(cells: Any, point: Any, comma: Any, name: str, usual: Decimal | None) -> Decimal:
    only_point, only_comma = pc.invert(comma), pc.invert(point)
    if _any(only_point) and _any(only_comma):
        raise InputError(
            f"Column {quoted(name)} has both decimal points ({_first(cells, only_point)}) and "
            f"decimal commas ({_first(cells, only_comma)}). Use one of the two."
        )
    if _any(only_point) or _any(only_comma):
        return "." if _any(only_point) else ","
    if usual is None and _any(either := pc.match_substring(cells, ",")):
        raise InputError(
            f"Column {quoted(name)}, {_first(cells, either)} is ambiguous: the comma may be a "
            "decimal sign or separate thousands. Save the file with decimal points and without "
            "thousands separators."
        )
    return usual or "."


def _refuse_if_meant_as_numbers(cells: Any, is_number: Any, name: str, source: Source) -> None:
    """One slip must not turn a measurement into thousands of categories."""
    decimals = pc.match_substring_regex(cells, spellings.QUANTITY)
    share = pc.mean(pc.or_(is_number, decimals)).as_py()
    if share >= 0.9 or (share >= 0.5 and _any(decimals)):
        raise InputError(
            f"Column {quoted(name)}, {_first(cells, pc.invert(is_number))} is not a number. "
            "Correct it, or leave the cell empty if the value is missing."
        )
    if _any(is_number):
        source.note(f"Column {quoted(name)} mixes numbers and words, and was read as text.")


def _without(cells: Any, missing: Any, keys: Any = None) -> Any:
    found = pc.is_in(cells if keys is None else keys, missing.cast(cells.type))
    return pc.if_else(found, None, cells) if _any(found) else cells


def _among(keys: Any, words: Any, cells: Any) -> Any:
    return pc.or_(pc.is_in(keys, words.cast(keys.type)), cells.is_null())


def _any(mask: Any) -> bool:
    return bool(pc.any(mask).as_py())


def _first(cells: Any, mask: Any) -> str:
    row = pc.index(mask, True).as_py()
    return f"row {row + 1}: {quoted(cells[row].as_py())}"

"""JSON as records, as columns or in pandas' layouts, and JSON Lines."""

import dataclasses
import io
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pydantic_core

from shiftwatch_backend.files.formats.arrow import column_of
from shiftwatch_backend.files.report import quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Field, Lists, Table, Values, choose, unnamed
from shiftwatch_backend.files.text.cells import interpret
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Column

# A parsed document takes several times the room of its text.
_GROWTH = 6
_COMMENT_LINE = re.compile(r"\n[ \t]*+(?:#|//).*")
_Columns = list[tuple[str, list[Any]]]


def open_table(source: Source, table: str | None) -> Table:
    source.budget.spend(_GROWTH * source.size)
    content = source.open().read()
    text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    text, comments = _COMMENT_LINE.subn("\n", "\n" + text)
    if comments:
        source.note(f"Skipped {comments} comment line(s).")
    document = _parse(text[1:])
    if isinstance(document, list):
        return _of_rows(document, source)
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _of_rows(document["data"], source, [str(name) for name in document["columns"]])
    if inner := _inner_tables(document):
        name = choose(inner, table)
        rows = document[name]
        found = _of_rows(rows, source) if isinstance(rows, list) else _of_object(rows, source)
        beside = {key: "It lies beside the table." for key in document if key != name}
        return dataclasses.replace(found, name=name, skipped=beside | found.skipped)
    return _of_object(document, source)


def _parse(text: str) -> Any:
    try:
        return pydantic_core.from_json(text)
    except ValueError as error:
        if "trailing characters" not in str(error):
            raise InputError(f"The file is not valid JSON: {error}.") from None
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [pydantic_core.from_json(line)] if line.strip() else []
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            raise InputError(f"Line {number} is not one JSON record: {cause}.") from None
    return records


def _inner_tables(document: dict[str, Any]) -> list[str]:
    """The keys of tables in a wrapper such as {"run": 7, "events": [{...}, ...]}."""

    def is_table(value: Any) -> bool:
        if isinstance(value, dict):
            return bool(value) and all(isinstance(column, list) for column in value.values())
        return isinstance(value, list) and bool(value) and isinstance(value[0], dict)

    lists = [key for key, value in document.items() if isinstance(value, list)]
    tables = [key for key, value in document.items() if is_table(value)]
    return tables if set(lists) <= set(tables) else []


def _of_object(document: dict[str, Any], source: Source) -> Table:
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        # pandas writes {row: {column: value}}, and by default {column: {row: value}}.
        if not all(row.isdigit() for row in values[0]):
            return _of_rows(values, source)
        rows = list(dict.fromkeys(row for column in values for row in column))
        source.budget.spend(8 * len(rows) * len(values))
        return _table([(k, [v.get(row) for row in rows]) for k, v in document.items()], source)
    columns = [(name, value) for name, value in document.items() if isinstance(value, list)]
    if not columns:
        return _of_rows([document] if document else [], source)
    if [column for _, column in columns] == [[]]:
        return _of_rows([], source)
    if len({len(column) for _, column in columns}) > 1:
        lengths = ", ".join(f"{quoted(name)} has {len(column)}" for name, column in columns[:20])
        raise InputError(f"The columns differ in length: {lengths}.")
    single = {k: "It is a single value." for k, v in document.items() if not isinstance(v, list)}
    table = _table(columns, source)
    return dataclasses.replace(table, skipped=single | table.skipped)


def _of_rows(rows: list[Any], source: Source, names: list[str] | None = None) -> Table:
    if names is None and all(isinstance(row, dict) for row in rows):
        return _table(_members("", rows, source), source)
    if any(isinstance(row, dict) for row in rows):
        row = next((index for index, row in enumerate(rows) if not isinstance(row, dict)), 0)
        raise InputError(f"Row {row + 1} is not of the same form as the other records.")
    rows = [row if isinstance(row, list) else [row] for row in rows]
    if names is None and len(rows[0]) > 1 and all(isinstance(cell, str) for cell in rows[0]):
        names, rows = rows[0], rows[1:]
    called = names or [field.name for field in unnamed(len(rows[0]) if rows else 0)]
    for index, row in enumerate(rows):
        if len(row) != len(called):
            raise InputError(f"Row {index + 1} has {len(row)} values, not {len(called)}.")
    columns = [(name, [row[index] for row in rows]) for index, name in enumerate(called)]
    return dataclasses.replace(_table(columns, source), named=bool(names))


def _members(prefix: str, records: list[Any], source: Source) -> _Columns:
    keys = dict.fromkeys(key for record in records if record for key in record)
    source.budget.check_columns(len(keys))
    source.budget.spend(8 * len(keys) * len(records))
    return [(prefix + k, [record.get(k) if record else None for record in records]) for k in keys]


def _table(columns: _Columns, source: Source) -> Table:
    fields, usable, skipped = [], [], {}
    waiting = columns[::-1]
    while waiting:
        name, cells = waiting.pop()
        kinds = _kinds(cells)
        inner = _kinds([item for cell in cells for item in cell or ()]) if kinds == {list} else None
        if kinds == {dict}:
            waiting += _members(f"{name}.", cells, source)[::-1]
        elif inner == {dict}:
            waiting += _members_of_lists(name, cells, source)[::-1]
        elif (kinds if inner is None else inner) & {list, dict}:
            skipped[name] = "It holds nested lists, or a mixture of lists, records and values."
        else:
            fields.append(Field(name, is_list=inner is not None))
            usable.append(cells)

    def load(wanted: Mapping[int, str]) -> Iterator[Values]:
        for index, name in wanted.items():
            if fields[index].is_list:
                lists = [cell or () for cell in usable[index]]
                content = _column([item for items in lists for item in items], name, source)
                yield Lists(np.cumsum([0, *map(len, lists)]), content)
            else:
                yield _column(usable[index], name, source)

    return Table(fields, load, len(columns[0][1]) if columns else 0, skipped=skipped)


def _members_of_lists(name: str, cells: list[Any], source: Source) -> _Columns:
    records = [record for cell in cells for record in cell or ()]
    bounds = list(itertools.pairwise(np.cumsum([0, *(len(cell or ()) for cell in cells)])))
    members = _members(f"{name}.", records, source)
    source.budget.spend(64 * len(members) * len(cells))
    return [(key, [flat[start:stop] for start, stop in bounds]) for key, flat in members]


def _kinds(cells: list[Any]) -> set[type]:
    return set(map(type, cells)) - {type(None)}


def _column(cells: list[Any], name: str, source: Source) -> Column:
    if _kinds(cells) in ({float}, {bool}, set()):
        return column_of(pa.array(cells))
    # Numbers in quotes, "NaN" and very large integers mean what they do in a text table.
    spelt = pa.array([None if cell is None else str(cell) for cell in cells], pa.large_string())
    return interpret(spelt, name, None, source)

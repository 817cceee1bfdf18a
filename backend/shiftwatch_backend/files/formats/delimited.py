"""CSV, TSV and whitespace tables, read block by block so that the text is never held whole."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from shiftwatch_backend.files.report import quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Field, Table, Values, unnamed
from shiftwatch_backend.files.text import cells, lines, spellings
from shiftwatch_backend.files.text.layout import Layout, find_layout
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Column


def open_table(source: Source, _table: str | None) -> Table:
    layout = find_layout(lines.head_of(source), source.budget)
    if layout is None:
        return Table([], lambda _: (), 0)
    source.notes += layout.notes
    fields = [Field(name) for name in layout.names] if layout.names else unnamed(layout.width)
    return Table(fields, lambda wanted: _load(source, layout, wanted), named=bool(layout.names))


def _load(source: Source, layout: Layout, wanted: Mapping[int, str]) -> Iterator[Values]:
    """Plain numbers are converted as they come. Other columns are kept as text and judged whole."""
    numbers: dict[int, list[Column]] = {i: [] for i in wanted if wanted[i] not in source.text}
    text: dict[int, list[Any]] = {index: [] for index in wanted if index not in numbers}
    again = []
    for block in _blocks(source, layout, list(wanted)):
        for index, column in block.items():
            if index in numbers:
                if (part := cells.plain_numbers(column, layout.decimal)) is not None:
                    source.budget.spend(part.values.nbytes)
                    numbers[index].append(part)
                elif numbers.pop(index):
                    again.append(index)
                else:
                    text[index] = []
            if index in text:
                source.budget.spend(column.nbytes)
                text[index] += column.chunks
    for block in _blocks(source, layout, again) if again else ():
        for index, column in block.items():
            source.budget.spend(column.nbytes)
            text.setdefault(index, []).extend(column.chunks)
    for index, name in wanted.items():
        if parts := numbers.pop(index, None):
            yield _joined(parts)
        else:
            whole = pa.chunked_array(text.pop(index, []), pa.string())
            yield cells.interpret(whole, name, layout.decimal, source)


def _joined(parts: list[Column]) -> Column:
    if len(parts) > 1 and any(part.kind == "integer" for part in parts):
        # A block with no values at all does not make a column of integers one of floats.
        parts = [
            Column(np.zeros(len(part), np.int64), gaps)
            if (gaps := part.is_missing()).all()
            else part
            for part in parts
        ]
    return parts[0] if len(parts) == 1 else Column.concatenate(parts)


def _blocks(source: Source, layout: Layout, indices: list[int]) -> Iterator[dict[int, Any]]:
    names = [str(index) for index in range(layout.width)]
    convert = csv.ConvertOptions(
        include_columns=[names[index] for index in indices],
        column_types={names[index]: pa.string() for index in indices},
        null_values=spellings.MISSING,
        strings_can_be_null=True,
        check_utf8=False,
    )
    ragged: list[Any] = []

    def refuse(row: Any) -> str:
        ragged.append(row)
        return "error"

    parse = csv.ParseOptions(
        delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=refuse
    )
    rows = 0
    for block in lines.blocks_of(source, layout):
        read = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
        try:
            table = csv.read_csv(pa.BufferReader(block), read, parse, convert)
        except pa.ArrowInvalid:
            if not ragged:
                raise
            raise InputError(
                f"Row {rows + ragged[0].number}, {quoted(ragged[0].text)}, has "
                f"{ragged[0].actual_columns} cells where the table has {layout.width} columns. "
                "Complete the row, or start it with # if it is no event."
            ) from None
        rows += table.num_rows
        source.budget.check_rows(rows)
        yield dict(zip(indices, table.columns, strict=True))

"""Parquet, one column at a time, so that memory stays near the size of the result."""

from collections.abc import Iterator
from typing import Any

import pyarrow.parquet as pq

from shiftwatch_backend.files.formats import arrow
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Table

# Up to this many values, one call for all columns is quicker than one for each.
_AT_ONCE = 1_000_000


def open_table(source: Source, _table: str | None) -> Table:
    stream = source.open_for_arrow()
    metadata = pq.read_metadata(stream)
    source.budget.check_columns(metadata.num_columns)
    leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
    # As a dictionary, a long label that many rows share is held once.
    text = [index for index, leaf in enumerate(leaves) if leaf.physical_type == "BYTE_ARRAY"]
    file = pq.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=text,
        pre_buffer=False,
        page_checksum_verification=True,
        arrow_extensions_enabled=False,
    )
    schema = [(field.name, field.type) for field in file.schema_arrow]
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    source.budget.check_rows(sum(group.num_rows for group in groups))
    leaves_of: list[list[int]] = []
    for _, type in schema:
        start = leaves_of[-1][-1] + 1 if leaves_of else 0
        leaves_of.append(list(range(start, start + _count_leaves(type))))

    def fetch(positions: list[int]) -> Iterator[Any]:
        values = 0
        for leaf in (leaf for position in positions for leaf in leaves_of[position]):
            width = max(8, leaves[leaf].length)
            for chunk in (group.column(leaf) for group in groups):
                values += chunk.num_values
                source.budget.spend(max(chunk.total_uncompressed_size, width * chunk.num_values))
        for part in [positions] if values <= _AT_ONCE else [[position] for position in positions]:
            indices = [leaf for position in part for leaf in leaves_of[position]]
            yield from file.reader.read_all(indices, use_threads=False).columns

    return arrow.table_of(schema, fetch, metadata.num_rows, source)


def _count_leaves(type: Any) -> int:
    return sum(_count_leaves(type.field(index).type) for index in range(type.num_fields)) or 1

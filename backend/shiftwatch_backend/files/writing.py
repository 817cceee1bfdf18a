"""Writes a sample as an Arrow IPC file, which `read_events` reads back value for value."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from shiftwatch_stats.sample import Column, Sample


def write_events(sample: Sample) -> bytes:
    sink = pa.BufferOutputStream()
    _write(sample, sink)
    return bytes(sink.getvalue().to_pybytes())


def write_events_to(sample: Sample, path: Path) -> None:
    _write(sample, str(path))


def arrow_table(sample: Sample) -> Any:
    return pa.table({name: _array(column) for name, column in sample.columns.items()})


def _write(sample: Sample, sink: Any) -> None:
    table = arrow_table(sample)
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)


def _array(column: Column) -> Any:
    if column.labels is None:
        values = column.values.astype(column.values.dtype.newbyteorder("="), copy=False)
        return pa.array(values, mask=column.missing)
    codes = pa.array(column.values, mask=column.is_missing())
    return pa.DictionaryArray.from_arrays(codes, pa.array(column.labels, pa.string()))

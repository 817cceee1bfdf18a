"""Arrow IPC, as a file (Feather 2) or as a stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from shiftwatch_backend.files.formats import arrow
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Table

_LZ4_AND_ZSTD_MAGIC = (0x184D2204, 0xFD2FB528)
_FILE_MAGIC_BYTES = 8


def open_file(source: Source, _table: str | None) -> Table:
    # A stream may end after any batch, but a file without its footer was cut short.
    pa.ipc.open_file(source.open_for_arrow())
    return _open(source, _FILE_MAGIC_BYTES)


def open_stream(source: Source, _table: str | None) -> Table:
    return _open(source, 0)


def _open(source: Source, start: int) -> Table:
    def stream() -> Any:
        file = source.open_for_arrow()
        # Some writers pad the magic to 64 bytes.
        file.seek(start)
        padding = file.read(64)
        file.seek(start + len(padding) - len(padding.lstrip(b"\0")))
        return file

    def fetch(positions: list[int]) -> Iterator[Any]:
        for message in pa.ipc.MessageReader.open_stream(stream()):
            source.budget.spend(_unpacked_size(message.body))
        options = pa.ipc.IpcReadOptions(included_fields=positions, use_threads=False)
        table = pa.ipc.open_stream(stream(), options=options).read_all()
        source.budget.check_rows(table.num_rows)
        source.budget.check_unpacked(8 * table.num_rows * len(positions))
        table.validate(full=True)
        yield from table.columns

    schema = pa.ipc.open_stream(stream()).schema
    return arrow.table_of([(field.name, field.type) for field in schema], fetch, None, source)


def _unpacked_size(body: Any) -> int:
    """pyarrow does not tell it. Each compressed buffer is its 8-byte length and then a frame."""
    if body is None or body.size < 16:
        return 0
    words = np.frombuffer(body, "<i8", body.size // 8)
    tags = words.view("<u4")[2::2]
    if words[0] not in (0, -1) and tags[0] not in _LZ4_AND_ZSTD_MAGIC:
        return int(body.size)
    lengths = words[:-1][np.isin(tags, _LZ4_AND_ZSTD_MAGIC)]
    return max(int(body.size), sum(lengths[lengths > 0].tolist()))

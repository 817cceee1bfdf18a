"""A file being read: its bytes, unpacked if need be, and what the reader has to say about it."""

import bz2
import gzip
import io
import lzma
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from shiftwatch_backend.files.limits import Budget, Limits
from shiftwatch_stats.errors import InputError

_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}


@dataclass
class Source:
    content: bytes | Path
    budget: Budget
    stack: ExitStack
    """Closes what the reader opens."""
    text: Collection[str] = ()
    """The columns to read as labels even where they spell numbers."""
    notes: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return _size(self.content)

    def open(self) -> BinaryIO:
        if isinstance(self.content, Path):
            return self.stack.enter_context(self.content.open("rb"))
        return io.BytesIO(self.content)

    def open_for_arrow(self) -> Any:
        if isinstance(self.content, Path):
            return self.stack.enter_context(pa.OSFile(str(self.content)))
        return pa.BufferReader(self.content)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def unpack(self) -> None:
        """Replace compressed content by a temporary file, so that memory stays bounded."""
        packed = self.open()
        head = packed.read(8)
        packed.seek(0)
        for magic, unpacker in _UNPACKERS.items():
            if head.startswith(magic):
                self.content = Path(self.stack.enter_context(tempfile.TemporaryDirectory()), "file")
                with unpacker(packed) as stream, self.content.open("wb") as unpacked:
                    while block := stream.read(2**22):
                        self.budget.check_unpacked(unpacked.tell() + len(block))
                        unpacked.write(block)


@contextmanager
def opened(content: bytes | Path, limits: Limits) -> Iterator[Source]:
    if isinstance(content, Path):
        try:
            with content.open("rb") as file:
                # A pipe, as in `<(zcat ...)`, can be read only once.
                content = content.resolve() if content.is_file() else file.read(limits.bytes + 1)
        except OSError as error:
            raise InputError(f"The file cannot be opened: {error.strerror}.") from None
    with ExitStack() as stack:
        yield Source(content, Budget(limits, _size(content)), stack)


def _size(content: bytes | Path) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)

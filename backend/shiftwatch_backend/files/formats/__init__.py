"""The formats, told apart by their first bytes. A new one is a module and a line in `FORMATS`."""

import errno
import importlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shiftwatch_backend.files.report import cause_of
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Table
from shiftwatch_stats.errors import InputError


class Format(NamedTuple):
    name: str
    reader: str
    """`module:function`, imported on first use since uproot and h5py are slow to load."""
    can_crash: bool = False
    """Whether damaged bytes are known to bring its library down."""

    def open(self, source: Source, table: str | None) -> Table:
        module, function = self.reader.split(":")
        found: Table = getattr(importlib.import_module(f"{__name__}.{module}"), function)(
            source, table
        )
        return found


FORMATS = {
    rb"PAR1[\0-\x1f]": Format("Parquet", "parquet:open_table"),
    rb"ARROW1\0": Format("Arrow", "ipc:open_file"),
    rb"\xff\xff\xff\xff": Format("Arrow", "ipc:open_stream"),
    rb"\x93NUMPY": Format("npy", "npy:open_npy"),
    rb"PK\x03\x04|PK\x05\x06": Format("npz", "npy:open_npz"),
    rb"(.{512})*\x89HDF\r\n": Format("HDF5", "hdf5:open_table", can_crash=True),
    rb"root\0": Format("ROOT", "root:open_table"),
}
_JSON = Format("JSON", "documents:open_table")
_TEXT = Format("text table", "delimited:open_table")
_JSON_START = re.compile(
    r"""(\s*+(\#|//|```).*+)*+ \s*+ ( \{\s*["'}] | \[\s*([\[\]{"]|[-\d.eE+]+\s*,) )""", re.VERBOSE
)
_REFUSED = {
    rb"\x80[\x02-\x05]": "a Python pickle, which is never opened since it can run code",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"SQLite format": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or XML",
    rb"version https://git-lfs": "a Git LFS pointer, and the events themselves were not fetched",
}
_ADVICE = "Send CSV, Parquet, Arrow, JSON, npy, npz, HDF5 or ROOT."


def recognise(source: Source) -> Format:
    head = source.open().read(4104)
    for magic, format in FORMATS.items():
        if re.match(magic, head, re.DOTALL):
            return format
    for magic, what in _REFUSED.items():
        if re.match(magic, head):
            raise InputError(f"The file is {what}. {_ADVICE}")
    text = head.decode(json.detect_encoding(head), errors="replace")
    if re.search(r"[\0-\x08\x0e-\x19]", text):
        raise InputError(f"The file is in no known format: it starts with {head[:8]!r}. {_ADVICE}")
    return _JSON if _JSON_START.match(text) else _TEXT


def is_machines_fault(error: Exception) -> bool:
    """A sender told that its file is damaged drops it, so these are not put down to the file."""
    if isinstance(error, OSError):
        # A damaged offset leads to a seek that the system finds invalid.
        return error.errno not in (None, errno.EINVAL, errno.EOVERFLOW)
    return isinstance(error, ImportError | MemoryError)


@contextmanager
def blaming_the_file(format: str) -> Iterator[None]:
    """Report a library's failure as the file's: given damaged bytes, they raise anything."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(
            f"The file's text is not {error.encoding.upper()}, near {bytes(near)!r}. Save it as "
            "UTF-8 (in a spreadsheet, 'CSV UTF-8')."
        ) from None
    except Exception as error:
        if is_machines_fault(error):
            raise
        raise InputError(
            f"The {format} file is damaged or cut short: {cause_of(error)}. If it was still being "
            "written, send it again once it is complete."
        ) from error

"""NumPy's npy and npz. Nothing is unpickled."""

import zipfile
from typing import IO, Any

from numpy.lib import format as npy

from shiftwatch_backend.files.formats.arrays import Array, choose_table
from shiftwatch_backend.files.report import listing, quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Table
from shiftwatch_stats.errors import InputError


def open_npy(source: Source, _table: str | None) -> Table:
    return choose_table({"": _array(source.open(), "array")}, None, source)


def open_npz(source: Source, table: str | None) -> Table:
    archive = source.stack.enter_context(zipfile.ZipFile(source.open()))
    members = archive.namelist()
    source.budget.check_columns(len(members))
    if "xl/workbook.xml" in members or "content.xml" in members:
        raise InputError("The file is a spreadsheet workbook. Save the sheet as 'CSV UTF-8'.")
    arrays = {
        member.removesuffix(".npy"): _array(
            source.stack.enter_context(archive.open(member)), member
        )
        for member in members
        if member.endswith(".npy")
    }
    if not arrays:
        raise InputError(
            f"The file is a zip archive of {listing(members) or 'nothing'}. Unpack it and send "
            "the table itself, gzipped if you like."
        )
    return choose_table(arrays, table, source)


def _array(file: IO[bytes], name: str) -> Array:
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError(
            f"The {quoted(name)} holds pickled Python objects, which are never opened since they "
            "can run code. Save numbers as numbers, and text with astype(str)."
        )

    def read() -> Any:
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)

    return Array(shape, dtype, read)

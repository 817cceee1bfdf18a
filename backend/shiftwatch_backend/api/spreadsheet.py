"""CSV downloads in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime

from fastapi import Response

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class CsvResponse(Response):
    media_type = "text/csv"


def spreadsheet(name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> CsvResponse:
    text = io.StringIO()
    # Quoted text stays in one cell where a spreadsheet splits on semicolons too.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return CsvResponse(text.getvalue(), headers=headers)


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value

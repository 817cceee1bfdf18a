"""What was read, for the reply to say."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from shiftwatch_stats.sample import Column, Kind, Sample


class ColumnReport(BaseModel):
    name: str
    kind: Kind
    missing: int
    infinite: int
    constant: bool = Field(description="All values that are not missing are the same.")


class Report(BaseModel):
    format: str
    table: str | None = Field(description="The table's name, in formats whose tables have one.")
    n_rows: int = Field(description="Rows in the file, before any cut.")
    n_events: int
    columns: list[ColumnReport]
    in_file: list[str] = Field(description="All of the table's columns, read or not, in order.")
    lists: list[str] = Field(
        description="Columns with several values per event. Name one value as in 'Muon_pt[0]', "
        "or their number as in 'len(Muon_pt)'."
    )
    skipped: dict[str, str] = Field(description="What cannot be a column, with the reason.")
    notes: list[str] = Field(description="Each way in which the file was not taken literally.")


class Reading(NamedTuple):
    sample: Sample
    report: Report


def describe(sample: Sample) -> list[ColumnReport]:
    return [_describe(name, column) for name, column in sample.columns.items()]


def _describe(name: str, column: Column) -> ColumnReport:
    gaps = column.is_missing()
    missing = int(np.count_nonzero(gaps))
    values = column.values[~gaps] if missing else column.values
    return ColumnReport(
        name=name,
        kind=column.kind,
        missing=missing,
        infinite=int(np.count_nonzero(np.isinf(values))) if column.kind == "float" else 0,
        constant=bool((values == values[:1]).all()),
    )


def listing(names: list[str], most: int = 20) -> str:
    """Names for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def cause_of(error: Exception) -> str:
    """A library's error, for a message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")


def quoted(text: str) -> str:
    """A user's text for a message, cut to a readable length."""
    return repr(text if len(text) <= 120 else text[:120] + "…")

"""Event files in, samples out: the one reading layer of the API, the pages and the command."""

from shiftwatch_backend.files.limits import Limits, TooLarge
from shiftwatch_backend.files.reading import read_events
from shiftwatch_backend.files.report import ColumnReport, Reading, Report
from shiftwatch_backend.files.roles import read_batch, read_reference
from shiftwatch_backend.files.selection import Selection
from shiftwatch_backend.files.writing import write_events, write_events_to

__all__ = [
    "ColumnReport",
    "Limits",
    "Reading",
    "Report",
    "Selection",
    "TooLarge",
    "read_batch",
    "read_events",
    "read_reference",
    "write_events",
    "write_events_to",
]

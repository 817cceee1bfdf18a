"""Reads a file in its role: as a reference, or as a batch of just the columns that are tested."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from shiftwatch_backend.files.limits import Budget, Limits, limits_in_force
from shiftwatch_backend.files.reading import read_events
from shiftwatch_backend.files.report import Reading, describe, quoted
from shiftwatch_backend.files.selection import Selection
from shiftwatch_stats import features
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import Schema
from shiftwatch_stats.sample import Column, Sample
from shiftwatch_stats.settings import Settings

File = bytes | str | os.PathLike[str]

_USUAL_ROLES = (*features.WEIGHT_NAMES, *features.RUN_NAMES, *features.EVENT_NAMES)


def read_reference(
    sources: Sequence[File],
    *,
    settings: Settings | None = None,
    table: str | None = None,
    selection: Selection | None = None,
    limits: Limits | None = None,
) -> Reading:
    """The events of one or more files, end to end, with the columns that the settings need."""
    settings, limits = settings or Settings(), limits or limits_in_force()
    roles = (settings.weight_column, settings.run_column, settings.event_column)
    named = [*(mask.feature for mask in settings.masks), *filter(None, roles)]
    readings: list[Reading] = []
    for index, source in enumerate(sources):
        with naming(f"File {index + 1} of {len(sources)}" if len(sources) > 1 else None):
            first = next((reading.sample.names for reading in readings if reading.sample), [])
            reading = read_events(
                source,
                table=table,
                columns=first or (settings.features and [*settings.features, *named]),
                optional=named,
                usual=() if first else _USUAL_ROLES,
                selection=selection,
                limits=limits,
                by_position=[first],
            )
        readings.append(reading)
        _require_room(readings, limits)
    if not any(reading.sample for reading in readings):
        raise InputError(_why_empty(readings))
    return readings[0] if len(readings) == 1 else _joined(readings)


def read_batch(
    source: File,
    schema: Schema,
    *,
    reference_columns: Sequence[str] = (),
    also: Sequence[str] = (),
    table: str | None = None,
    selection: Selection | None = None,
    limits: Limits | None = None,
) -> Reading:
    """The columns that the schema tests and those of `also`, checked against the schema."""
    selection = selection or Selection()
    roles = (schema.weight_column, schema.run_column, schema.event_column)
    reading = read_events(
        source,
        table=table,
        columns=[*schema.columns, *also],
        optional=list(filter(None, roles)),
        selection=selection.model_copy(update={"text": [*selection.text, *schema.text]}),
        limits=limits,
        by_position=[reference_columns, schema.features],
    )
    schema.check(reading.sample)
    return reading


@contextmanager
def naming(file: object | None) -> Iterator[None]:
    """Put the file's name before the message of any error in its content."""
    try:
        yield
    except InputError as error:
        raise error if file is None else type(error)(f"{file}: {error}") from None


def _require_room(readings: list[Reading], limits: Limits) -> None:
    size = sum(c.values.nbytes for reading in readings for c in reading.sample.columns.values())
    budget = Budget(limits, limits.bytes)
    budget.check_rows(sum(len(reading.sample) for reading in readings))
    budget.check_unpacked(size)


def _why_empty(readings: list[Reading]) -> str:
    if any(reading.report.n_rows for reading in readings):
        return "No event of the reference passes the cut."
    return "The reference holds no events. It needs a table with one row for each event."


def _joined(readings: list[Reading]) -> Reading:
    """Join the files column by column, letting go of each column's parts on the way."""
    reports = [reading.report for reading in readings]
    parts = [dict(reading.sample.columns) for reading in readings if reading.sample]
    readings.clear()
    columns = {}
    for name in list(parts[0]):
        pieces = [part.pop(name) for part in parts]
        if len({piece.kind == "text" for piece in pieces if not piece.is_missing().all()}) > 1:
            raise InputError(
                f"Column {quoted(name)} holds numbers in some of the files and text in others."
            )
        columns[name] = Column.concatenate(pieces)
    sample = Sample(columns)
    notes = [f"File {i + 1}: {note}" for i, report in enumerate(reports) for note in report.notes]
    totals = {
        "format": ", ".join(dict.fromkeys(report.format for report in reports)),
        "n_rows": sum(report.n_rows for report in reports),
        "n_events": len(sample),
        "columns": describe(sample),
        "notes": [f"{len(reports)} files were joined, with the columns of the first.", *notes],
    }
    return Reading(sample, reports[0].model_copy(update=totals))

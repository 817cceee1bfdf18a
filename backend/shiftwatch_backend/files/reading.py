"""From a file's bytes to a sample: recognise the format, find the columns, load and select."""

import dataclasses
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from shiftwatch_backend.files import formats, names
from shiftwatch_backend.files.limits import Limits
from shiftwatch_backend.files.report import Reading, Report, describe, listing, quoted
from shiftwatch_backend.files.selection import Selection
from shiftwatch_backend.files.source import Source, opened
from shiftwatch_backend.files.table import Field, Lists, Table, Values
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import plain_name, require_columns
from shiftwatch_stats.sample import Column, Sample


def read_events(
    source: bytes | str | os.PathLike[str],
    *,
    table: str | None = None,
    columns: Sequence[str] | None = None,
    optional: Sequence[str] = (),
    usual: Collection[str] = (),
    selection: Selection | None = None,
    limits: Limits | None = None,
    by_position: Iterable[Sequence[str]] = (),
) -> Reading:
    """Read an event file, given as its content or its path. The format is told by the content.

    Only `columns` are parsed (by default, all), and those of `optional` that the file has. Names
    match whatever their letter case and spaces, and may be `Muon_pt[0]` or `len(Muon_pt)`.
    So are those whose `plain_name` is among `usual`.
    A file that names no columns takes the first list in `by_position` of the right length.

    >>> read_events(b"pt;eta\\n41,5;0,25\\n").sample.columns["pt"].tolist()
    [41.5]
    """
    selection = selection or Selection()
    with opened(source if isinstance(source, bytes) else Path(source), limits or Limits()) as file:
        file.text = selection.text
        with formats.blaming_the_file("compressed"):
            file.unpack()
        format = formats.recognise(file)
        with formats.blaming_the_file(format.name):
            found = format.open(file, table or selection.table)
        file.budget.check_columns(len(found.fields))
        file.budget.check_rows(found.rows or 0)
        found = _tidied(_named(found, by_position, file))
        alike = [f.name for f in found.fields if usual and plain_name(f.name) in usual]
        kept = [*optional, *(name for name in alike if name in names.default_names(found.fields))]
        picks = _picks(found, columns, kept, selection, file)
        with formats.blaming_the_file(format.name):
            loaded = _load(found, picks, file)
    if not found.fields:
        loaded = Sample({name: Column(np.empty(0)) for name in columns or ()})
    sample = selection.apply(loaded) if found.fields else loaded
    if columns is not None:
        unasked = set(selection.inputs()) - {*columns, *kept}
        sample = Sample({name: c for name, c in sample.columns.items() if name not in unasked})
    return Reading(
        sample,
        Report(
            format=format.name,
            table=found.name or None,
            n_rows=len(loaded) or found.rows or 0,
            n_events=len(sample),
            columns=describe(sample),
            in_file=[field.name for field in found.fields if not names.is_index(field.name)],
            lists=[field.name for field in found.fields if names.needs_element(field)],
            skipped=found.skipped,
            notes=file.notes,
        ),
    )


def _named(table: Table, by_position: Iterable[Sequence[str]], file: Source) -> Table:
    if table.named or not table.fields:
        return table
    given = next((list(g) for g in by_position if len(g) == len(table.fields)), None)
    called = given or [field.name for field in table.fields]
    file.note(f"The file names no columns. They were taken, in order, as {listing(called)}.")
    return dataclasses.replace(table, fields=[Field(name) for name in called], named=bool(given))


def _tidied(table: Table) -> Table:
    fields = [dataclasses.replace(field, name=field.name.strip()) for field in table.fields]
    indices = {
        field.name or f"column {position + 1}": "It has no name, like a saved row index."
        for position, field in enumerate(fields)
        if names.is_index(field.name) and field.name not in table.skipped
    }
    return dataclasses.replace(table, fields=fields, skipped=table.skipped | indices)


def _picks(
    table: Table,
    columns: Sequence[str] | None,
    optional: list[str],
    selection: Selection,
    file: Source,
) -> dict[str, names.Pick]:
    """Where in the file each column to load is, by the name that the sample will give it."""
    if not table.fields:
        return {}
    required = [n for n in (*(columns or ()), *selection.inputs()) if n not in selection.derived]
    wanted = [*required, *(name for name in optional if name not in selection.derived)]
    finder = names.Finder(table.fields, taken=set(wanted))
    picks = {name: pick for name in wanted if (pick := finder.find(name))}
    for name in required:
        if name not in picks:
            _refuse_absent(name, table)
    for name, pick in picks.items():
        if pick.part is None and pick.field != name:
            file.note(f"Column {quoted(pick.field)} was taken for {quoted(name)}.")
    if columns is not None:
        return picks
    called = {pick: name for name, pick in picks.items()}
    defaults = [name for name in names.default_names(table.fields) if not names.is_index(name)]
    file.budget.check_columns(len(defaults))
    everything = {called.get(p, name): p for name in defaults if (p := finder.find(name))}
    return everything | picks


def _refuse_absent(name: str, table: Table) -> None:
    if name in table.skipped:
        raise InputError(f"Column {quoted(name)} cannot be used. {table.skipped[name]}")
    if not table.named:
        raise InputError(
            f"The file names none of its {len(table.fields)} columns, so {quoted(name)} cannot be "
            "found. Add a header row, or give all of the reference's columns in their order."
        )
    require_columns([name], [field.name for field in table.fields], "file")


def _load(table: Table, picks: Mapping[str, names.Pick], file: Source) -> Sample:
    called = {p.field: name if p.part is None else p.field for name, p in picks.items()}
    positions = {i: called[f.name] for i, f in enumerate(table.fields) if f.name in called}
    # Each element that is taken out of a list is a new array.
    file.budget.spend(8 * (table.rows or 0) * sum(p.part is not None for p in picks.values()))
    values: dict[str, Values] = {}
    for position, loaded in zip(positions, table.load(positions) if picks else (), strict=True):
        name = table.fields[position].name
        if name in values:
            _require_same(name, values[name], loaded)
            file.note(f"Column {quoted(name)} is there more than once, with the same values.")
        values[name] = loaded
    return Sample({name: _part(values[pick.field], pick) for name, pick in picks.items()})


def _require_same(name: str, first: Values, second: Values) -> None:
    if isinstance(first, Lists) or isinstance(second, Lists) or first.tolist() != second.tolist():
        raise InputError(
            f"Two columns are named {quoted(name)}, and their values differ. Rename one of them."
        )


def _part(values: Values, pick: names.Pick) -> Column:
    if isinstance(values, Column):
        return values
    return values.element(pick.part) if isinstance(pick.part, int) else values.lengths()

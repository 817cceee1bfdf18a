"""Finds the wanted columns in a file's table, loads them and applies the selection."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from shiftwatch_backend.files import formats, names
from shiftwatch_backend.files.limits import Budget
from shiftwatch_backend.files.report import Reading, Report, describe, listing, quoted
from shiftwatch_backend.files.selection import Selection
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Field, Lists, Table, Unreadable, Values
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import plain_name, require_columns
from shiftwatch_stats.sample import Column, Sample


@dataclasses.dataclass(frozen=True)
class Request:
    """The options of `read_events`."""

    table: str | None
    columns: Sequence[str] | None
    optional: Sequence[str]
    usual: Collection[str]
    selection: Selection
    by_position: list[list[str]]


def read(
    content: bytes | Path, budget: Budget, format: formats.Format, request: Request
) -> Reading:
    selection = request.selection
    with ExitStack() as stack, formats.blaming_the_file(format.name):
        file = Source(content, budget, stack, selection.text)
        table = format.open(file, request.table or selection.table)
        budget.check_columns(len(table.fields))
        budget.check_rows(table.rows or 0)
        table = _tidied(_named(table, request.by_position, file))
        plain = [field.name for field in table.fields if request.usual and not field.is_list]
        optional = [*request.optional, *(n for n in plain if plain_name(n) in request.usual)]
        loaded = _load(table, _picks(table, request.columns, optional, selection, file), file)
    for name in (*(request.columns or ()), *selection.inputs()):
        if name in table.skipped and name not in (*loaded.names, *selection.derived):
            _refuse_absent(name, table)
    if table.fields:
        budget.spend(8 * len(loaded) * len(selection.derived))
        sample = selection.apply(loaded)
    else:
        sample = Sample({name: Column(np.empty(0)) for name in request.columns or ()})
    if request.columns is not None:
        unasked = set(selection.inputs()) - {*request.columns, *optional}
        sample = Sample({name: c for name, c in sample.columns.items() if name not in unasked})
    report = Report(
        format=format.name,
        table=table.name or None,
        n_rows=len(loaded) or table.rows or 0,
        n_events=len(sample),
        columns=describe(sample),
        in_file=[field.name for field in table.fields if not names.is_index(field.name)],
        lists=[field.name for field in table.fields if names.needs_element(field)],
        skipped=table.skipped,
        notes=file.notes,
    )
    return Reading(sample, report)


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
    columns = {}
    for name, pick in picks.items():
        if isinstance(found := values[pick.field], Unreadable):
            table.skipped[name] = found.reason
            file.note(f"Column {quoted(name)} was left out. {found.reason}")
        else:
            columns[name] = _part(found, pick)
    return Sample(columns)


def _require_same(name: str, first: Values, second: Values) -> None:
    plain = [values.tolist() for values in (first, second) if isinstance(values, Column)]
    if len(plain) < 2 or plain[0] != plain[1]:
        raise InputError(
            f"Two columns are named {quoted(name)}, and their values differ. Rename one of them."
        )


def _part(values: Column | Lists, pick: names.Pick) -> Column:
    if isinstance(values, Column):
        return values
    return values.element(pick.part) if isinstance(pick.part, int) else values.lengths()

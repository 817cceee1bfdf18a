"""`shiftwatch compare`."""

import json
import math
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from platformdirs import user_cache_path

from shiftwatch.commands import options, verdicts
from shiftwatch.commands.terminal import printable, progress_bar, remark
from shiftwatch_backend.files import Reading, Selection, read_batch, read_reference
from shiftwatch_backend.files.names import folded
from shiftwatch_backend.files.roles import naming
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import Schema, schema_of
from shiftwatch_stats.results import Result
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings

OVER = 1
NOT_JUDGED = 3


def compare(
    reference: Annotated[
        Path, typer.Argument(help="Known-good events.", exists=True, dir_okay=False)
    ],
    data: Annotated[list[Path], typer.Argument(help="The batches.", exists=True, dir_okay=False)],
    features: options.FeaturesOption = None,
    split_by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Make a batch of each value, in order of appearance."),
    ] = None,
    settings: options.SettingsOption = None,
    table: options.TableOption = None,
    as_json: options.JsonOption = False,
    report: options.ReportOption = None,
    fail_above: Annotated[
        float | None, typer.Option(metavar="Z", help="Exit with 1 if a batch or window is over Z.")
    ] = None,
    cut: options.CutOption = None,
    derive: options.DeriveOption = None,
    exposure: Annotated[
        float | None,
        typer.Option(metavar="X", help="Each batch's exposure, for the setting expected_events."),
    ] = None,
) -> None:
    """Test whether the events of each data file look like those of the reference.

    Exit status: 0 done, 2 bad input. With --fail-above: 1 if a batch or window is over it, and
    else 3 if a batch was not judged.
    """
    chosen = options.settings_of(Settings, settings, features)
    selection = options.selection_of(table, cut, derive)
    options.require_writable(report)
    if fail_above is not None and math.isnan(fail_above):
        raise InputError("--fail-above needs a number, such as 3.")
    if exposure is not None and not 0 < exposure < math.inf:
        raise InputError("--exposure needs a positive number.")
    with naming(reference):
        known = read_reference([reference], settings=chosen, selection=selection)
        _tell(reference, known)
        chosen = _without_split_column(chosen, known.sample, split_by)
        schema = schema_of(known.sample, chosen)
    batches = chain.from_iterable(_batches(f, schema, known, selection, split_by) for f in data)
    # Most mistakes show in the first file, and need not wait for torch and the toys.
    batches = chain([next(batches)], batches)

    from shiftwatch_stats.comparison import Comparison

    judged = []
    with progress_bar("Calibrating") as progress:
        comparison = Comparison(known.sample, chosen, progress=progress, cache=_cache())
        if not as_json:
            typer.echo(printable(verdicts.introduction(str(reference), comparison.plan)))
        for label, batch in batches:
            with naming(label):
                judgement = comparison.judge(batch, exposure)
            result = judgement.result
            judged.append((label, result, judgement.details() if report else None))
            if as_json:
                typer.echo(json.dumps({"batch": label, **result.model_dump(mode="json")}))
            else:
                typer.echo(printable(verdicts.in_words(label, result)))
    if report:
        from shiftwatch_frontend.report import comparison_report

        options.write_report(report, comparison_report(str(reference), comparison.plan, judged))
    if fail_above is not None:
        raise typer.Exit(_status([result for _, result, _ in judged], fail_above))


def _cache() -> Path:
    return Path(os.environ.get("SHIFTWATCH_CACHE_DIR") or user_cache_path("shiftwatch"))


def _without_split_column(settings: Settings, reference: Sample, column: str | None) -> Settings:
    """Within a batch that column is constant, so as a feature it would fail every batch."""
    if column is None or settings.features:
        return settings
    default = schema_of(reference, settings).features
    kept = [name for name in default if folded(name) != folded(column)]
    if not kept:
        raise InputError(f"There is no column to test but {column!r}, which splits the batches.")
    return settings if kept == default else settings.model_copy(update={"features": kept})


def _batches(
    file: Path, schema: Schema, reference: Reading, selection: Selection, split_by: str | None
) -> Iterator[tuple[str, Sample]]:
    names = reference.report.in_file
    if split_by is not None:
        split_by = next((name for name in names if folded(name) == folded(split_by)), split_by)
    also = [] if split_by is None else [split_by]
    with naming(file):
        reading = read_batch(file, schema, reference_columns=names, also=also, selection=selection)
    _tell(file, reading)
    if split_by is None or not reading.sample:
        yield str(file), reading.sample
        return
    column = reading.sample.columns[split_by].as_text()
    order = np.argsort(column.values, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(column.values[order])) + 1)
    for rows in sorted(groups, key=lambda rows: rows[0]):
        value = column.take(rows[:1]).tolist()[0]
        yield f"{file}, {split_by} {value or 'missing'}", reading.sample.take(rows)


def _tell(file: Path, reading: Reading) -> None:
    for note in reading.report.notes:
        remark(f"{file}: {note}")


def _status(results: list[Result], limit: float) -> int:
    if any((z := result.worst_z()) is not None and z > limit for result in results):
        return OVER
    return NOT_JUDGED if any(result.z is None for result in results) else 0

"""`shiftwatch search` and `shiftwatch independence`."""

from pathlib import Path
from typing import Annotated

import typer

from shiftwatch.commands.options import (
    CutOption,
    DeriveOption,
    FeaturesOption,
    JsonOption,
    ReportOption,
    SettingsOption,
    TableOption,
    require_writable,
    selection_of,
    settings_of,
    write_report,
)
from shiftwatch.commands.terminal import printable, progress_bar, remark
from shiftwatch_backend.files import Selection
from shiftwatch_backend.files.roles import naming
from shiftwatch_backend.searches.reading import interval, read_for
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.search.independence import independence_of
from shiftwatch_stats.search.results import Independence, SearchResult
from shiftwatch_stats.search.settings import IndependenceSettings, SearchSettings

Data = Annotated[Path, typer.Argument(metavar="DATA", help="An event file.")]


def search(
    data: Data,
    resonant: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column in which a signal is bunched.")
    ],
    region: Annotated[str, typer.Option(metavar="LOW,HIGH", help="The signal region.")],
    reference: Annotated[
        Path | None,
        typer.Option(metavar="SIMULATION", help="Simulated background. Without it: plain CWoLa."),
    ] = None,
    sidebands: Annotated[
        str | None, typer.Option(metavar="LOW,HIGH", help="The sidebands' outer limits.")
    ] = None,
    features: FeaturesOption = None,
    settings: SettingsOption = None,
    table: TableOption = None,
    cut: CutOption = None,
    derive: DeriveOption = None,
    json: JsonOption = False,
    report: ReportOption = None,
) -> None:
    """Is there a second process in DATA, bunched in one column?"""
    limits = {"region": region} | ({"sidebands": sidebands} if sidebands else {})
    intervals = {name: interval(text, f"--{name}") for name, text in limits.items()}
    options = settings_of(SearchSettings, settings, features, resonant=resonant, **intervals)
    selection = selection_of(table, cut, derive)
    require_writable(report)
    events = _read(data, options, selection)
    simulation = reference and _read(reference, options, selection)

    from shiftwatch_stats.search import run

    with progress_bar("Training") as progress:
        result = run.search(events, simulation, progress=progress, **dict(options))
    typer.echo(result.model_dump_json() if json else printable(_search_text(result)))
    if report:
        from shiftwatch_frontend.searches.report import search_report

        write_report(
            report, search_report(data.name, reference.name if reference else None, result)
        )


def independence(
    data: Data,
    first: Annotated[str, typer.Argument(metavar="COLUMN")],
    second: Annotated[str, typer.Argument(metavar="OTHER")],
    settings: SettingsOption = None,
    table: TableOption = None,
    cut: CutOption = None,
    derive: DeriveOption = None,
    json: JsonOption = False,
    report: ReportOption = None,
) -> None:
    """Are two columns of DATA independent?"""
    options = settings_of(IndependenceSettings, settings, None, columns=(first, second))
    selection = selection_of(table, cut, derive)
    require_writable(report)
    result = independence_of(_read(data, options, selection), options)
    text = "\n".join([*_verdict(result), *result.notes])
    typer.echo(result.model_dump_json() if json else printable(text))
    if report:
        from shiftwatch_frontend.searches.report import independence_report

        write_report(report, independence_report(data.name, result))


def _read(
    path: Path, settings: SearchSettings | IndependenceSettings, selection: Selection
) -> Sample:
    with naming(path):
        sample, report = read_for(path, settings, selection=selection)
    for note in report.notes:
        remark(f"{path}: {note}")
    return sample


def _verdict(result: Independence) -> list[str]:
    return [
        f"Z = {result.z:.2f}, p = {result.p_value:.2g} "
        f"(asymptotic {result.asymptotic_p_value:.2g}, "
        f"by {result.permutations:,} permutations {result.permutation_p_value:.2g})",
        f"Mutual information of {result.rows.name} and {result.columns.name}: "
        f"{result.mutual_information:.3g} nats in {result.n_events:,} events",
        *[result.finding] * (result.z >= 3),
    ]


def _search_text(result: SearchResult) -> str:
    lines = [
        *_verdict(result),
        f"{result.classifier} on {', '.join(result.features)}; {result.n_region:,} events in the "
        f"region, {result.n_sidebands:,} in the sidebands",
        *([result.decorrelation.text] if result.decorrelation else []),
        *result.notes,
        "",
        f"{'method':<38}{'λ':>5}{'ε':>7}{'Z':>7}{'p':>10}{'seen':>9}{'expected':>10}",
    ]
    for method in result.methods:
        cells = [
            (method.decorrelation, "g", 5),
            (method.efficiency, "g", 7),
            (method.z, ".2f", 7),
            (method.p_value, ".2g", 10),
            (method.seen, "d", 9),
            (method.expected, ".1f", 10),
        ]
        numbers = "".join(("" if v is None else format(v, f)).rjust(n) for v, f, n in cells)
        lines.append(f"{method.name:<38}{numbers}  {method.note or ''}".rstrip())
    return "\n".join(lines)

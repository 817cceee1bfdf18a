"""Options that several subcommands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import BaseModel, ValidationError

from shiftwatch_stats.errors import InputError

if TYPE_CHECKING:
    from shiftwatch_backend.files import Selection


FeaturesOption = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Columns to test. Default: all but the bookkeeping ones."),
]
SettingsOption = Annotated[
    str | None, typer.Option(metavar="JSON", help="""Test settings, such as '{"scan": false}'.""")
]
TableOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The table to read, in files with several.")
]
CutOption = Annotated[
    str | None, typer.Option(metavar="FORMULA", help="Keep only these events, as in 'pt > 20'.")
]
DeriveOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=FORMULA", help="Add a column, as in 'pt=hypot(px, py)'."),
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one result per line as JSON, and nothing else.")
]
ReportOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", dir_okay=False, help="Write a self-contained HTML report."),
]


def settings_of[Model: BaseModel](
    model: type[Model], text: str | None, features: str | None, **more: Any
) -> Model:
    """The settings that `--settings` and `--features` give, with `more` on top."""
    try:
        given = json.loads(text or "{}")
    except ValueError as error:
        raise InputError(
            f"--settings is not JSON: {error}. Write it as in --settings '{{\"seed\": 1}}'."
        ) from None
    if not isinstance(given, dict):
        raise InputError("""--settings must be a JSON object, as in --settings '{"seed": 1}'.""")
    if features is not None:
        given["features"] = [name.strip() for name in features.split(",") if name.strip()]
    return validated(model, given | more)


def selection_of(table: str | None, cut: str | None, derive: list[str] | None) -> Selection:
    """The selection that `--table`, `--cut` and `--derive` give."""
    from shiftwatch_backend.files import Selection

    derived = {}
    for definition in derive or ():
        name, _, formula = definition.partition("=")
        if not formula or formula.startswith("="):
            raise InputError(f"--derive {definition!r} needs a name, as in 'pt=hypot(px, py)'.")
        derived[name.strip()] = formula
    return validated(Selection, {"table": table, "cut": cut, "derived": derived})


def validated[Model: BaseModel](model: type[Model], fields: dict[str, Any]) -> Model:
    """The model with these fields, or an error that names each wrong one."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc']))!r}: " * bool(fault["loc"])
            + (
                "there is no such setting"
                if fault["type"] == "extra_forbidden"
                else fault["msg"].removeprefix("Value error, ").rstrip(".")
            )
            for fault in error.errors()
        ]
        raise InputError(f"{'; '.join(faults)}.") from None


def write_report(report: Path, html: str) -> None:
    try:
        report.write_text(html, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"The report {report} cannot be written: {error.strerror}.") from None


def require_writable(report: Path | None) -> None:
    """Refuse a report that has nowhere to go, before the work is done."""
    if report is not None and not report.parent.is_dir():
        raise InputError(f"The folder {str(report.parent)!r} for the report does not exist.")

"""Options that several subcommands share."""

import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from shiftwatch_stats.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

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
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one result per line as JSON, and nothing else.")
]
ReportOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", dir_okay=False, help="Write a self-contained HTML report."),
]


def settings_of(model: type[Model], text: str | None, features: str | None, **more: Any) -> Model:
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


def validated(model: type[Model], fields: dict[str, Any]) -> Model:
    """The model with these fields, or an error that names each wrong one."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc']))!r}: "
            + (
                "there is no such setting"
                if fault["type"] == "extra_forbidden"
                else fault["msg"].removeprefix("Value error, ").rstrip(".")
            )
            for fault in error.errors()
        ]
        raise InputError(f"{'; '.join(faults)}.") from None


def require_writable(report: Path | None) -> None:
    """Refuse a report that has nowhere to go, before the work is done."""
    if report is not None and not report.parent.is_dir():
        raise InputError(f"The folder {str(report.parent)!r} for the report does not exist.")

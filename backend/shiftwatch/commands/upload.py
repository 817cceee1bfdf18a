"""`shiftwatch upload`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from shiftwatch.client import Client
from shiftwatch.commands.options import TableOption
from shiftwatch.commands.terminal import printable, remark
from shiftwatch.errors import BAD_INPUT, Refused
from shiftwatch_stats.errors import InputError

RunOption = Annotated[int | None, typer.Option(metavar="N", help="The run number.")]
SourceOption = Annotated[str | None, typer.Option(metavar="NAME", help="The builder node.")]
ExposureOption = Annotated[
    float | None, typer.Option(metavar="X", help="Each file's luminosity or live time.")
]
ConditionOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The running condition, such as cosmics.")
]


def upload(
    monitor: Annotated[str, typer.Argument(help="The monitor's name.")],
    files: Annotated[list[Path], typer.Argument(help="The batches.", exists=True, dir_okay=False)],
    run: RunOption = None,
    sequence: Annotated[
        int | None, typer.Option(metavar="N", help="The first file's; further files count up.")
    ] = None,
    exposure: ExposureOption = None,
    condition: ConditionOption = None,
    source: SourceOption = None,
    taken_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="In ISO 8601, or as Unix time.")
    ] = None,
    table: TableOption = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Wait this long for each verdict.")
    ] = 0,
    patience: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Retry this long in an outage.")
    ] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print each batch as JSON.")] = False,
) -> None:
    """Send each file to a monitor as one batch. Sending a file again is safe.

    SHIFTWATCH_URL and SHIFTWATCH_TOKEN name the service. Exit status: 0 all sent, 2 a file was
    refused, 4 the service is unavailable.
    """
    refused = False
    with Client(patience=patience) as client:
        for index, file in enumerate(files):
            try:
                batch = client.upload(
                    monitor,
                    file,
                    run=run,
                    sequence=None if sequence is None else sequence + index,
                    source=source,
                    taken_at=taken_at,
                    exposure=exposure,
                    condition=condition,
                    table=table,
                    wait=wait,
                )
            except InputError as error:
                if isinstance(error, Refused) and error.status in (401, 403, 404):
                    raise
                remark(f"Error: {file}: {error}")
                refused = True
                continue
            for note in (batch.get("read") or {}).get("notes", ()):
                remark(f"{file}: {note}")
            typer.echo(json.dumps(batch) if as_json else printable(f"{file}: {_summary(batch)}"))
    if refused:
        raise typer.Exit(BAD_INPUT)


def _summary(batch: dict[str, Any]) -> str:
    result = batch.get("result")
    if result is None:
        verdict = batch.get("error") or batch["status"]
    elif result["z"] is None:
        verdict = f"not judged: {result['reason']}"
    else:
        verdict = f"Z = {result['z']:.2f}, p = {result['p_value']:.2g}"
    return f"batch {batch['id']}, {batch['n_events']:,} events, {verdict}"

"""`shiftwatch monitors`."""

from pathlib import Path
from typing import Annotated

import typer

from shiftwatch import monitor_files
from shiftwatch.client import Client
from shiftwatch.commands.terminal import printable, remark
from shiftwatch.errors import BAD_INPUT, Refused
from shiftwatch_backend.files.roles import naming
from shiftwatch_backend.monitors.schemas import NewMonitor

monitors = typer.Typer(
    no_args_is_help=True,
    help="Keep monitors in a TOML file. SHIFTWATCH_URL and SHIFTWATCH_TOKEN name the service.",
)


@monitors.command("list")
def list_monitors() -> None:
    """Print each monitor's name, state and subsystem."""
    with Client(patience=5) as client:
        for monitor in client.items("/api/monitors"):
            typer.echo("\t".join(printable(monitor[key]) for key in ("name", "state", "subsystem")))


@monitors.command()
def export(names: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None) -> None:
    """Print the named monitors, or all, as TOML."""
    with Client(patience=5) as client:
        replies = map(client.monitor, names) if names else client.items("/api/monitors")
        typer.echo(monitor_files.to_toml(map(monitor_files.of_reply, replies)).encode(), nl=False)


@monitors.command()
def apply(
    file: Annotated[
        Path, typer.Argument(help="As `export` prints it.", exists=True, dir_okay=False)
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
) -> None:
    """Create or change monitors so that they match a file. None is ever deleted."""
    with naming(file):
        wanted = monitor_files.from_toml(file.read_bytes())
    refused = False
    with Client(patience=5) as client:
        present = {m["name"]: monitor_files.of_reply(m) for m in client.items("/api/monitors")}
        for monitor in wanted:
            try:
                outcome = _apply(client, present.pop(monitor.name, None), monitor, dry_run)
                typer.echo(f"{monitor.name}: {outcome}")
            except Refused as error:
                remark(f"Error: {monitor.name}: {error}")
                refused = True
    if present:
        remark(f"Not in the file, and left as they are: {', '.join(present)}.")
    if refused:
        raise typer.Exit(BAD_INPUT)


def _apply(client: Client, present: NewMonitor | None, wanted: NewMonitor, dry_run: bool) -> str:
    # A field that is unset goes as null, which restores its default.
    fields = wanted.model_dump(mode="json", exclude={"name"})
    if present is None:
        if not dry_run:
            client.create_monitor(wanted.name, **fields)
        return "would be created" if dry_run else "created"
    if not (changed := monitor_files.differences(present, wanted)):
        return "unchanged"
    if not dry_run:
        client.update_monitor(wanted.name, **fields)
    return f"{'would change' if dry_run else 'changed'} {', '.join(changed)}"

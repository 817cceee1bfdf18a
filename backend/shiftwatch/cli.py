"""The `shiftwatch` command. Only the subcommand that runs is imported, so that help is quick."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from shiftwatch.commands.terminal import remark
from shiftwatch.errors import BAD_INPUT, UNAVAILABLE, Unavailable
from shiftwatch_stats.errors import InputError

# name: ("module:function or Typer" in shiftwatch.commands, the line in `shiftwatch --help`)
COMMANDS: dict[str, tuple[str, str]] = {
    "demo": ("demo:demo", "Try it all with a simulated detector."),
    "serve": ("serve:serve", "Run the API and the pages."),
    "worker": ("worker:worker", "Run a cluster's jobs."),
    "compare": ("compare:compare", "Test event files against a reference, with no server."),
    "upload": ("upload:upload", "Send event files to a monitor."),
    "watch": ("watch:watch", "Send each finished file of a folder to a monitor."),
    "monitors": ("monitors:monitors", "List monitors, or export and apply them as TOML."),
    "search": ("search:search", "Look for a resonance in an event file, with no server."),
    "independence": ("search:independence", "Test whether two columns are independent."),
    "users": ("accounts:users_command", "Add, list and remove users."),
    "tokens": ("accounts:tokens_command", "Issue, list and revoke tokens."),
    "backup": ("installation:backup", "Save the installation to one file."),
    "restore": ("installation:restore", "Fill an empty installation from a backup."),
    "migrate": ("installation:migrate", "Bring the database to this release's schema."),
    "health": ("installation:health", "Check that a worker on this host is alive."),
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    atexit.register(gc.freeze)  # Collecting all that torch imported would delay the exit.
    # Threads that spin while they wait for each other would starve other commands and lanes.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        _application(chosen=arguments[0] if arguments else None)(arguments, "shiftwatch")
    except (InputError, Unavailable) as error:
        remark(f"Error: {error}")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else UNAVAILABLE)


def _application(chosen: str | None) -> typer.Typer:
    application = typer.Typer(
        callback=_shiftwatch,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, (target, summary) in COMMANDS.items():
        command = _load(target) if name == chosen else lambda: None
        if isinstance(command, typer.Typer):
            application.add_typer(command, name=name)
        elif callable(command):
            application.command(name, short_help=summary)(command)
    return application


def _load(target: str) -> object:
    module, attribute = target.split(":")
    return getattr(importlib.import_module(f"shiftwatch.commands.{module}"), attribute)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(importlib.import_module("importlib.metadata").version("shiftwatch"))
        raise typer.Exit


def _shiftwatch(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Data-quality monitoring for particle physics, with calibrated p-values."""

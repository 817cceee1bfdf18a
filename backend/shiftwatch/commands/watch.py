"""`shiftwatch watch`."""

import contextlib
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from shiftwatch.client import Client
from shiftwatch.commands.options import TableOption
from shiftwatch.commands.terminal import remark
from shiftwatch.commands.upload import ConditionOption, ExposureOption, RunOption, SourceOption
from shiftwatch.errors import BAD_INPUT, Unavailable
from shiftwatch.watching import journal
from shiftwatch.watching.folder import Folder
from shiftwatch.watching.pattern import Pattern
from shiftwatch.watching.watcher import Watcher


def watch(
    monitor: Annotated[str, typer.Argument(help="The monitor's name.")],
    folder: Annotated[
        Path, typer.Argument(help="Where files appear.", exists=True, file_okay=False)
    ],
    pattern: Annotated[
        str,
        typer.Option(
            help="The files' names, such as 'run{run}_ls{sequence}.root'. It may also hold "
            "{source}, {condition}, {taken_at}, *, ? and /."
        ),
    ] = "*",
    settle: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="How long a finished file stays unchanged."),
    ] = 2,
    once: Annotated[bool, typer.Option("--once", help="Stop when no file is left.")] = False,
    journal_path: Annotated[
        Path | None,
        typer.Option("--journal", metavar="FILE", help="Where to remember what was sent."),
    ] = None,
    run: RunOption = None,
    source: SourceOption = None,
    exposure: ExposureOption = None,
    condition: ConditionOption = None,
    table: TableOption = None,
) -> None:
    """Send each finished file of a folder to a monitor, exactly once.

    It rides out an outage, a refused file and its own restart. SHIFTWATCH_URL and
    SHIFTWATCH_TOKEN name the service.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watched = Folder(folder.resolve(), Pattern(pattern), settle)
    options = {"run": run, "source": source, "exposure": exposure, "condition": condition}
    with Client(patience=60 if once else 0) as client:
        # A wrong name or token ends it at once, but the service may well start later.
        with contextlib.suppress(*() if once else [Unavailable]):
            client.monitor(monitor)
        path = journal_path or journal.default_path(client.url, monitor, watched.path, pattern)
        with journal.opened(path) as sent, contextlib.suppress(KeyboardInterrupt):
            watcher = Watcher(client, monitor, watched, sent, options | {"table": table}, _log)
            _log(f"Watching {watched.path / pattern} for {monitor}; {len(sent.sent)} sent before.")
            watcher.run(once=once)
            if watcher.refused:
                raise typer.Exit(BAD_INPUT)


def _log(text: str) -> None:
    remark(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}")

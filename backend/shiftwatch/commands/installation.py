"""Commands that look after an installation: migrate, back up, restore, check."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from shiftwatch.commands.terminal import remark
from shiftwatch_backend.database import migrate as schema
from shiftwatch_backend.errors import Refusal
from shiftwatch_backend.opening import config_from_environment, open_service
from shiftwatch_backend.service import Service
from shiftwatch_backend.system import backup as backups
from shiftwatch_backend.system.status import live_workers
from shiftwatch_stats.errors import InputError


def migrate() -> None:
    """Create the database's tables, or bring them to this release's schema."""
    with opened(upgrade=True):
        remark("The database is up to date.")


def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The zip file to write.")],
    events: Annotated[
        bool, typer.Option(help="Without them, only the events that retention keeps are saved.")
    ] = True,
) -> None:
    """Save the whole installation to one file. The service may go on running."""
    if file.exists():
        raise InputError(f"{file} exists, and a backup overwrites nothing. Choose another name.")
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {file.parent}. Create it, or choose another.")
    with opened() as service:
        remark(f"Saved to {file}: {backups.back_up(service, file, events=events)}.")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `backup`.")],
) -> None:
    """Fill an empty installation, embedded or cluster, from a backup of either."""
    with opened(upgrade=True) as service:
        remark(f"Restored {backups.restore(service, file)}.")


def health() -> None:
    """Exit with 0 if a worker on this host has reported lately, and with 1 if none has."""
    host = socket.gethostname()
    with opened() as service, service.reading() as session:
        lanes = sorted({worker.lane for worker in live_workers(session) if worker.host == host})
    remark(f"Lanes at work on {host}: {', '.join(lanes) or 'none'}.")
    raise typer.Exit(0 if lanes else 1)


@contextmanager
def opened(*, upgrade: bool = False) -> Iterator[Service]:
    """The installation that the environment names. Its refusals become plain messages."""
    ready = schema.migrate if upgrade else schema.require_current
    try:
        with closing(open_service(config_from_environment(), ready)) as service:
            yield service
    except Refusal as error:
        raise InputError(str(error)) from None
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(": ".join([*map(str, problem["loc"]), cause])) from None
    except OSError as error:
        raise InputError(f"{error.filename or 'Writing failed'}: {error.strerror}.") from None

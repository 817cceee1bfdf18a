from typing import Annotated

import typer

from shiftwatch import server
from shiftwatch_backend.opening import config_from_environment


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
) -> None:
    """Run the API and the pages.

    By itself this is a whole installation, on SQLite. With SHIFTWATCH_DATABASE_URL and
    SHIFTWATCH_BROKER_URL set, it leaves the jobs to `shiftwatch worker`.
    """
    server.serve(config_from_environment(), host, port)

import os
import signal
import tempfile
import threading
from pathlib import Path
from typing import Annotated

import structlog
import typer
from fastapi import FastAPI

from shiftwatch import server
from shiftwatch.client import Client
from shiftwatch.demo import daq, switches
from shiftwatch_backend.accounts import tokens
from shiftwatch_backend.accounts.roles import Role
from shiftwatch_backend.accounts.schemas import NewToken
from shiftwatch_backend.config import Config


def demo(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    interval: Annotated[
        float, typer.Option(min=0.2, max=3600, help="Seconds between a chamber's batches.")
    ] = 2,
) -> None:
    """Run Shiftwatch with a simulated drift-tube detector, whose faults you can switch on.

    It ignores all SHIFTWATCH_ variables, and its data folder is deleted when it stops.
    """
    for name in [name for name in os.environ if name.upper().startswith("SHIFTWATCH_")]:
        del os.environ[name]
    # The detector posts to this very process, never through a site's proxy.
    os.environ["no_proxy"] = "*"
    # Unlike the default action, an exception lets the folder be deleted.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stop, active = threading.Event(), switches.all_off()

    def run_detector(client: Client) -> None:
        try:
            daq.take_data(client, active, interval, stop)
        except Exception:
            if not stop.is_set():
                structlog.get_logger().exception("the simulated detector has failed")
                signal.raise_signal(signal.SIGINT)

    def prepare(app: FastAPI) -> None:
        switches.install(app, active)
        with app.state.service.writing() as session:
            issued = tokens.issue(session, NewToken(name="simulated-daq", role=Role.EXPERT), "demo")
        client = Client(app.state.config.public_url, issued.token)
        threading.Thread(target=run_detector, args=[client], daemon=True).start()

    typer.echo("This is a demo with a simulated detector. Ctrl-C stops it and deletes its data.")
    with tempfile.TemporaryDirectory(prefix="shiftwatch-demo-") as folder:
        config = Config(data_dir=Path(folder), keep_events_bytes="500MB", log_level="warning")
        try:
            server.serve(config, host, port, prepare)
        finally:
            stop.set()

from contextlib import closing
from typing import Annotated

import typer

from shiftwatch_backend.errors import CannotStart
from shiftwatch_backend.jobs.tables import LANES
from shiftwatch_backend.opening import config_from_environment, open_service, require_own_folder
from shiftwatch_backend.system import logs
from shiftwatch_worker import cluster


def worker(
    lanes: Annotated[str, typer.Option(help="The lanes to work on.")] = ",".join(LANES),
) -> None:
    """Run a cluster's jobs: judging, calibrating and searching.

    Start one for each GPU, chosen with CUDA_VISIBLE_DEVICES, or for every few cores. It needs the
    same SHIFTWATCH_DATABASE_URL, SHIFTWATCH_BROKER_URL and SHIFTWATCH_DATA_DIR as `serve`.
    """
    names = {name.strip() for name in lanes.split(",")}
    if unknown := names - {*LANES}:
        raise CannotStart(f"There is no lane {min(unknown)!r}. The lanes are {', '.join(LANES)}.")
    config = config_from_environment()
    if config.embedded:
        raise CannotStart(
            "A worker needs SHIFTWATCH_BROKER_URL and SHIFTWATCH_DATABASE_URL. "
            "Without them `shiftwatch serve` runs the jobs by itself."
        )
    logs.configure(config)
    with closing(open_service(config)) as service:
        require_own_folder(service)
        cluster.work(service, tuple(lane for lane in LANES if lane in names))

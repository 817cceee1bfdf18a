"""Upload and list times with a thousand results and with a million."""

import argparse
import itertools
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from sqlalchemy import insert

from shiftwatch_backend.config import Config
from shiftwatch_backend.opening import open_service
from shiftwatch_backend.runs.tables import Tally
from tests.service.history import RUN_LENGTH, START, write_history
from tests.support.events import expo_csv
from tests.support.service import ok, running
from tests.support.waiting import wait_until

REPEATS = 40
BATCHES = "/api/monitors/expo/batches"
LISTS = {
    "monitors": "/api/monitors",
    "newest 100 batches": BATCHES,
    "100 batches from the far end": f"{BATCHES}?after=500",
    "100 batches of the first run": f"{BATCHES}?run=0",
    "failed batches": f"{BATCHES}?status=failed",
    "whole trend": "/api/monitors/expo/trend?points=250",
    "alarms": "/api/alarms",
    "newest run": "/api/runs?limit=1",
    "references": "/api/references",
    "metrics": "/metrics",
}


def fill(service, n_results):
    """Rows are written directly, without members or findings: judging a million takes hours."""
    monitor = service.add_monitor("expo", expo_csv(20_000, 0), {"window": 1, "toys": 200})
    url = service.env.get("SHIFTWATCH_DATABASE_URL")
    with closing(open_service(Config(data_dir=service.data_dir, database_url=url))) as direct:
        service.serve.stop()
        write_history(direct, "expo", np.random.default_rng(0).normal(size=n_results))
        tally = {"monitor_id": monitor["id"], "started_at": START, "ended_at": START}
        with direct.writing() as session:
            runs = range(n_results // RUN_LENGTH + 1)
            session.execute(insert(Tally), [tally | {"run": run} for run in runs])
            if url:
                session.connection().exec_driver_sql(
                    f"SELECT setval('batches_id_seq', {n_results}); ANALYZE"
                )
    service.serve.start()
    service.upload("expo", expo_csv(2000, 1), wait=600)
    for lane in ("calibration", "analysis"):
        wait_until(lambda lane=lane: not service.queue(lane)["unfinished"], "quiet", 600)


def milliseconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def measure(services):
    """The installations take turns, so that the machine's drift affects them alike."""
    times = {name: [[] for _ in services] for name in ("upload", "upload to verdict", *LISTS)}
    events, sequences = expo_csv(2000, 2), itertools.count()
    for _, (index, service) in itertools.product(range(REPEATS), enumerate(services)):
        for name, wait in (("upload", 0), ("upload to verdict", 60)):
            labels = {"run": 10**6, "sequence": next(sequences), "wait": wait}
            times[name][index].append(
                milliseconds(service.api.post, BATCHES, params=labels, content=events)
            )
            ok(service.api.post(BATCHES, params=labels | {"wait": 60}, content=events))
        for name, path in LISTS.items():
            times[name][index].append(milliseconds(service.api.get, path))
    return {name: list(map(statistics.median, samples)) for name, samples in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["embedded", "cluster"], help="default: both")
    parser.add_argument("--quick", action="store_true", help="50,000 results for a million")
    arguments = parser.parse_args()
    sizes = (1000, 50_000 if arguments.quick else 1_000_000)
    for mode in [arguments.mode] if arguments.mode else ["embedded", "cluster"]:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            services = [stack.enter_context(running(mode, Path(folder, str(n)))) for n in sizes]
            for service, size in zip(services, sizes, strict=True):
                fill(service, size)
            print(f"\n| {mode}, median ms | {sizes[0]:,} results | {sizes[1]:,} |\n|---|---|---|")
            for name, (few, many) in measure(services).items():
                print(f"| {name} | {few:.1f} | {many:.1f} |", flush=True)


if __name__ == "__main__":
    main()

"""The readers, registering a large reference, the command's start-up, and `compare`.

python -m benchmarks.files [read] [register] [start] [compare] [--quick]
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from shiftwatch import Client, read_events
from shiftwatch_backend.files import isolation
from tests.files.forms import content
from tests.support.service import SHIFTWATCH, Service

FORMS = (
    *("csv", "decimal commas", "whitespace", "gzip", "parquet", "arrow file", "json records"),
    *("json lines", "npz", "hdf5 columns", "ttree", "rntuple"),
)


def events(rows, columns=8, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values, columns=[f"f{index}" for index in range(columns)])


def seconds(call, repetitions):
    """The median."""
    times = []
    for _ in range(repetitions):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def table(*rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    print("\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)


def read(_folder, quick):
    large = 20_000 if quick else 100_000
    rows = [("format", "2,000 × 8, ms", f"{large:,} × 8, ms")]
    frames = {50: events(2000), 3: events(large)}
    for form in FORMS:
        cells = []
        for repetitions, frame in frames.items():
            file = content(form, frame)
            assert len(read_events(file).sample) == len(frame)
            cells.append(f"{1000 * seconds(lambda f=file: read_events(f), repetitions):.1f}")
        rows.append((form, *cells))
    table(*rows)


def register(folder, quick):
    """Through REST. Memory is the growth of `serve` and of the process that reads for it."""
    n = 1_000_000 if quick else 10_000_000
    reference = pa.table(events(n))
    writers = {"Parquet": pyarrow.parquet.write_table, "CSV": pyarrow.csv.write_csv}
    rows = [
        (f"{n:,} × 8", "file, MB", "s", "peak MB", "of the values", "other requests meanwhile, ms")
    ]
    for name, write in writers.items():
        write(reference, file := folder / "reference")
        with Service(folder / name) as service, Client(service.url, service.token) as client:
            client.add_reference("warm-up", events(200))
            before = _memory(service)
            peak, waits, start = 0, [], time.perf_counter()
            with ThreadPoolExecutor() as pool:
                reply = pool.submit(client.add_reference, "large", file)
                while not reply.done():
                    peak = max(peak, _memory(service) - before)
                    waits.append(1000 * seconds(lambda s=service: s.api.get("/api/monitors"), 1))
                    time.sleep(0.02)
            took = time.perf_counter() - start
            assert reply.result()["n_events"] == n
            service.serve.kill()
        sizes = f"{file.stat().st_size / 1e6:.0f}", f"{took:.1f}", f"{peak / 1e6:.0f}"
        meanwhile = f"median {statistics.median(waits):.0f}, worst {max(waits):.0f}"
        rows.append((name, *sizes, f"{peak / reference.nbytes:.2f}×", meanwhile))
    table(*rows)


def _memory(service):
    serve, *children = service.serve.family()
    total = serve.memory_info().rss
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            if isolation.__name__ in " ".join(child.cmdline()):
                total += child.memory_info().rss
    return total


def _run(*command, **options):
    subprocess.run(command, check=True, capture_output=True, **options)


def start(_folder, quick):
    commands = {
        "`shiftwatch --help`": (SHIFTWATCH, "--help"),
        "`shiftwatch compare --help`": (SHIFTWATCH, "compare", "--help"),
        "`shiftwatch upload --help`": (SHIFTWATCH, "upload", "--help"),
        "`import torch`, for comparison": (sys.executable, "-c", "import torch"),
    }
    times = {name: seconds(lambda c=c: _run(*c), 1 if quick else 5) for name, c in commands.items()}
    table(("start-up", "s"), *((name, f"{value:.2f}") for name, value in times.items()))


def compare(folder, quick):
    sizes = [(8000, 1000, 1), (50_000, 2000, 1), (50_000, 2000, 50), (1_000_000, 16_000, 1)]
    rows = [("reference", "batches", "first, s", "repeated, s")]
    for index, (n_reference, n, batches) in enumerate(sizes[:1] if quick else sizes):
        events(n_reference, 6).to_parquet(folder / "reference")
        data = events(n * batches, 6, seed=1).assign(batch=np.arange(n * batches) // n)
        data.to_parquet(folder / "data")
        command = SHIFTWATCH, "compare", "reference", "data", "--split-by", "batch", "--json"
        env = os.environ | {"SHIFTWATCH_CACHE_DIR": str(folder / f"cache-{index}")}
        times = [seconds(lambda c=command, e=env: _run(*c, cwd=folder, env=e), 1) for _ in range(2)]
        rows.append((f"{n_reference:,} × 6", f"{batches} of {n:,}", *(f"{t:.1f}" for t in times)))
    table(*rows)


def main():
    parts = {part.__name__: part for part in (read, register, start, compare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), arguments.quick)


if __name__ == "__main__":
    main()

"""What each feature of the statistics costs: python -m benchmarks.features [STUDY...]"""

import ctypes
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import ON_GPU, median_seconds, shown, timed, without_replay
from benchmarks.validate.dimuons import dimuons
from benchmarks.validate.tools import Monitor, table
from benchmarks.workloads import WORKLOADS
from shiftwatch_stats.comparison import compare
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.engine import check_reference
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings
from shiftwatch_stats.solving import solve


def per_batch(monitor, draw, repeats=15):
    """The time to judge a fresh batch, with the window that it ends."""
    length, fits = monitor.model.plan.window, []
    batches = iter([Sample.of(draw()) for _ in range(length + repeats)])

    def step():
        fits[:] = [*fits, monitor.judge(next(batches)).fit][-length:]
        return len(fits) == length and monitor.window(fits)

    median_seconds(step, length)
    return median_seconds(step, repeats)


def family_costs(rng):
    """On `mid` the reference holds a window of four."""
    workload, rows = WORKLOADS["mid"], []
    reference = workload.draw(rng, workload.n_reference)
    variants = {
        "kernel members": {"scan": False},
        "with the scan": {},
        "and the window": {"window": 8},
    }
    for name, changes in variants.items():
        monitor = Monitor(reference, workload.settings(toys=100, **changes))
        rows.append([name, shown(per_batch(monitor, lambda: workload.draw(rng, workload.n)))])
    return table(["`mid`", "live batch"], rows)


def megabytes(call):
    """How far a call raises the memory in use. For Linux with glibc."""

    def kilobytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    if ON_GPU:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        with without_replay():  # A replay's memory was taken before.
            call()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    call()
    return (kilobytes("VmHWM") - before) / 1000


def live_fits(workload, rng):
    """Calls that fit a batch: as given, ten times as large, and against ten times the reference."""

    def live(family, batch):
        return solve(family, Encoded(family, batch), len(batch))

    larger = replace(workload, n_reference=10 * workload.n_reference)
    usual, tenfold = (w.prepare(*w.samples(rng), scan=False).family for w in (workload, larger))
    batch, large = (Sample.of(workload.draw(rng, gain * workload.n)) for gain in (1, 10))
    return [partial(live, *each) for each in ((usual, batch), (usual, large), (tenfold, batch))]


def warm_seconds(call):
    """A first call also pays for memory that the process has not had before."""
    call()
    return timed(call)[0]


def growth(rng, names=("expo", "tube", "mid")):
    """The cases take turns, so that the machine's drift reaches all alike."""
    rows = []
    for name in names:
        calls = live_fits(WORKLOADS[name], rng)
        turns = [list(map(warm_seconds, calls)) for _ in range(5 if name == "large" else 15)]
        pairs = zip(np.median(turns, 0), map(megabytes, calls), strict=True)
        rows.append([name, *(f"{shown(seconds)}, {size:,.0f} MB" for seconds, size in pairs)])
    return table(["live batch", "as given", "10 × n", "10 × N_R"], rows)


def large_growth(rng):
    """Only if asked for: on two cores it takes up to an hour, and 16 GB."""
    return growth(rng, ["large"])


def others(rng):
    reference = dimuons(rng, 50_000)
    monitor = Monitor(reference, Settings(toys=100))
    faulty = dimuons(rng, 1000)
    faulty["pt1"] *= 1.1
    judged, other, million = (
        monitor.judge(faulty),
        dimuons(rng, 50_000),
        rng.exponential(size=10**6),
    )
    calls = {
        "a faulty batch, with findings": (lambda: monitor.judge(faulty), 9),
        "the numbers behind its plots": (judged.details, 9),
        "the reference's health check": (
            lambda: check_reference(Sample.of(reference), Settings()),
            3,
        ),
        "50,000 against 50,000, 6 features": (lambda: compare(reference, other), 1),
        "1,000,000 against 200,000, 1 feature": (
            lambda: compare(million[:200_000] * 1.01, million),
            1,
        ),
    }
    return table(
        ["", "time"], [[name, shown(median_seconds(*call))] for name, call in calls.items()]
    )


if __name__ == "__main__":
    studies = {s.__name__: s for s in (family_costs, growth, others, large_growth)}
    for name in sys.argv[1:] or list(studies)[:-1]:
        print(studies[name](np.random.default_rng(2)), end="\n\n", flush=True)

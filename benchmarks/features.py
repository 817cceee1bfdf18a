"""What each feature of the statistics costs: python -m benchmarks.features [STUDY...]"""

import ctypes
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.speed import median_seconds, shown, timed
from benchmarks.validate.dimuons import dimuons
from benchmarks.validate.tools import Monitor, table
from benchmarks.workloads import WORKLOADS
from shiftwatch_stats.comparison import compare
from shiftwatch_stats.engine import check_reference
from shiftwatch_stats.live import Encoded
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings
from shiftwatch_stats.solving import solve
from tests.support.events import csv_bytes
from tests.support.service import Service
from tests.support.waiting import wait_until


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

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    call()
    return (kilobytes("VmHWM") - before) / 1000


def growth(rng):
    rows = []
    for name in ("expo", "tube", "mid"):
        workload, cells = WORKLOADS[name], []
        for reference_gain, gains in ((1, (1, 10)), (10, (1,))):
            sized = replace(workload, n_reference=reference_gain * workload.n_reference)
            family = sized.prepare(*sized.samples(rng), scan=False).family
            for gain in gains:
                batch = Sample.of(workload.draw(rng, gain * workload.n))

                def live(family=family, batch=batch):
                    return solve(family, Encoded(family, batch), len(batch))

                cells.append(f"{shown(median_seconds(live, 15))}, {megabytes(live):.0f} MB")
        rows.append([name, *cells])
    return table(["live batch", "as given", "10 × n", "10 × N_R"], rows)


def defaults(rng):
    reference = dimuons(rng, 50_000)
    wide, run = rng.standard_normal((50_000, 100)), {"run": np.arange(50_000) % 20}
    cases = {
        "6 features, 1,000 events": (reference, {}, lambda: dimuons(rng, 1000)),
        "6 features, 5,700 events": (reference, {}, lambda: dimuons(rng, 5700)),
        "20 runs": (reference | run, {}, lambda: dimuons(rng, 1000)),
        "a tolerance": (
            reference,
            {"tolerances": {"pt1": {"scale": 0.01}}},
            lambda: dimuons(rng, 1000),
        ),
        "100 features": (wide, {}, lambda: rng.standard_normal((1000, 100))),
    }
    rows = []
    for name, (events, settings, draw) in cases.items():
        prepare, monitor = timed(lambda e=events, s=settings: Monitor(e, Settings(**s), stages=1))
        first, _ = timed(lambda m=monitor, d=draw: m.judge(d()))
        rows.append([name, shown(prepare), shown(prepare + first), shown(per_batch(monitor, draw))])
    return table(["defaults, N_R = 50,000", "prepare", "first verdict", "live batch"], rows)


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


def interfaces(rng):
    """A service that has been running gets a new monitor, and its first batch at once."""
    rows = []
    for n in (1000, 5700):
        reference, *batches = (csv_bytes(**dimuons(rng, size)) for size in (50_000, *[n] * 20))
        with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
            wait_until(lambda s=service: _devices_known(s), "the lanes' processes")
            times = _through_rest(service, reference, batches)
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("reference.csv", "batch.csv")]
            for file, content in zip(files, (reference, batches[0]), strict=True):
                file.write_bytes(content)
            command = Service(folder, cache_dir=folder)
            times += [timed(lambda c=command, f=files: _compare(c, f))[0] for _ in range(2)]
        rows.append([f"{n:,} events", *map(shown, times)])
    header = ["REST: first verdict", "next verdicts", "batch page", "`compare`", "repeated"]
    return table(["defaults, N_R = 50,000", *header], rows)


def _compare(command, files):
    assert '"z"' in command.run("compare", *files, "--json").stdout


def _devices_known(service):
    return sum(bool(w["device"]) for w in service.api.get("/api/system").json()["workers"]) > 1


def _through_rest(service, reference, batches):
    def first():
        service.add_monitor("m", reference)
        return service.judge("m", batches[0])

    seconds, batch = timed(first)
    assert batch["result"]["z"] is not None
    unsent = iter(batches[1:])

    def verdict():
        assert service.upload("m", next(unsent), wait=120)["status"] == "done"

    median_seconds(verdict, 8)  # The windows ask for their toys.
    return [
        seconds,
        median_seconds(verdict, 11),
        median_seconds(lambda: service.api.get(f"/batches/{batch['id']}").raise_for_status(), 9),
    ]


if __name__ == "__main__":
    studies = {s.__name__: s for s in (family_costs, growth, defaults, others, interfaces)}
    for name in sys.argv[1:] or studies:
        print(studies[name](np.random.default_rng(2)), end="\n\n", flush=True)

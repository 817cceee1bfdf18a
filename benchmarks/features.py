"""What each feature of the statistics costs from Python: python -m benchmarks.features"""

from dataclasses import replace

import numpy as np

from benchmarks.speed import median_seconds, shown, timed
from benchmarks.validate.dimuons import dimuons
from benchmarks.validate.tools import Monitor, table
from benchmarks.workloads import WORKLOADS
from shiftwatch_stats.comparison import compare
from shiftwatch_stats.engine import check_reference
from shiftwatch_stats.live import Encoded, solve
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings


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


def growth(rng):
    rows = []
    for name in ("expo", "tube", "mid"):
        workload, cells = WORKLOADS[name], []
        for reference_gain, gains in ((1, (1, 10)), (10, (1,))):
            sized = replace(workload, n_reference=reference_gain * workload.n_reference)
            family = sized.prepare(*sized.samples(rng), scan=False).family
            for gain in gains:
                batch = Sample.of(workload.draw(rng, gain * workload.n))
                seconds = median_seconds(
                    lambda f=family, b=batch: solve(f, Encoded(f, b), len(b)), 9
                )
                cells.append(shown(seconds))
        rows.append([name, *cells])
    return table(["live batch", "as given", "10 × n", "10 × N_R"], rows)


def defaults(rng):
    reference = dimuons(rng, 50_000)
    wide, run = rng.standard_normal((50_000, 100)), {"run": np.arange(50_000) % 20}
    cases = {
        "6 features, 1,000 events": (reference, {}, lambda: dimuons(rng, 1000)),
        "6 features, 1,400 events": (reference, {}, lambda: dimuons(rng, 1400)),
        "6 features, 8,000 events": (reference, {}, lambda: dimuons(rng, 8000)),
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


if __name__ == "__main__":
    for study in (family_costs, growth, defaults, others):
        print(study(np.random.default_rng(2)), end="\n\n", flush=True)

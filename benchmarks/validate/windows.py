"""Eight batches of the one-dimensional benchmark, each with a peak too small to see alone."""

from functools import partial

import numpy as np

from benchmarks.validate.peaks import EXPO, RUNG, expo_batch, expo_monitor
from benchmarks.validate.tools import (
    LEVEL_OF_Z3,
    generator,
    kernel_levels,
    mean_and_error,
    t_of,
    table,
)
from shiftwatch_stats.engine import judge
from shiftwatch_stats.plan import Rung
from shiftwatch_stats.sample import Sample

BATCHES = 8
PEAKS = {"narrow": (3, 4, 0.01), "broad": (13, 4, 0.64)}
METHODS = [
    "sum of t",
    "one fit of all 16,000 events",
    "aggregated",
    "one fit of all 16,000 events, with scan",
    "aggregated, with scan (the default window)",
]


def window_power(trials, reference):
    rng = generator("windows", reference)
    monitor = expo_monitor(rng, window=BATCHES, stages=2)
    window_toys = monitor.toys(RUNG.model_copy(update={"batches": BATCHES}))
    whole_toys = monitor.toys(Rung(size=BATCHES * EXPO.n, rate=True))
    batch_toys = monitor.toys(RUNG)
    summed_toys = batch_toys[rng.integers(len(batch_toys), size=(20_000, BATCHES))].sum(1)
    found = []
    for peak in PEAKS.values():
        sums, windows, wholes = [], [], []
        for _ in range(trials):
            batches = [expo_batch(rng, *peak) for _ in range(BATCHES)]
            judged = [monitor.judge(batch) for batch in batches]
            sums.append(np.sum([t_of(each.result) for each in judged], 0))
            windows.append(monitor.window([each.fit for each in judged]))
            whole = Sample.of(np.concatenate(batches))
            wholes.append(judge(monitor.model, monitor.calibration, whole, BATCHES).result)
        levels = [
            kernel_levels(summed_toys, sums),
            kernel_levels(whole_toys, [t_of(whole) for whole in wholes]),
            kernel_levels(window_toys, [t_of(window) for window in windows]),
            *(-np.log([each.p_value for each in tests]) for tests in (wholes, windows)),
        ]
        found.append(np.mean(np.array(levels) >= LEVEL_OF_Z3, 1))
    return found


def power(each, scale):
    found = np.array(list(each(partial(window_power, round(80 * scale)), range(10))))
    return table(
        ["", *PEAKS],
        [[name, *map(mean_and_error, found[:, :, i].T)] for i, name in enumerate(METHODS)],
    )

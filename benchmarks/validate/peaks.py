"""The published one-dimensional benchmark: an exponential with Poisson counts, and small peaks."""

from functools import partial

import numpy as np

from benchmarks.validate.tools import (
    LEVEL_OF_Z3,
    Monitor,
    generator,
    kernel_levels,
    mean_and_error,
    t_of,
    table,
)
from benchmarks.workloads import WORKLOADS
from shiftwatch_stats.plan import Rung

EXPO = WORKLOADS["expo"]
RUNG = Rung(size=EXPO.n, rate=True)
PEAKS = [(7, 4, 0.01), (18, 4, 0.16), (13, 4, 0.64), (10, 6.4, 0.16), (90, 1.6, 0.16)]
# From the toys published with Grosso and Letizia, arXiv:2408.12296.
PUBLISHED_MEANS = [57.56, 25.02, 13.44, 8.37, 5.17]
PUBLISHED_DEVIATIONS = [10.31, 6.84, 4.94, 3.85, 3.05]


def expo_monitor(rng, stages=None, **changes):
    settings = EXPO.settings(expected_events=EXPO.n, **changes)
    return Monitor(EXPO.draw(rng, EXPO.n_reference), settings, stages)


def expo_batch(rng, count=0, position=0, width=1, slope=1):
    background = rng.exponential(1 / slope, rng.poisson(EXPO.n))
    return np.concatenate([background, rng.normal(position, width, rng.poisson(count))])


def null_t(batches, reference):
    rng = generator("null", reference)
    monitor = expo_monitor(rng, scan=False, toys=100)
    return np.array([t_of(monitor.judge(expo_batch(rng)).result) for _ in range(batches)])


def null_of_t(each, scale):
    t = np.array(list(each(partial(null_t, round(200 * scale)), range(20))))
    deviations = np.sqrt(np.square(t - t.mean((0, 1))).mean(1))
    return table(
        ["σ", *EXPO.widths],
        [
            ["mean", *(mean_and_error(column, 2) for column in t.mean(1).T)],
            ["published", *PUBLISHED_MEANS],
            ["standard deviation", *(mean_and_error(column, 2) for column in deviations.T)],
            ["published", *PUBLISHED_DEVIATIONS],
        ],
    )


def peak_power(batches, reference, stages=None):
    """P(Z ≥ 3) for each signal, without and with the scan."""
    rng = generator("power", reference)
    monitor = expo_monitor(rng, stages)
    found = []
    for signal in [*PEAKS, (0, 0, 1, 1.08)]:
        results = [monitor.judge(expo_batch(rng, *signal)).result for _ in range(batches)]
        alone = kernel_levels(monitor.toys(RUNG), [t_of(result) for result in results])
        found.append([np.mean(alone >= LEVEL_OF_Z3), np.mean([r.z >= 3 for r in results])])
    return found


def power(each, scale):
    found = np.array(list(each(partial(peak_power, round(400 * scale)), range(10))))
    return table(
        ["N(S), position, width", *(", ".join(map(str, peak)) for peak in PEAKS), "8 % slope"],
        [
            [name, *(mean_and_error(column) for column in found[:, :, index].T)]
            for index, name in enumerate(["kernel members", "kernel and scan members"])
        ],
    )

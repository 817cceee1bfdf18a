"""Does the combination of widths stay near whichever single width is best for a signal?"""

from functools import partial

import numpy as np

from benchmarks.validate.tools import Monitor, generator, table
from shiftwatch_stats.settings import Settings

N_REFERENCE, N = 25_000, 1000


def _cluster(rng, events):
    count = 22 if events.shape[1] < 10 else 36
    events[:count] = rng.normal(0.8 if events.shape[1] < 10 else 0.3, 0.2, (count, events.shape[1]))


def _shift(rng, events):
    events[:, :3] += 0.1 if events.shape[1] < 10 else 0.13


def _correlation(rng, events):
    strength = 0.2 if events.shape[1] < 10 else 0.35
    events[:, 1] = strength * events[:, 0] + np.sqrt(1 - strength**2) * events[:, 1]


def _tail(rng, events):
    events[:30] *= 1.9 if events.shape[1] < 10 else 1.6


SIGNALS = {"cluster": _cluster, "shift": _shift, "correlation": _correlation, "tail": _tail}


def fired(features, trials, reference):
    """For each signal, how often each width and their combination reach p ≤ 0.01."""
    rng = generator("widths", features, reference)
    monitor = Monitor(rng.standard_normal((N_REFERENCE, features)), Settings(scan=False), stages=2)
    found = []
    for change in SIGNALS.values():
        p = []
        for _ in range(trials):
            change(rng, events := rng.standard_normal((N, features)))
            result = monitor.judge(events).result
            p.append([*(member.p_value for member in result.members), result.p_value])
        found.append(np.mean(np.array(p) <= 0.01, 0))
    return found


def combination(each, scale):
    rows = []
    for features in (5, 21):
        found = np.mean(list(each(partial(fired, features, round(100 * scale)), range(4))), 0)
        for name, rates in zip(SIGNALS, found, strict=True):
            rows.append([features, name, *(f"{rate:.2f}" for rate in rates)])
    return table(["features", "signal", "5 %", "25 %", "50 %", "75 %", "95 %", "combined"], rows)

"""Taking and showing times."""

import statistics
import time
from unittest.mock import patch

import torch

from shiftwatch_stats import solving

ON_GPU = torch.cuda.is_available()


def timed(call):
    """The seconds that a call takes, and what it returns."""
    start = time.perf_counter()
    value = call()
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - start, value


def median_seconds(call, repeats):
    return statistics.median(timed(call)[0] for _ in range(repeats))


def steady_seconds(call, seconds=5):
    """The median of as many calls as fill some seconds: a shared machine has slow spells."""
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        times.append(timed(call)[0])
    return statistics.median(times)


def shown(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    raise AssertionError


def without_replay():
    """Live fits take the plain loop on a GPU too, where their steps and memory can be seen."""
    return patch.object(solving, "replayed", return_value=None)

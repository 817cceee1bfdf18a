"""Bins by quantiles, as many as the events can fill."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

TOP_FRACTION = 0.005


def rank_edges(smallest: float) -> Floats:
    """Inner edges of score ranks from 0 to 1, with at least the fraction `smallest` in each bin.

    A signal is a small part of the events and sits at the highest scores, so the bins narrow.
    """
    top = min(max(smallest, TOP_FRACTION), 0.5)
    return 1 - np.geomspace(0.5, top, 1 + int(top <= 0.2) + int(top <= 0.03))


def quantile_edges(values: Floats, bins: int) -> Floats:
    """Inner edges of up to `bins` bins of similar content. Ties never leave one nearly empty."""
    distinct, counts = np.unique(values, return_counts=True)
    below = np.cumsum(counts) - counts
    edges: list[float] = []
    start, share = 0, len(values) / bins
    for left in range(bins, 1, -1):
        index = int(np.searchsorted(below, start + (len(values) - start) / left - 0.5))
        index = min(index, len(distinct) - 1)
        if min(below[index] - start, len(values) - below[index]) < share / 2:
            break
        edges.append(distinct[index])
        start = int(below[index])
    return np.array(edges)


def region_edges(y: Floats, region: tuple[float, float], bins: int) -> Floats:
    """Inner edges of about `bins` bins: the region's limits, and quantiles between them."""
    low, high = region
    parts = [y[y < low], y[(low <= y) & (y < high)], y[y >= high]]
    edges = [limit for limit, side in ((low, parts[0]), (high, parts[2])) if len(side)]
    for part in filter(len, parts):
        edges.extend(quantile_edges(part, max(1, round(bins * len(part) / len(y)))))
    return np.unique(edges)


def interval_labels(edges: Floats) -> list[str]:
    """Distinct names for the bins that the inner edges make."""
    digits = next((d for d in range(4, 17) if len({f"{e:.{d}g}" for e in edges}) == len(edges)), 17)
    text = [f"{edge:.{digits}g}" for edge in edges]
    if not text:
        return ["all"]
    return [f"below {text[0]}", *(f"{a} to {b}" for a, b in pairwise(text)), f"from {text[-1]}"]


def cross(rows: Codes, columns: Codes, shape: tuple[int, int]) -> NDArray[Any]:
    """The contingency table of two arrays of bin numbers."""
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)

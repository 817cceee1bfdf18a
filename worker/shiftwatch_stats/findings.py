"""Where a batch differs: the scan's strongest regions, sharpened to plain ranges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.events import Array
from shiftwatch_stats.family import Family
from shiftwatch_stats.results import Finding
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.scan import half_g
from shiftwatch_stats.wording import describe, sentence

_MOST_FINDINGS, _MOST_IN_A_FEATURE = 6, 3
# A finding after the first needs this much evidence, after the price of looking in many places.
_WORTH_TELLING = 3.0
# One feature is the simpler explanation, so a pair must do clearly better.
_PAIR_HANDICAP = 1.0


@dataclass(frozen=True)
class Place:
    """A finding, with the rows that lie in it."""

    finding: Finding
    rows: Array


def strengths(family: Family, evidence: Tensor) -> tuple[Array, Array]:
    """Each region's log of prior · e^(G/2), and the largest in each histogram."""
    scan = family.scan
    scores = (evidence[:, 0] + scan.log_prior).cpu().numpy()
    starts = np.flatnonzero(np.diff(scan.histogram, prepend=-1))
    best = np.full(len(scan.grid.starts) - 1, -np.inf)
    np.maximum.at(best, scan.histogram[starts], np.maximum.reduceat(scores, starts))
    best[len(scan.grid.axes) :] -= _PAIR_HANDICAP
    return scores, best


def places(family: Family, sample: Sample, counts: Array, evidence: Tensor) -> list[Place]:
    """Strongest first. The reference is scaled to the events seen, so these are about shape."""
    grid = family.scan.grid
    scores, best = strengths(family, evidence)
    alone = best[: len(grid.axes)]
    found: list[tuple[float, Place]] = []
    told: set[int] = set()
    for histogram in np.argsort(-best)[: 8 * _MOST_FINDINGS].tolist():
        if (found and best[histogram] < _WORTH_TELLING) or len(found) >= 2 * _MOST_FINDINGS:
            break
        features = grid.members(histogram)
        if len(features) == 1:
            found += _in_feature(family, sample, counts, histogram, scores)
        elif not told.intersection(features):
            if alone[features].max() > max(_WORTH_TELLING, best[histogram] / 2):
                continue
            region = int(np.where(family.scan.histogram == histogram, scores, -np.inf).argmax())
            found.append(
                (
                    best[histogram],
                    _place(
                        family,
                        sample,
                        counts,
                        histogram,
                        family.scan.region(region),
                        evidence_of(family, scores, region),
                    ),
                )
            )
        told.update(features)
    found.sort(key=lambda scored: -scored[0])
    return [place for _, place in found[:_MOST_FINDINGS]]


def evidence_of(family: Family, scores: Array, region: int) -> float:
    return float(scores[region] - family.scan.log_prior[region])


def _in_feature(
    family: Family, sample: Sample, counts: Array, feature: int, scores: Array
) -> list[tuple[float, Place]]:
    scan = family.scan
    regions = np.flatnonzero(scan.histogram == feature)
    taken = np.zeros(scan.grid.axes[feature].size, bool)
    found: list[tuple[float, Place]] = []
    for region in regions[np.argsort(-scores[regions])[:60]].tolist():
        if found and (scores[region] < _WORTH_TELLING or len(found) == _MOST_IN_A_FEATURE):
            break
        cells = scan.region(region)
        if not taken[cells].any():
            cells = _sharpest(family, counts, feature, cells, len(sample))
            taken[cells] = True
            strength = evidence_of(family, scores, region)
            found.append((scores[region], _place(family, sample, counts, feature, cells, strength)))
    return found


def _sharpest(family: Family, counts: Array, feature: int, cells: Array, n_events: int) -> Array:
    """The interval within these cells that differs most, unless they are a scattered set."""
    if len(cells) == 1 or np.ptp(cells) >= len(cells):
        return cells
    grid, size = family.scan.grid, family.events.effective_size
    cuts = np.unique(np.linspace(0, len(cells), 64).round().astype(int))
    low, high = (cuts[ends] for ends in np.triu_indices(len(cuts), 1))
    seen, share = (
        np.concatenate([[0], np.cumsum(grid.part(vector, feature)[cells])])
        for vector in (counts, family.cell_shares)
    )
    inside = torch.from_numpy(seen[high] - seen[low]), torch.from_numpy(share[high] - share[low])
    g = half_g(inside[0], size * inside[1], n_events / (n_events + size)).numpy()
    # Of equally good intervals, take the shortest.
    best = int((g * (1 - 1e-6 * (high - low) / len(cells))).argmax())
    return cells[low[best] : high[best]]


def _place(
    family: Family, sample: Sample, counts: Array, histogram: int, cells: Array, strength: float
) -> Place:
    grid = family.scan.grid
    seen = int(grid.part(counts, histogram).ravel()[cells].sum())
    expected = float(grid.part(family.cell_shares, histogram).ravel()[cells].sum() * len(sample))
    features = grid.members(histogram)
    sides = [cells]
    if len(features) == 2:
        bins = np.divmod(cells, grid.n_bins[features[1]])
        sides = [
            np.flatnonzero(np.isin(grid.bins[i], b)) for i, b in zip(features, bins, strict=True)
        ]
    axes = [grid.axes[i] for i in features]
    inside = np.ones(len(sample), bool)
    for axis, side in zip(axes, sides, strict=True):
        inside &= np.isin(axis.of(sample.columns[axis.feature]), side, kind="table")
    parts = [
        describe(axis, side, sample.columns[axis.feature].take(inside), excess=seen > expected)
        for axis, side in zip(axes, sides, strict=True)
    ]
    finding = Finding(
        features=[axis.feature for axis in axes],
        text=sentence([words for _, words in parts], seen, expected),
        direction="excess" if seen > expected else "deficit",
        ranges=[part for part, _ in parts],
        seen=seen,
        expected=expected,
        local_z=float(np.sqrt(2 * max(strength, 0))),
    )
    return Place(finding, np.flatnonzero(inside))

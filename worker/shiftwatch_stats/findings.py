"""Where a batch differs: the scan's strongest regions, sharpened to plain ranges."""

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
# A finding after the first needs this score: G/2, less the price of looking in many places.
_WORTH_TELLING = 3.0
# One feature is the simpler explanation, so a pair must do clearly better.
_PAIR_HANDICAP = 1.0


@dataclass(frozen=True)
class Place:
    """A finding, with the rows that lie in it."""

    finding: Finding
    rows: Array
    score: float


class Survey:
    """The scan's view of some events. The reference is scaled to them, so it is about shape."""

    def __init__(
        self, family: Family, sample: Sample, counts: Array, evidence: Tensor, plain: Tensor
    ) -> None:
        """`evidence` allows for harmless variation and says what counts; `plain` ranks that."""
        self._family, self._sample, self._counts = family, sample, counts
        self._scan, self._grid = family.scan, family.scan.grid
        self._evidence = plain[:, 0].cpu().numpy()
        scores = self._scan.scores(evidence)
        scores = torch.where(scores > _WORTH_TELLING, self._scan.scores(plain), scores)
        self._scores = scores[:, 0].cpu().numpy()
        histogram = self._scan.histogram
        starts = np.flatnonzero(np.diff(histogram, prepend=-1))
        self.best = np.full(len(self._grid.starts) - 1, -np.inf)
        """The highest score in each histogram."""
        np.maximum.at(self.best, histogram[starts], np.maximum.reduceat(self._scores, starts))
        self.best[len(self._grid.axes) :] -= _PAIR_HANDICAP

    def places(self) -> list[Place]:
        """Strongest first."""
        found: list[Place] = []
        told: set[int] = set()
        for histogram in np.argsort(-self.best).tolist():
            score, features = self.best[histogram], self._grid.members(histogram)
            if (found and score < _WORTH_TELLING) or len(found) >= 2 * _MOST_FINDINGS:
                break
            if len(features) == 1:
                found += self._in_feature(histogram)
            elif told.intersection(features) or self._explained_by(features, score):
                continue
            else:
                region = int(self._strongest(histogram)[0])
                found.append(self._place(region, self._scan.region(region, self._counts), score))
            told.update(features)
        return sorted(found, key=lambda place: -place.score)[:_MOST_FINDINGS]

    def _explained_by(self, features: list[int], score: float) -> bool:
        return bool(self.best[features].max() > max(_WORTH_TELLING, score / 2))

    def _strongest(self, histogram: int) -> Array:
        regions = np.flatnonzero(self._scan.histogram == histogram)
        return np.asarray(regions[np.argsort(-self._scores[regions])[:60]])

    def _in_feature(self, feature: int) -> list[Place]:
        taken = np.zeros(self._grid.axes[feature].size, bool)
        found: list[Place] = []
        for region in self._strongest(feature).tolist():
            score = float(self._scores[region])
            if found and (score < _WORTH_TELLING or len(found) == _MOST_IN_A_FEATURE):
                break
            if not taken[cells := self._scan.region(region, self._counts)].any():
                cells = self._sharpest(feature, cells)
                taken[cells] = True
                found.append(self._place(region, cells, score))
        return found

    def _sharpest(self, feature: int, cells: Array) -> Array:
        """The interval within these cells that differs most, unless they are a scattered set."""
        if len(cells) == 1 or np.ptp(cells) >= len(cells):
            return cells
        n_events, size = len(self._sample), self._family.events.effective_size
        cuts = np.unique(np.linspace(0, len(cells), 64).round().astype(int))
        low, high = (cuts[ends] for ends in np.triu_indices(len(cuts), 1))
        seen, share = (
            np.concatenate([[0], np.cumsum(self._grid.part(vector, feature)[cells])])
            for vector in (self._counts, self._family.cell_shares)
        )
        inside = (torch.from_numpy(sums[high] - sums[low]) for sums in (seen, size * share))
        g = half_g(next(inside), next(inside), n_events / (n_events + size)).abs().numpy()
        # Of equally good intervals, take the shortest.
        best = int((g * (1 - 1e-6 * (high - low) / len(cells))).argmax())
        return cells[low[best] : high[best]]

    def _place(self, region: int, cells: Array, score: float) -> Place:
        grid, columns, histogram = self._grid, self._sample.columns, self._scan.histogram[region]
        seen = int(grid.part(self._counts, histogram).ravel()[cells].sum())
        share = grid.part(self._family.cell_shares, histogram).ravel()[cells].sum()
        expected, features = float(share * len(self._sample)), grid.members(histogram)
        sides = [cells]
        if len(features) == 2:
            bins = zip(features, np.divmod(cells, grid.n_bins[features[1]]), strict=True)
            sides = [np.flatnonzero(np.isin(grid.bins[i], chosen)) for i, chosen in bins]
        axes = [grid.axes[i] for i in features]
        inside = np.ones(len(self._sample), bool)
        for axis, side in zip(axes, sides, strict=True):
            inside &= np.isin(axis.of(columns[axis.feature]), side, kind="table")
        parts = [
            describe(axis, side, columns[axis.feature].take(inside), excess=seen > expected)
            for axis, side in zip(axes, sides, strict=True)
        ]
        finding = Finding(
            features=[axis.feature for axis in axes],
            text=sentence([words for _, words in parts], seen, expected),
            direction="excess" if seen > expected else "deficit",
            ranges=[part for part, _ in parts],
            seen=seen,
            expected=expected,
            local_z=float(np.sqrt(2 * abs(self._evidence[region]))),
        )
        return Place(finding, np.flatnonzero(inside), score)

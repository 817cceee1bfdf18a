"""What a narrow region is held against: where the reference is smooth, all that lies around it.

A narrow region holds few reference events, and their noise hides a small peak. A bell many times
as wide predicts its count better, unless the reference has fine structure there.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage, special
from torch import Tensor

from shiftwatch_stats.cells import LADDER, Cells
from shiftwatch_stats.events import Array
from shiftwatch_stats.regions import Scale
from shiftwatch_stats.scan import Scan, half_g

_SURROUNDING_WIDTH = 14
# At a mean deviance of 2, smoothing adds as much bias as it removes noise.
_NEIGHBOURS, _MEAN_DEVIANCE, _OWN_DEVIANCE = 65, 1.8, 10


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Region i expects `ratio[i]` times the reference's count in region `source[i]`."""

    source: Tensor
    ratio: Tensor

    @classmethod
    def choose(cls, scan: Scan, counts: Array) -> Surroundings:
        """`counts` are the reference's, in each cell."""
        lengths = np.full(len(counts), np.nan)
        for start, axis in zip(scan.grid.starts, scan.grid.axes, strict=False):
            lengths[start : start + axis.size] = _lengths(axis)
        columns = np.column_stack([counts, lengths])
        sums = scan.sums(torch.from_numpy(columns).to(scan.weights))
        count, length = sums.double().cpu().numpy().T
        source, ratio = np.arange(len(count)), np.ones(len(count))
        wide = np.flatnonzero(scan.width == _SURROUNDING_WIDTH)
        if len(wide):
            narrow = np.flatnonzero((scan.width > 0) & (scan.scale == Scale.NARROW))
            middle = scan.middles
            around = wide[
                np.searchsorted((middle[wide][1:] + middle[wide][:-1]) / 2, middle[narrow])
            ]
            part = length[narrow] / length[around]
            smooth = _smooth(count[narrow], part * count[around])
            smooth &= scan.histogram[narrow] == scan.histogram[around]
            source[narrow[smooth]], ratio[narrow[smooth]] = around[smooth], part[smooth]
        return cls(
            torch.from_numpy(source).to(scan.cells),
            torch.from_numpy(ratio).to(scan.weights)[:, None],
        )

    def expected(self, reference: Tensor) -> Tensor:
        return reference.index_select(0, self.source).mul_(self.ratio)

    def half_g(self, seen: Tensor, reference: Tensor, odds: Tensor | float) -> Tensor:
        """G/2 in each region, for a batch that should be `odds` times as large as the reference."""
        odds = self.ratio * odds
        return half_g(seen, reference.index_select(0, self.source), odds.div_(odds + 1))


def _lengths(axis: Cells) -> Array:
    """The cells' lengths within a continuous feature's usual range, and else NaN."""
    lengths = np.full(axis.size, np.nan)
    if not axis.discrete and len(usual := np.diff(axis.edges[LADDER:-LADDER])):
        lengths[LADDER + 1 : LADDER + 1 + len(usual)] = usual / usual.max()
    return lengths


def _smooth(counts: Array, predicted: Array) -> Array:
    """Where the prediction fits, in the region itself and on average in its neighbours."""
    known = predicted > 0
    deviance = np.ones(len(counts))
    deviance[known] = 2 * special.kl_div(counts[known], predicted[known])
    nearby = ndimage.uniform_filter1d(deviance, _NEIGHBOURS)
    return np.asarray(known & (deviance < _OWN_DEVIANCE) & (nearby < _MEAN_DEVIANCE))

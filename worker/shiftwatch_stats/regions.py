"""The regions that the scan tries, as weights on cells, each with its prior probability."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy import ndimage

from shiftwatch_stats.cells import LADDER, Cells
from shiftwatch_stats.events import Array

# Bells from this share of a feature's cells on are wide.
_WIDE = 1 / 300
# Each bell's standard deviation in cells, and its prior.
_BELLS = {1: 1, 2: 1, 4: 1, 8: 0.6, 14: 1, 24: 1, 40: 1, 70: 2, 128: 1.5, 256: 0.5}
_BOXES = ((1, 1), (2, 2), (4, 4), (8, 8), (16, 16), (2, 8), (8, 2))
# A narrow deficit is mostly a gap, and those have regions of their own.
_EXCESS_SHARE, _NARROW_EXCESS_SHARE = 0.7, 0.9


class Scale(IntEnum):
    """The scan member that a region belongs to."""

    NARROW = 0
    WIDE = 1
    PAIRS = 2


@dataclass(frozen=True)
class Regions:
    """Regions of one shape. `cells` and `weights` are (regions, cells in each); 0 pads them.

    `bulk` runs from 0 in a feature's empty tails to 1 in its peak. `width` is a bell's, in cells.
    """

    scale: Scale
    prior: float
    cells: Array
    weights: Array
    bulk: Array | float = 0.5
    excess_share: float = _EXCESS_SHARE
    width: int = 0

    def priors(self) -> Array:
        """(regions, 2): an excess can come anywhere, but a deficit needs events to lose."""
        bulk = np.broadcast_to(0.15 + 1.7 * self.bulk, len(self.cells))
        both = np.column_stack([self.excess_share * (2 - bulk), (1 - self.excess_share) * bulk])
        return np.asarray(self.prior * both / both.sum())


def gap_regions(axis: Cells) -> Regions:
    """Each cell as the end of a run of empty cells. A dead strip has sharp edges, unlike a bell."""
    cells = np.arange(axis.size)[:, None]
    return Regions(Scale.NARROW, 0.08, cells, np.ones(cells.shape), excess_share=1e-12)


def feature_regions(axis: Cells, counts: Array) -> Iterator[Regions]:
    """Single cells, bells of every width, slopes, and the places where no value should be."""
    cells = np.arange(axis.size)
    excess = _EXCESS_SHARE if axis.discrete else _NARROW_EXCESS_SHARE
    yield replace(_sets(Scale.NARROW, 1, cells[:, None]), excess_share=excess, width=1)
    yield _sets(Scale.NARROW, 0.1, cells[-1:, None])
    # All cells together test the rate.
    yield _sets(Scale.WIDE, 0.2, cells[None])
    if axis.labels is not None:
        yield _sets(Scale.NARROW, 0.1, cells[-2:-1, None])
        return
    numeric = cells[:-1]
    for depth in (0, 4, 8):
        outer = LADDER + 1 - depth
        yield _sets(Scale.NARROW, 0.04, np.stack([numeric[:outer], numeric[-outer:]]))
    if axis.discrete:
        yield _sets(Scale.NARROW, 0.1, np.setdiff1d(numeric, axis.atom_cells)[None])
    usual = len(numeric) - 2 * LADDER
    bulk = ndimage.uniform_filter1d(counts[:-1], usual // 32 + 1) * usual / (2 * counts.sum())
    for width in _BELLS:
        if width <= usual / 5:
            yield _bells(width, width / usual, bulk.clip(0, 1))
    if usual > 3:
        # A change of gain, offset or resolution tilts or widens the whole distribution.
        along = np.clip((numeric - LADDER) / usual, 0, 1)
        slopes = np.stack([along**1.5, (1 - along) ** 3, np.square(2 * along - 1)]) + 1e-6
        yield Regions(Scale.WIDE, 0.5, np.broadcast_to(numeric, slopes.shape), slopes)


def pair_regions(rows: int, columns: int) -> Iterator[Regions]:
    """Boxes in a grid of `rows` by `columns`, half a box apart."""
    shapes = {(min(a, max(1, rows // 2)), min(b, max(1, columns // 2))) for a, b in _BOXES}
    for height, width in sorted(shapes):
        corners = _offsets(rows, height)[:, None] * columns + _offsets(columns, width)
        box = np.arange(height)[:, None] * columns + np.arange(width)
        yield _sets(Scale.PAIRS, 1, corners.reshape(-1, 1) + box.ravel())


def _offsets(length: int, size: int) -> Array:
    return np.unique([*range(0, length - size, max(1, size // 2)), length - size])


def _sets(scale: Scale, prior: float, cells: Array) -> Regions:
    return Regions(scale, prior, cells, np.ones(cells.shape))


def _bells(width: int, share: float, bulk: Array) -> Regions:
    narrow = share < _WIDE
    reach = np.arange(-int(2.5 * width), int(2.5 * width) + 1)
    middles = np.arange(0, len(bulk), width if narrow else max(1, width // 2))
    cells = middles[:, None] + reach
    # Few events lie in a narrow bell, and the best weights for those are flatter than the peak.
    shape = np.exp(-0.5 * ((reach / (1.25 * width)) ** 4 if narrow else (reach / width) ** 2))
    weights = shape * (shape > 0.02) * ((cells >= 0) & (cells < len(bulk)))
    cells = np.clip(cells, 0, len(bulk) - 1)
    scale, excess = (Scale.NARROW, _NARROW_EXCESS_SHARE) if narrow else (Scale.WIDE, _EXCESS_SHARE)
    return Regions(scale, _BELLS[width], cells, weights, bulk[middles], excess, width)

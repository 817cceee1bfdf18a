"""The regions that the scan tries, as weights on cells, each with its prior probability."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from shiftwatch_stats.cells import LADDER, Cells
from shiftwatch_stats.events import Array

# Bell-shaped regions from this share of a feature's cells on are wide.
_WIDE = 1 / 300
_BOXES = ((1, 1), (2, 2), (4, 4), (8, 8), (16, 16), (2, 8), (8, 2))


class Scale(IntEnum):
    """The scan member that a region belongs to."""

    NARROW = 0
    WIDE = 1
    PAIRS = 2


@dataclass(frozen=True)
class Regions:
    """Regions of one shape. `cells` and `weights` are (regions, cells in each); 0 pads them."""

    scale: Scale
    prior: float
    cells: Array
    weights: Array


def feature_regions(axis: Cells) -> Iterator[Regions]:
    """Single cells, bells of every width, and the places where no value should be."""
    cells = np.arange(axis.size)
    yield _sets(Scale.NARROW, 1, cells[:, None])
    yield _sets(Scale.NARROW, 0.1, cells[-1:, None])
    # All cells together test the rate.
    yield _sets(Scale.WIDE, 0.3, cells[None])
    if axis.labels is not None:
        yield _sets(Scale.NARROW, 0.1, cells[-2:-1, None])
        return
    numeric = cells[:-1]
    for depth in (0, 4, 8):
        yield _sets(Scale.NARROW, 0.04, np.stack([numeric, numeric[::-1]])[:, : LADDER + 1 - depth])
    if axis.discrete:
        yield _sets(Scale.NARROW, 0.1, np.setdiff1d(numeric, axis.atom_cells)[None])
    usual = len(numeric) - 2 * LADDER
    width = 1
    while width <= usual / 5:
        yield _bells(Scale.WIDE if width >= _WIDE * usual else Scale.NARROW, width, len(numeric))
        width *= 2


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


def _bells(scale: Scale, width: int, length: int) -> Regions:
    reach = np.arange(-int(2.5 * width), int(2.5 * width) + 1)
    step = width if scale == Scale.NARROW else max(1, width // 2)
    cells = np.arange(0, length, step)[:, None] + reach
    weights = np.exp(-0.5 * (reach / width) ** 2) * ((cells >= 0) & (cells < length))
    return Regions(scale, 1, np.clip(cells, 0, length - 1), weights)

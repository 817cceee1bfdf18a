"""The scan members: is there one small region with too many or too few events?

Each region gets the two-sample G of the batch's and the reference's counts in it. A member's t
is 2 log Σ prior · e^(G/2) over its regions: the largest G, less the price of looking in many
places, plus what neighbouring regions add.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.events import Array
from shiftwatch_stats.fit import exp_
from shiftwatch_stats.grid import Grid
from shiftwatch_stats.regions import Regions, Scale, feature_regions, gap_regions, pair_regions

# e^-40 adds nothing to 1, and keeps the sum clear of the slow denormal numbers.
_NEGLIGIBLE = 40


@dataclass(frozen=True, eq=False)
class Scan:
    """The regions as one sparse matrix on the grid's cells, ordered by member.

    The first regions, one for each cell of each feature, are gaps; see `bridge`.
    """

    grid: Grid
    cells: Tensor
    weights: Tensor
    offsets: Tensor
    log_priors: Tensor
    """Of an excess and of a deficit: (2, regions, 1)."""
    histogram: Array
    scale: Array
    width: Array

    @classmethod
    def choose(cls, grid: Grid, counts: Array, device: torch.device) -> Scan:
        """`counts`, of the set-aside rows, scale each bell so that its sum varies like a count."""
        shapes = [(index, gap_regions(axis)) for index, axis in enumerate(grid.axes)]
        shapes += [
            (index, regions)
            for index, axis in enumerate(grid.axes)
            for regions in feature_regions(axis, grid.part(counts, index))
        ]
        for index, (i, j) in enumerate(grid.pairs, len(grid.axes)):
            shapes += [(index, r) for r in pair_regions(grid.n_bins[i], grid.n_bins[j])]
        shapes.sort(key=lambda shape: shape[1].scale)
        totals: dict[tuple[int, Scale], float] = {}
        for index, regions in shapes:
            totals[index, regions.scale] = totals.get((index, regions.scale), 0) + regions.prior
        sharing = np.bincount([scale for _, scale in totals])
        lengths = [len(regions.cells) for _, regions in shapes]
        priors = [r.priors() / (totals[i, r.scale] * sharing[r.scale]) for i, r in shapes]
        cells = [regions.cells + grid.starts[index] for index, regions in shapes]
        weights = [_as_counts(r, counts[c]) for (_, r), c in zip(shapes, cells, strict=True)]
        sizes = np.concatenate([np.count_nonzero(each, axis=1) for each in weights])

        def tensor(parts: list[Array], dtype: torch.dtype) -> Tensor:
            return torch.from_numpy(np.concatenate(parts, axis=None)).to(device, dtype)

        return cls(
            grid,
            tensor([c[w > 0] for c, w in zip(cells, weights, strict=True)], torch.int32),
            tensor([w[w > 0] for w in weights], torch.float32),
            tensor([np.zeros(1), np.cumsum(sizes)], torch.int32),
            tensor([np.log(np.concatenate(priors)).T], torch.float32).view(2, -1, 1),
            np.repeat([index for index, _ in shapes], lengths),
            np.repeat([int(regions.scale) for _, regions in shapes], lengths),
            np.repeat([regions.width for _, regions in shapes], lengths),
        )

    @cached_property
    def _members(self) -> dict[str, slice]:
        scales, starts, sizes = np.unique(self.scale, return_index=True, return_counts=True)
        return {
            f"scan {Scale(scale).name.lower()}": slice(start, start + size)
            for scale, start, size in zip(scales, starts, sizes, strict=True)
        }

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def sums(self, counts: Tensor) -> Tensor:
        """From counts (cells, batches) to the sums in each region, (regions, batches)."""
        if counts.is_cuda:
            # cuSPARSE adds in an order that changes from call to call, and so would the verdict.
            bags = counts.contiguous(), self.cells, self.offsets[:-1]
            return torch.embedding_bag(*bags, per_sample_weights=self.weights)[0]
        if counts.shape[1] == 1:
            return torch.mv(self._matrix, counts[:, 0].contiguous())[:, None]
        return self._matrix @ counts.contiguous()

    @cached_property
    def _matrix(self) -> Tensor:
        shape = len(self.histogram), int(self.grid.starts[-1])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
            return torch.sparse_csr_tensor(
                self.offsets, self.cells, self.weights, shape, check_invariants=True
            )

    @cached_property
    def middles(self) -> Array:
        """Each region's mean cell."""
        cells = torch.arange(int(self.grid.starts[-1])).to(self.weights)
        moment, weight = self.sums(torch.stack([cells, torch.ones_like(cells)], 1)).T
        return np.asarray((moment / weight).cpu())

    @cached_property
    def _last_cells(self) -> Tensor:
        ends = self.grid.starts[1 : len(self.grid.axes) + 1]
        return torch.from_numpy(np.isin(np.arange(1, ends[-1] + 1), ends)).to(self.cells.device)

    def bridge(self, seen: Tensor, *others: Tensor) -> None:
        """Stretch each gap, in place, back over the cells before it in which nothing was seen."""
        gaps = len(self._last_cells)
        # A GPU's running sums are quick only along the last axis, and repeatable only if exact.
        occupied = (seen[:gaps].T > 0) | self._last_cells
        seen[:gaps] = 0
        for values in others:
            running = values[:gaps].T.cumsum(1, dtype=torch.float64)
            values[:gaps] = (running - (running * occupied).cummax(1).values).T

    def region(self, index: int, counts: Array) -> Array:
        """The cells of one region, within its histogram."""
        start = self.grid.starts[self.histogram[index]]
        if index < len(self._last_cells):
            before = np.flatnonzero(counts[start:index]).max(initial=-1)
            return np.arange(before + 1, index - start + 1)
        cells = self.cells[self.offsets[index] : self.offsets[index + 1]]
        return np.asarray(cells.cpu().numpy() - start)

    def scores(self, evidence: Tensor) -> Tensor:
        """log (prior · e^(G/2)), from the signed G/2 as (regions, batches)."""
        excess, deficit = self.log_priors
        return torch.maximum(excess + evidence, deficit - evidence)

    def t(self, evidence: Tensor) -> Tensor:
        """t as (batches, members)."""
        scores = self.scores(evidence)
        return 2 * torch.stack([_log_sum_exp_(scores[rows]) for rows in self._members.values()], 1)


def _log_sum_exp_(scores: Tensor) -> Tensor:
    """Down each column, in place. For a few long columns torch's own takes four times as long."""
    top = scores.max(0).values
    return exp_(scores.sub_(top).clamp_(min=-_NEGLIGIBLE)).sum(0).log_().add_(top)


def half_g(seen: Tensor, reference: Tensor, share: Tensor | float) -> Tensor:
    """G/2 of two counts, where the batch should hold `share` of their sum; negative if less.

    Written in the relative excess, it keeps its digits in float32 for counts of millions.
    """
    total = (seen + reference).clamp_(min=1e-20)
    excess = seen.div(total).sub_(share)
    batch_term = (excess / share).clamp_(min=-1 + 1e-7).log1p_().mul_(seen)
    reference_term = torch.div(excess, share - 1, out=total).clamp_(min=-1 + 1e-7).log1p_()
    return batch_term.addcmul_(reference_term, reference).copysign_(excess)


def _as_counts(regions: Regions, counts: Array) -> Array:
    mass = regions.weights * (counts + 0.5)
    return np.asarray(regions.weights * (mass.sum(1) / (mass * regions.weights).sum(1))[:, None])

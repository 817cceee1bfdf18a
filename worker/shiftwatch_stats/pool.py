"""What toys need of the reference's rows, on the device."""

from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.device import empty, spare_numbers
from shiftwatch_stats.family import Family
from shiftwatch_stats.sample import Sample


class Pool:
    """It is made once for all rows if that fits in memory, and else for the rows asked for.

    A permutation asks for all rows again and again, so it keeps as many kernels as fit.
    """

    def __init__(self, family: Family) -> None:
        self._family = family
        self._ranks = [phi.shape[1] for phi in family.probe_features]
        per_row = len(family.scan.grid.starts) + np.cumsum(self._ranks)
        fitting = per_row * len(family.events) <= spare_numbers(family.device)
        self._kept = int(fitting.sum()) if fitting.all() or family.pool_start == 0 else 0
        self._all_features: dict[int, Tensor] = {}
        self._all_cells: Tensor | None = None

    @staticmethod
    @lru_cache(maxsize=1)
    def of(family: Family) -> Pool:
        """Only the pool of the family that is being calibrated is remembered."""
        return Pool(family)

    def features(self, index: int, rank: int, rows: Tensor) -> Tensor:
        """One kernel's φ in its first directions, as (rows, rank)."""
        if index >= self._kept:
            return self._features(index, rank, self._sample(rows))
        if index not in self._all_features:
            everything = self._family.events.sample
            self._all_features[index] = self._features(index, self._ranks[index], everything)
        phi = self._all_features[index][:, :rank]
        return torch.index_select(phi, 0, rows, out=empty((len(rows), rank), phi.dtype, phi.device))

    def cells(self, rows: Tensor) -> Tensor:
        """The scan's cells, as (rows, histograms)."""
        if not self._kept:
            return self._cells(self._sample(rows))
        if self._all_cells is None:
            self._all_cells = self._cells(self._family.events.sample)
        return self._all_cells.index_select(0, rows)

    def release(self) -> None:
        """Free the memory, and do without it until the next `release_memory`."""
        self._kept, self._all_features, self._all_cells = 0, {}, None

    @cached_property
    def probe_places(self) -> Tensor:
        """Each row's place in the probe, as a column; one past its end for the other rows."""
        family = self._family
        rows = family.tensor(family.probe.rows)
        places = rows.new_full((len(family.events), 1), len(rows), dtype=torch.int32)
        places[rows, 0] = torch.arange(len(rows)).to(places)
        return places

    def _features(self, index: int, rank: int, sample: Sample) -> Tensor:
        return self._family.bases[index].features(self._family.points(sample), rank)

    def _cells(self, sample: Sample) -> Tensor:
        cells = self._family.scan.grid.cells(sample).T
        return self._family.tensor(cells, torch.int32).contiguous()

    def _sample(self, rows: Tensor) -> Sample:
        return self._family.events.sample.take(rows.cpu().numpy())


def release_memory() -> None:
    """Hand back what the last calibration kept. Torch would else hold a shared GPU's for good."""
    Pool.of.cache_clear()
    torch.cuda.empty_cache()

"""What toys need of the reference's rows, on the device."""

from __future__ import annotations

from functools import cached_property, lru_cache

import torch
from torch import Tensor

from shiftwatch_stats.device import empty, spare_numbers
from shiftwatch_stats.family import Family
from shiftwatch_stats.sample import Sample


class Pool:
    """It is made once for all rows if that fits in memory, and else for the rows asked for."""

    def __init__(self, family: Family) -> None:
        self._family = family
        per_row = sum(phi.shape[1] for phi in family.probe_features) + len(family.scan.grid.starts)
        fits = len(family.events) * per_row <= spare_numbers(family.device)
        self._kept = _AllRows(family) if fits else None

    @staticmethod
    @lru_cache(maxsize=1)
    def of(family: Family) -> Pool:
        """Only the pool of the family that is being calibrated is remembered."""
        return Pool(family)

    def features(self, index: int, rank: int, rows: Tensor) -> Tensor:
        """One kernel's φ in its first directions, as (rows, rank)."""
        if self._kept:
            phi = self._kept.features[index][:, :rank]
            return torch.index_select(
                phi, 0, rows, out=empty((len(rows), rank), phi.dtype, phi.device)
            )
        return self._family.bases[index].features(self._family.points(self._sample(rows)), rank)

    def cells(self, rows: Tensor) -> Tensor:
        """The scan's cells, as (rows, histograms)."""
        if self._kept:
            return self._kept.cells.index_select(0, rows)
        return _cells(self._family, self._sample(rows))

    def release(self) -> None:
        """Free the memory, and do without it until the next `release_memory`."""
        self._kept = None

    @cached_property
    def probe_places(self) -> Tensor:
        """Each row's place in the probe, as a column; one past its end for the other rows."""
        family = self._family
        rows = family.tensor(family.probe.rows)
        places = rows.new_full((len(family.events), 1), len(rows), dtype=torch.int32)
        places[rows, 0] = torch.arange(len(rows)).to(places)
        return places

    def _sample(self, rows: Tensor) -> Sample:
        return self._family.events.sample.take(rows.cpu().numpy())


class _AllRows:
    def __init__(self, family: Family) -> None:
        self._family = family

    @cached_property
    def features(self) -> list[Tensor]:
        return self._family.features(self._family.points(self._family.events.sample))

    @cached_property
    def cells(self) -> Tensor:
        return _cells(self._family, self._family.events.sample)


def _cells(family: Family, sample: Sample) -> Tensor:
    return family.tensor(family.scan.grid.cells(sample).T, torch.int32).contiguous()


def release_memory() -> None:
    """Hand back what the last calibration kept. Torch would else hold a shared GPU's for good."""
    Pool.of.cache_clear()
    torch.cuda.empty_cache()

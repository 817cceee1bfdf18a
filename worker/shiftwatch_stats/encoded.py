"""A real batch's events as a family sees them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from cachetools import LRUCache
from torch import Tensor

from shiftwatch_stats.events import Array
from shiftwatch_stats.family import Family
from shiftwatch_stats.live import Fit
from shiftwatch_stats.sample import Sample

_recent: LRUCache[tuple[Family, str], Encoded] = LRUCache(600 * 2**20, lambda batch: batch.nbytes)


class Encoded:
    """The last few batches are remembered with their kernel matrices: each serves many windows."""

    def __init__(self, family: Family, sample: Sample, *, kept: bool = False) -> None:
        self._family, self._sample, self._kept = family, sample, kept
        self.points = family.points(sample)
        self.nbytes: int = _nbytes(family, sample)
        self._kernels: dict[int, Tensor] = {}

    @classmethod
    def of(cls, family: Family, sample: Sample, key: str) -> Encoded:
        if (family.settings.window or 1) == 1 or _nbytes(family, sample) > _recent.maxsize:
            return cls(family, sample)
        if (family, key) not in _recent:
            _recent[family, key] = cls(family, sample, kept=True)
        return _recent[family, key]

    @classmethod
    def of_window(cls, family: Family, fits: Sequence[Fit]) -> list[Encoded]:
        """Only the newest that fit in memory together are kept: an older one would evict them."""
        needed = np.cumsum([_nbytes(family, fit.sample) for fit in reversed(fits)])[::-1]
        return [
            cls.of(family, fit.sample, fit.key) if fitting else cls(family, fit.sample)
            for fit, fitting in zip(fits, needed <= _recent.maxsize, strict=True)
        ]

    @staticmethod
    def forget(family: Family, key: str) -> None:
        _recent.pop((family, key), None)

    def kernel(self, index: int) -> Tensor:
        if index in self._kernels:
            return self._kernels[index]
        values = self._family.bases[index].kernel(self.points)
        if self._kept:
            self._kernels[index] = values
        return values

    def evaluate(self, index: int, alphas: Tensor) -> Tensor:
        """f of several fits of one kernel, as (fits, events)."""
        if self._kept:
            return alphas @ self.kernel(index).T
        return self._family.bases[index].kernel.evaluate(self.points, alphas)

    @cached_property
    def counts(self) -> Array:
        return np.asarray(self._family.scan.grid.count(self._sample)[0])


def _nbytes(family: Family, sample: Sample) -> int:
    per_row = sum(len(basis.mean) * basis.projection.element_size() for basis in family.bases)
    return len(sample) * per_row + 2**22

"""A real batch: its events as a family sees them, and what is kept of its fits."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from shiftwatch_stats import packing
from shiftwatch_stats.events import Array
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Solution
from shiftwatch_stats.sample import Column, Sample

_recent: LRUCache[tuple[Family, str], Encoded] = LRUCache(600 * 2**20, lambda batch: batch.nbytes)


@dataclass(frozen=True, eq=False)
class Fit:
    """What a window needs of a batch: its events, and for each kernel θ and the two terms of t."""

    sample: Sample
    key: str
    expected: float
    """The count that the reference was scaled to."""
    expected_rate: float | None
    """The count that the exposure predicts, if the rate is tested."""
    joint_rate: bool
    """Whether the fits test that count too, or only the shape."""
    thetas: list[Tensor]
    data_terms: Array
    reference_terms: Array

    @classmethod
    def of(
        cls,
        sample: Sample,
        key: str,
        expected: float,
        rate: float | None,
        joint: bool,
        fits: list[Solution],
    ) -> Fit:
        terms = torch.stack([torch.cat([s.data_term, s.reference_term]) for s in fits], 1)
        return cls(
            sample, key, expected, rate, joint, [s.theta[0] for s in fits], *terms.cpu().numpy()
        )

    @property
    def t(self) -> Array:
        return np.asarray(2 * (self.data_terms - self.reference_terms))

    def to_bytes(self) -> bytes:
        return packing.pack(self)

    @staticmethod
    def from_bytes(data: bytes) -> Fit:
        fitted: Fit = packing.unpack(data, (Fit, Sample, Column))
        return fitted


class Encoded:
    """A batch as a family sees it. The last few are remembered, as each serves several windows."""

    def __init__(self, family: Family, sample: Sample) -> None:
        self._family, self._sample = family, sample
        self.points = family.points(sample)
        per_row = sum(len(b.mean) * b.projection.element_size() for b in family.bases)
        self.nbytes: int = len(sample) * per_row + 2**22
        self._kept = (family.settings.window or 1) > 1 and self.nbytes <= _recent.maxsize
        self._kernels: dict[int, Tensor] = {}
        self._counts: Array | None = None

    @classmethod
    def of(cls, family: Family, sample: Sample, key: str) -> Encoded:
        encoded = _recent.get((family, key)) or cls(family, sample)
        if encoded._kept:
            _recent[family, key] = encoded
        return encoded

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

    @property
    def counts(self) -> Array:
        if self._counts is None:
            self._counts = self._family.scan.grid.count(self._sample)[0]
        return self._counts


def key_of(sample: Sample) -> str:
    """A fingerprint of the events."""
    digest = hashlib.sha256()
    for name, column in sample.columns.items():
        digest.update(repr((name, column.values.dtype, len(column), column.labels)).encode())
        for array in (column.values, column.missing):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()

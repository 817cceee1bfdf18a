"""One real batch, fitted against the whole reference."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from shiftwatch_stats import falkon_solver, packing
from shiftwatch_stats.basis import Basis
from shiftwatch_stats.events import Array
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Expectation, Solution, fit
from shiftwatch_stats.products import Shared
from shiftwatch_stats.sample import Column, Sample

_UNCOUPLED_T = 0.1
# A part of the kernel matrix this large is still in the cache when its second product needs it.
_CACHED_BYTES = 2**23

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


class _Batch:
    """The `Design` of one batch. Φ = K P is never formed."""

    def __init__(self, kernel: Tensor, basis: Basis, expected: float, ridge: float) -> None:
        self._kernel, self._dtype = Shared(kernel), kernel.dtype
        rows = max(1, _CACHED_BYTES // kernel[0].nbytes) if kernel.is_cpu else len(kernel)
        self._parts = [Shared(part) for part in kernel.tensor_split(-(-len(kernel) // rows))]
        self.spectrum = expected * basis.second_moment[None]
        if basis.kernel.double:
            sums = self._kernel.transposed_times(kernel.new_ones((1, len(kernel))))
        else:
            sums = kernel.sum(0, keepdim=True, dtype=torch.float64)
        self.sums = Shared(basis.projection.double()).transposed_times(sums)
        # The last directions add so little to t that their diagonal alone solves them.
        squares = (self.sums[0] - expected * basis.mean).square_().flip(0).cumsum(0)
        self._coupled = max(1, int((squares > _UNCOUPLED_T * ridge / 4).sum()))
        self._projection = Shared(basis.projection[:, : self._coupled])

    def evaluate(self, theta: Tensor) -> Tensor:
        return self._kernel.times(self._alpha(theta)).to(theta.dtype)

    def collect(self, values: Tensor) -> Tensor:
        sums = self._kernel.transposed_times(values.to(self._dtype))
        return self._add_projected(values.new_zeros(self.sums.shape), sums)

    def second_moment(self, vectors: Tensor) -> Tensor:
        alpha = self._alpha(vectors)
        first, *others = (part.transposed_times(part.times(alpha)) for part in self._parts)
        return self._add_projected(vectors * self.spectrum, sum(others, first))

    def reference_square(self, theta: Tensor) -> Tensor:
        return (theta.square() * self.spectrum).sum(1)

    def _alpha(self, theta: Tensor) -> Tensor:
        return self._projection.times(theta[:, : self._coupled].to(self._dtype))

    def _add_projected(self, total: Tensor, sums: Tensor) -> Tensor:
        total[:, : self._coupled].add_(self._projection.transposed_times(sums))
        return total


@torch.inference_mode()
def solve(family: Family, encoded: Encoded, expected: float) -> list[Solution]:
    """Each kernel's fit of a batch, against the reference scaled to `expected` events."""
    if family.settings.solver == "falkon":
        return [falkon_solver.solve(family, b, encoded.points, expected) for b in family.bases]
    ridge, weights = family.ridge(len(encoded.points)), expected * family.probe_shares[None]

    # One kernel matrix is freed before the next is made, which then reuses its memory.
    def solution(index: int, basis: Basis) -> Solution:
        batch = _Batch(encoded.kernel(index), basis, expected, ridge)
        probe, sums = family.probe_features[index], expected * basis.mean[None]
        expectation = Expectation(sums, batch.spectrum, probe, weights, ridge)
        return fit(batch, expectation, family.settings.newton_steps)

    return [solution(index, basis) for index, basis in enumerate(family.bases)]

"""One real batch as a design for the fit, facing the whole reference."""

import torch
from torch import Tensor

from shiftwatch_stats.basis import Basis
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Expectation
from shiftwatch_stats.products import Shared

_UNCOUPLED_T = 0.1
# A part of the kernel matrix this large is still in the cache when its second product needs it.
_CACHED_BYTES = 2**23


def problem(
    family: Family, index: int, kernel: Tensor, scales: Tensor
) -> tuple[BatchDesign, Expectation]:
    """What one kernel's fit needs. `scales` holds the expected count and the ridge."""
    basis, (expected, ridge) = family.bases[index], scales.unbind()
    sums, spectrum = expected * basis.mean[None], expected * basis.second_moment[None]
    probe, weights = family.probe_features[index], expected * family.probe_shares[None]
    expectation = Expectation(sums, spectrum, probe, weights, ridge.to(spectrum))
    one_step = family.settings.newton_steps == 1
    return BatchDesign(kernel, basis, expectation, one_step=one_step), expectation


class BatchDesign:
    """Φ = K P is never formed."""

    def __init__(
        self, kernel: Tensor, basis: Basis, expectation: Expectation, *, one_step: bool
    ) -> None:
        self._dtype, self._spectrum = kernel.dtype, expectation.second_moment
        count = -(-kernel.nbytes // _CACHED_BYTES) if kernel.is_cpu else 1
        self._parts = [Shared(part) for part in kernel.tensor_split(min(count, len(kernel)))]
        if basis.kernel.double:
            sums = self._collected(kernel.new_ones((1, len(kernel))))
        else:
            sums = kernel.sum(0, keepdim=True, dtype=torch.float64)
        self.sums = Shared(basis.projection.double()).transposed_times(sums)
        self._coupled = len(basis.mean)
        if one_step and kernel.is_cpu:
            # The last directions add so little to t that their diagonal alone solves them.
            squares = (self.sums - expectation.sums)[0].square_().flip(0).cumsum(0)
            self._coupled = max(1, int((squares > _UNCOUPLED_T * expectation.ridge / 4).sum()))
        self._projection = Shared(basis.projection[:, : self._coupled])

    def evaluate(self, theta: Tensor) -> Tensor:
        alpha = self._alpha(theta)
        return torch.cat([part.times(alpha) for part in self._parts], 1).to(theta.dtype)

    def collect(self, values: Tensor) -> Tensor:
        sums = self._collected(values.to(self._dtype))
        return self._add_projected(values.new_zeros(self.sums.shape), sums)

    def second_moment(self, vectors: Tensor) -> Tensor:
        alpha = self._alpha(vectors)
        first, *others = (part.transposed_times(part.times(alpha)) for part in self._parts)
        return self._add_projected(vectors * self._spectrum, sum(others, first))

    def reference_square(self, theta: Tensor) -> Tensor:
        return (theta.square() * self._spectrum).sum(1)

    def _collected(self, values: Tensor) -> Tensor:
        pieces = zip(self._parts, values.tensor_split(len(self._parts), 1), strict=True)
        first, *others = (part.transposed_times(piece) for part, piece in pieces)
        return sum(others, first)

    def _alpha(self, theta: Tensor) -> Tensor:
        return self._projection.times(theta[:, : self._coupled].to(self._dtype))

    def _add_projected(self, total: Tensor, sums: Tensor) -> Tensor:
        total[:, : self._coupled].add_(self._projection.transposed_times(sums))
        return total

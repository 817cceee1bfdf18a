"""One real batch, fitted against the whole reference."""

from __future__ import annotations

from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from shiftwatch_stats import falkon_solver
from shiftwatch_stats.basis import Basis
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Expectation, Solution, first_step, fit
from shiftwatch_stats.live import Encoded
from shiftwatch_stats.products import Shared
from shiftwatch_stats.recording import Recording

_UNCOUPLED_T = 0.1
# A part of the kernel matrix this large is still in the cache when its second product needs it.
_CACHED_BYTES = 2**23
# With more kernel values than this, a GPU no longer waits for the launches.
_MOST_RECORDED = 2**26
# A good batch needs about five iterations, and a faulty one a few times as many.
_RECORDED_ITERATIONS = (6, 18)
_FEWEST_RECORDED_ROWS = 1024

_recordings: WeakKeyDictionary[Family, dict[tuple[int, int], Recording]] = WeakKeyDictionary()


@torch.inference_mode()
def solve(family: Family, encoded: Encoded, expected: float) -> list[Solution]:
    """Each kernel's fit of a batch, against the reference scaled to `expected` events.

    θ is on the family's device; the terms of t may be on the CPU already.
    """
    points, steps = encoded.points, family.settings.newton_steps
    if family.settings.solver == "falkon":
        return [falkon_solver.solve(family, basis, points, expected) for basis in family.bases]
    scales = points.new_tensor([expected, family.ridge(len(points))])
    if points.is_cuda and steps == 1 and (solutions := _replayed(family, points, scales)):
        return solutions
    # One kernel matrix is freed before the next is made, which then reuses its memory.
    return [
        fit(*_problem(family, index, encoded.kernel(index), scales), steps)
        for index in range(len(family.bases))
    ]


def _problem(
    family: Family, index: int, kernel: Tensor, scales: Tensor
) -> tuple[_Batch, Expectation]:
    basis, (expected, ridge) = family.bases[index], scales.unbind()
    sums, spectrum = expected * basis.mean[None], expected * basis.second_moment[None]
    probe, weights = family.probe_features[index], expected * family.probe_shares[None]
    expectation = Expectation(sums, spectrum, probe, weights, ridge.to(spectrum))
    return _Batch(kernel, basis, expectation), expectation


def _replayed(family: Family, points: Tensor, scales: Tensor) -> list[Solution] | None:
    """The fits from a recording, if they converge in one. A recording serves many batch sizes."""
    rows = max(_FEWEST_RECORDED_ROWS, 1 << (len(points) - 1).bit_length())
    sizes = [len(basis.mean) for basis in family.bases]
    if rows * sum(sizes) > _MOST_RECORDED:
        return None
    values, known = padded(points, scales, rows), _recordings.setdefault(family, {})
    for iterations in _RECORDED_ITERATIONS:
        if (rows, iterations) not in known:
            # What the family makes on first use is made here, outside the recording's streams.
            _ = family.probe_features, family.probe_shares
            calls = [partial(fixed_fit, family, i, iterations) for i in range(len(sizes))]
            known[rows, iterations] = Recording(calls, values)
        found = known[rows, iterations](values)[None]
        if (terms := found.cpu()).isfinite().all():
            lengths = [2 + size for size in sizes]
            thetas = found.to(family.probe_shares).split_with_sizes(lengths, 1)
            return [
                Solution(theta[:, 2:], term[:, 0], term[:, 1])
                for theta, term in zip(thetas, terms.split_with_sizes(lengths, 1), strict=True)
            ]
    return None


def padded(points: Tensor, scales: Tensor, rows: int) -> Tensor:
    """A batch as one vector: the scales, and then rows of a 1 and a point, or else of zeros."""
    present = torch.nn.functional.pad(points, (1, 0), value=1)
    return torch.cat(
        [scales, present.flatten(), present.new_zeros((rows - len(points)) * len(present[0]))]
    )


def fixed_fit(family: Family, index: int, iterations: int, values: Tensor) -> Tensor:
    """One kernel's two terms of t and its θ, for a `padded` batch."""
    kernel = family.bases[index].kernel
    rows = values[2:].view(-1, 1 + kernel.centres.shape[1])
    matrix = kernel(rows[:, 1:]).mul_(rows[:, :1])
    found = first_step(*_problem(family, index, matrix, values[:2]), iterations)
    return torch.cat([found.data_term, found.reference_term, found.theta[0].double()])


class _Batch:
    """The `Design` of one batch. Φ = K P is never formed."""

    def __init__(self, kernel: Tensor, basis: Basis, expectation: Expectation) -> None:
        self._dtype, self._spectrum = kernel.dtype, expectation.second_moment
        count = -(-kernel.nbytes // _CACHED_BYTES) if kernel.is_cpu else 1
        self._parts = [Shared(part) for part in kernel.tensor_split(min(count, len(kernel)))]
        if basis.kernel.double:
            sums = self._collected(kernel.new_ones((1, len(kernel))))
        else:
            sums = kernel.sum(0, keepdim=True, dtype=torch.float64)
        self.sums = Shared(basis.projection.double()).transposed_times(sums)
        self._coupled = len(basis.mean)
        if kernel.is_cpu:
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

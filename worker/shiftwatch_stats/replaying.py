"""A batch's fits on a GPU, replayed from a recording."""

from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from shiftwatch_stats.batch_design import problem
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Solution, first_step
from shiftwatch_stats.recording import Recording

# With more kernel values than this, a GPU no longer waits for the launches.
_MOST_RECORDED = 2**26
# A good batch needs about five iterations, and a faulty one a few times as many.
_RECORDED_ITERATIONS = (6, 18)
_FEWEST_RECORDED_ROWS = 1024

_recordings: WeakKeyDictionary[Family, dict[tuple[int, int], Recording]] = WeakKeyDictionary()


def replayed(family: Family, points: Tensor, scales: Tensor) -> list[Solution] | None:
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
    found = first_step(*problem(family, index, matrix, values[:2]), iterations)
    return torch.cat([found.data_term, found.reference_term, found.theta[0].double()])

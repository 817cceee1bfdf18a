"""One real batch, fitted against the whole reference."""

import torch

from shiftwatch_stats import falkon_solver
from shiftwatch_stats.batch_design import problem
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Solution, fit
from shiftwatch_stats.replaying import replayed


@torch.inference_mode()
def solve(family: Family, encoded: Encoded, expected: float) -> list[Solution]:
    """Each kernel's fit of a batch, against the reference scaled to `expected` events.

    θ is on the family's device; the terms of t may be on the CPU already.
    """
    points, steps = encoded.points, family.settings.newton_steps
    if family.settings.solver == "falkon":
        return [falkon_solver.solve(family, basis, points, expected) for basis in family.bases]
    scales = points.new_tensor([expected, family.ridge(len(points))])
    if steps != 1:
        family = family.thorough
    elif points.is_cuda and (solutions := replayed(family, points, scales)):
        return solutions
    # One kernel matrix is freed before the next is made, which then reuses its memory.
    return [
        fit(*problem(family, index, encoded.kernel(index), scales), steps)
        for index in range(len(family.bases))
    ]

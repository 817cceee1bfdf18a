"""The NPLM fit and its statistic, for many batches at once.

    loss = Σ_D log(1 + e^−f) + Σ_R w log(1 + e^f) + ½ λ (N_R + n) |θ|²,   f = φ·θ
    t    = 2 [ Σ_D f − Σ_R w (e^f − 1) ]

Shapes: J batches, r directions, P probe rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from shiftwatch_stats.device import slices
from shiftwatch_stats.products import Shared

# The squared, preconditioned residual at which a solve stops, relative to its start.
_TOLERANCE = 5e-5
# Further steps take the first as exact, and would magnify what it left.
_TOLERANCE_BEFORE_MORE = 1e-11
_MOST_ITERATIONS = 300
_MOST_NEWTON_STEPS = 30
_LARGEST_F = 30.0


class Design(Protocol):
    """The features Φ_D of J batches' events."""

    @property
    def sums(self) -> Tensor:
        """Σ_D φ, as (J, r)."""

    def evaluate(self, theta: Tensor) -> Tensor:
        """f at the events, in the design's own layout."""

    def collect(self, values: Tensor) -> Tensor:
        """Σ_D value · φ, the transpose of `evaluate`."""

    def second_moment(self, vectors: Tensor) -> Tensor:
        """(Φ_DᵀΦ_D + Σ_R w φφᵀ) v."""

    def reference_square(self, theta: Tensor) -> Tensor:
        """Σ_R w f², as (J,)."""


@dataclass(frozen=True)
class Expectation:
    """The reference as each batch sees it, with weights that sum to its expected count N."""

    sums: Tensor
    """Nμ, as (J, r)."""
    second_moment: Tensor
    """Roughly NΛ, as (J, r): only the preconditioner uses it."""
    probe: Tensor
    """φ at the probe's rows, without the last directions, in which it is as good as 0."""
    probe_weights: Tensor
    """(J, P)."""
    ridge: Tensor

    @cached_property
    def diagonal(self) -> Tensor:
        """What the first step's matrix nearly is, under the null."""
        return 2 * self.second_moment + self.ridge

    @cached_property
    def _shared_probe(self) -> Shared:
        return Shared(self.probe)

    def at_probe(self, theta: Tensor) -> Tensor:
        theta = theta[:, : self.probe.shape[1]]
        return self._shared_probe.times(theta) if len(theta) == 1 else theta @ self.probe.T

    def from_probe(self, values: Tensor) -> Tensor:
        """Σ w · value · φ over the probe: the transpose of `at_probe`, with the weights."""
        sums = (self.probe_weights * values) @ self.probe
        return torch.nn.functional.pad(sums, (0, self.sums.shape[1] - sums.shape[1]))


@dataclass(frozen=True)
class Solution:
    theta: Tensor
    data_term: Tensor
    """Σ_D f."""
    reference_term: Tensor
    """Σ_R w (e^f − 1)."""

    @property
    def t(self) -> Tensor:
        return 2 * (self.data_term - self.reference_term)


def fit(design: Design, expectation: Expectation, newton_steps: int) -> Solution:
    """Take Newton steps from f = 0; the first is one linear solve. 0 steps means to convergence."""
    tolerance = _TOLERANCE if newton_steps == 1 else _TOLERANCE_BEFORE_MORE
    solution = first_step(design, expectation, tolerance=tolerance)
    if newton_steps != 1:
        theta = _further_steps(design, expectation, solution.theta, newton_steps)
        before, after = (exp_(expectation.at_probe(v)) for v in (solution.theta, theta))
        change = (expectation.probe_weights * (after - before)).sum(1)
        solution = Solution(theta, _data_term(design, theta), solution.reference_term + change)
    if not solution.reference_term.isfinite().all():
        raise FloatingPointError("The kernel fit diverged. A larger 'penalty' steadies it.")
    return solution


def first_step(
    design: Design,
    expectation: Expectation,
    iterations: int | None = None,
    tolerance: float = _TOLERANCE,
) -> Solution:
    """With a number of `iterations` it never waits for the device, and gives NaN if too few."""
    excess = (design.sums - expectation.sums).to(expectation.probe.dtype)
    theta = conjugate_gradients(
        lambda v: design.second_moment(v).addcmul_(v, expectation.ridge),
        2 * excess,
        expectation.diagonal,
        iterations,
        tolerance,
    )
    return Solution(theta, _data_term(design, theta), _reference_term(design, expectation, theta))


def _data_term(design: Design, theta: Tensor) -> Tensor:
    return (theta * design.sums).sum(1)


def _reference_term(design: Design, expectation: Expectation, theta: Tensor) -> Tensor:
    """Exact to second order from the moments; only e^f − 1 − f − f²/2 takes the probe's rows."""
    linear, square = (theta * expectation.sums).sum(1), design.reference_square(theta)
    term, weights = linear + square / 2, expectation.probe_weights
    if len(theta) == 1:
        f = expectation.at_probe(theta)
        rows = torch.cat([f, f * f, _remainder_(f.clone())]).mul_(weights).double()
        return term + _corrected_sum(rows, torch.cat([linear, square]))
    # Toys do without the correction: the probe's noise is far too small to change their spread.
    probe = expectation.probe
    for part in slices(len(probe), len(theta) * 2, theta.device):
        term += _remainder_(theta @ probe[part].T).mul_(weights[:, part]).sum(1)
    return term


def _remainder_(f: Tensor) -> Tensor:
    second_order = torch.addcmul(f, f, f, value=0.5).add_(1)
    return exp_(f).sub_(second_order)


def _corrected_sum(rows: Tensor, known: Tensor) -> Tensor:
    """The last row's sum, less the error that the others show: their true sums are `known`."""
    sums, products = rows.sum(1), (rows[:2, None] * rows).sum(2)
    # Where f takes a single value, its two powers are one; the margin keeps the slopes finite.
    own, mixed, last = products.diagonal() * (1 + 1e-6), products[0, 1], products[:, 2]
    slopes = own.flip(0) * last - mixed * last.flip(0)
    determinant = (own.prod() - mixed * mixed).clamp_(min=1e-300)
    return sums[2] - slopes @ (sums[:2] - known) / determinant


def _further_steps(design: Design, expectation: Expectation, first: Tensor, steps: int) -> Tensor:
    """Newton's method from the first step on.

    At the first step the gradient's linear part vanishes, for the whole reference. What is left
    of the gradient is its departure from that line, which the probe's rows measure well.
    """
    at_probe, ridge = expectation.at_probe, expectation.ridge / 4
    data_line, probe_line = 0.5 + design.evaluate(first) / 4, 0.5 + at_probe(first) / 4
    # Counted steps are exact and whole, as Falkon's are. Otherwise only where they end matters.
    tolerance, longest = (1e-6, math.inf) if steps else (1e-3, 4)
    theta = first
    for _ in range((steps or _MOST_NEWTON_STEPS) - 1):
        data, reference = design.evaluate(theta).sigmoid(), at_probe(theta).sigmoid()
        gradient = design.collect(data - data_line) + ridge * (theta - first)
        gradient += expectation.from_probe(reference - probe_line)
        slopes = data * (1 - data), reference * (1 - reference)

        def hessian(v: Tensor, slopes: tuple[Tensor, Tensor] = slopes) -> Tensor:
            theirs = expectation.from_probe(slopes[1] * at_probe(v))
            return design.collect(slopes[0] * design.evaluate(v)) + theirs + ridge * v

        step = conjugate_gradients(hessian, gradient, expectation.diagonal / 4, tolerance=tolerance)
        # A full step can overshoot where the logistic is flat.
        theta = theta - step / (at_probe(step).abs().amax(1, keepdim=True) / longest).clamp(min=1)
        if (step * gradient).sum(1).max() < 1e-4:
            break
    return theta


def conjugate_gradients(
    matrix: Callable[[Tensor], Tensor],
    target: Tensor,
    diagonal: Tensor,
    iterations: int | None = None,
    tolerance: float = _TOLERANCE,
) -> Tensor:
    """Solve matrix(x) = target for each row, preconditioned by `diagonal`."""
    solution, residual = torch.zeros_like(target), target.clone()
    direction = residual / diagonal
    size = (residual * direction).sum(1, keepdim=True).clamp_(min=1e-30)
    goal = (tolerance * size).clamp_(min=1e-12)
    for _ in range(iterations or _MOST_ITERATIONS):
        image = matrix(direction)
        length = size / (direction * image).sum(1, keepdim=True).clamp_(min=1e-30)
        solution.addcmul_(length, direction)
        residual.addcmul_(length, image, value=-1)
        scaled = residual / diagonal
        previous, size = size, (residual * scaled).sum(1, keepdim=True).clamp_(min=1e-30)
        if not iterations and bool((size <= goal).all()):
            break
        direction = scaled.addcmul_(size / previous, direction)
    return solution.masked_fill_(size > goal, math.nan) if iterations else solution


def aggregate(f: Tensor, log_shares: Tensor, dim: int) -> Tensor:
    """F = log Σ_i share_i e^(f_i), over the fits along `dim`. Overwrites f."""
    return exp_(f.add_(log_shares).clamp_(min=-_LARGEST_F)).sum(dim).log_()


def exp_(f: Tensor) -> Tensor:
    """e^f in place and without overflow, by way of the quicker 2^x."""
    return f.clamp_(max=_LARGEST_F).mul_(1 / math.log(2)).exp2_()

"""The NPLM fit and its statistic, for many batches at once.

    loss = Σ_D log(1 + e^−f) + Σ_R w log(1 + e^f) + ½ λ (N_R + n) |θ|²,   f = φ·θ
    t    = 2 [ Σ_D f − Σ_R w (e^f − 1) ]

Shapes: J batches, r directions, P probe rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from shiftwatch_stats.basis import slices
from shiftwatch_stats.products import Shared

# The squared, preconditioned residual at which a solve stops, relative to its start.
_TOLERANCE = 5e-5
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
    ridge: float

    def at_probe(self, theta: Tensor) -> Tensor:
        theta = theta[:, : self.probe.shape[1]]
        return Shared(self.probe).times(theta) if len(theta) == 1 else theta @ self.probe.T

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
    excess = (design.sums - expectation.sums).to(expectation.probe.dtype)
    diagonal = 2 * expectation.second_moment + expectation.ridge
    theta = conjugate_gradients(
        lambda v: design.second_moment(v).add_(v, alpha=expectation.ridge), 2 * excess, diagonal
    )
    reference_term = _reference_term(design, expectation, theta)
    if newton_steps != 1:
        first = theta
        theta = _further_steps(design, expectation, first, diagonal, newton_steps)
        before, after = (_exp_(expectation.at_probe(v)) for v in (first, theta))
        reference_term += (expectation.probe_weights * (after - before)).sum(1)
    if not reference_term.isfinite().all():
        raise FloatingPointError("The kernel fit diverged. A larger 'penalty' steadies it.")
    return Solution(theta, (theta.double() * design.sums).sum(1), reference_term)


def _reference_term(design: Design, expectation: Expectation, theta: Tensor) -> Tensor:
    """Exact to second order from the moments; only e^f − 1 − f − f²/2 takes the probe's rows."""
    linear, square = (theta.double() * expectation.sums).sum(1), design.reference_square(theta)
    term = linear + square / 2
    for rows in slices(len(theta), len(expectation.probe) * 2, theta.device):
        f, weights = expectation.at_probe(theta[rows]), expectation.probe_weights[rows]
        second_order = torch.addcmul(f, f, f, value=0.5).add_(1)
        powers = torch.cat([f, f * f]).mul_(weights) if len(theta) == 1 else None
        remainder = _exp_(f).sub_(second_order).mul_(weights)
        term[rows] += remainder.sum(1)
        if powers is not None:
            term -= _probe_error(powers, remainder, float(linear), float(square))
    return term


def _probe_error(powers: Tensor, remainder: Tensor, linear: float, square: float) -> float:
    """The probe's error in the remainder, as far as its known errors in Σ w f and Σ w f² tell it.

    Toys do without: this noise is far too small to change their distribution.
    """
    rows = torch.cat([powers, remainder]).double()
    (a, b, first), (_, c, second) = (rows[:2] @ rows.T).tolist()
    found_linear, found_square = rows[:2].sum(1).tolist()
    # Where f takes a single value the two powers are one, and there is no error to tell.
    if (determinant := a * c - b * b) <= 1e-6 * a * c:
        return 0.0
    error = (c * first - b * second) * (found_linear - linear)
    return float((error + (a * second - b * first) * (found_square - square)) / determinant)


def _further_steps(
    design: Design, expectation: Expectation, first: Tensor, diagonal: Tensor, steps: int
) -> Tensor:
    """Newton's method from the first step on.

    At the first step the gradient's linear part vanishes, for the whole reference. What is left
    of the gradient is its departure from that line, which the probe's rows measure well.
    """
    at_probe, ridge = expectation.at_probe, expectation.ridge / 4
    data_line, probe_line = 0.5 + design.evaluate(first) / 4, 0.5 + at_probe(first) / 4
    theta = first
    for _ in range((steps or _MOST_NEWTON_STEPS) - 1):
        data, reference = design.evaluate(theta).sigmoid(), at_probe(theta).sigmoid()
        gradient = design.collect(data - data_line) + ridge * (theta - first)
        gradient += expectation.from_probe(reference - probe_line)
        slopes = data * (1 - data), reference * (1 - reference)

        def hessian(v: Tensor, slopes: tuple[Tensor, Tensor] = slopes) -> Tensor:
            theirs = expectation.from_probe(slopes[1] * at_probe(v))
            return design.collect(slopes[0] * design.evaluate(v)) + theirs + ridge * v

        step = conjugate_gradients(hessian, gradient, diagonal / 4, tolerance=1e-3)
        # A full step can overshoot where the logistic is flat.
        theta = theta - step / (at_probe(step).abs().amax(1, keepdim=True) / 4).clamp(min=1)
        if (step * gradient).sum(1).max() < 1e-4:
            break
    return theta


def conjugate_gradients(
    matrix: Callable[[Tensor], Tensor],
    target: Tensor,
    diagonal: Tensor,
    tolerance: float = _TOLERANCE,
) -> Tensor:
    """Solve matrix(x) = target for each row, preconditioned by `diagonal`."""
    solution, residual = torch.zeros_like(target), target.clone()
    direction = residual / diagonal
    size = (residual * direction).sum(1, keepdim=True).clamp_(min=1e-30)
    goal = (tolerance * size).clamp_(min=1e-12)
    for _ in range(_MOST_ITERATIONS):
        image = matrix(direction)
        length = size / (direction * image).sum(1, keepdim=True).clamp_(min=1e-30)
        solution.addcmul_(length, direction)
        residual.addcmul_(length, image, value=-1)
        scaled = residual / diagonal
        previous, size = size, (residual * scaled).sum(1, keepdim=True).clamp_(min=1e-30)
        if bool((size <= goal).all()):
            break
        direction = scaled.addcmul_(size / previous, direction)
    return solution


def aggregate(f: Tensor, log_shares: Tensor, dim: int) -> Tensor:
    """F = log Σ_i share_i e^(f_i), over the fits along `dim`. Overwrites f."""
    return _exp_(f.add_(log_shares).clamp_(min=-_LARGEST_F)).sum(dim).log_()


def _exp_(f: Tensor) -> Tensor:
    """e^f in place and without overflow, by way of the quicker 2^x."""
    return f.clamp_(max=_LARGEST_F).mul_(1 / math.log(2)).exp2_()

"""One kernel width, prepared once for a reference.

The features φ(x) = k(x, C) P make the penalty αᵀ K_MM α the plain |θ|², and the reference's
second moment the diagonal Λ. A fit then needs no more of the reference than Λ and its mean μ.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from shiftwatch_stats.device import empty, slices
from shiftwatch_stats.events import Array
from shiftwatch_stats.settings import Settings
from shiftwatch_stats.spanning import spanning

WIDTH_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

# 2^-50 is as good as 0, and keeps products clear of the slow denormal numbers.
_LOWEST_EXPONENT = -50.0
# Further from 0 than this, |x|² + |c|² − 2x·c loses its digits, and the slower x − c is taken.
_MOST_WIDTHS_OFF = 3e4
# P multiplies the kernel's rounding errors. Above this norm of a column, k needs float64.
_LARGEST_FLOAT32_GAIN = 2000
# Below this penalty the fit resolves directions that float32 rounding would drown.
_SMALLEST_FLOAT32_PENALTY = 1e-7
# Whitening may multiply the second moment's rounding errors by this, and they stay far below λ.
_LARGEST_MOMENT_GAIN = 1e7
# The directions that are dropped would add at most this to the mean of t, or this share of it.
_DROPPED_T, _DROPPED_SHARE = 0.02, 0.001


@dataclass(frozen=True, eq=False)
class Kernel:
    """k(x, c) = exp(−|x − c|² / 2σ²) for a set of centres."""

    width: float
    centres: Tensor
    double: bool

    @property
    def dtype(self) -> torch.dtype:
        return torch.float64 if self.double else torch.float32

    @cached_property
    def _far_off(self) -> bool:
        return bool(self.centres.abs().max() > _MOST_WIDTHS_OFF * self.width)

    @cached_property
    def _lifted_centres(self) -> Tensor:
        norms = self.centres.square().sum(1, keepdim=True)
        lifted = torch.cat([self.centres, -torch.ones_like(norms) / 2, -norms / 2], 1)
        return (lifted / (self.width**2 * math.log(2))).T.contiguous()

    def __call__(self, points: Tensor) -> Tensor:
        """The matrix (points, centres). The exponent is a difference, so it takes float64."""
        points = points if self._far_off else _lifted(points)
        values = empty((len(points), len(self.centres)), self.dtype, points.device)
        for rows in slices(len(points), len(self.centres), points.device):
            if self._far_off:
                apart = torch.cdist(points[rows], self.centres, 2, "donot_use_mm_for_euclid_dist")
                values[rows] = apart.div_(self.width).square_().div_(-2 * math.log(2))
            elif self.double:
                torch.mm(points[rows], self._lifted_centres, out=values[rows])
            else:
                values[rows] = points[rows] @ self._lifted_centres
            values[rows].clamp_(_LOWEST_EXPONENT, 0).exp2_()
        return values

    def evaluate(self, points: Tensor, alphas: Tensor) -> Tensor:
        """f = Σ α k for each row of `alphas`, as (fits, points). The matrix is never whole."""
        parts = slices(len(points), len(self.centres), points.device)
        return torch.cat([alphas @ self(points[rows]).T for rows in parts], 1)


def _lifted(points: Tensor) -> Tensor:
    norms = points.square().sum(1, keepdim=True)
    return torch.cat([points, norms, torch.ones_like(norms)], 1)


@dataclass(frozen=True, eq=False)
class Basis:
    """Directions are ordered by Λ, largest first, so that small toys can use the first few."""

    kernel: Kernel
    projection: Tensor
    mean: Tensor
    second_moment: Tensor

    @property
    def name(self) -> str:
        return f"kernel {self.kernel.width:.4g}"

    def features(self, points: Tensor, rank: int | None = None) -> Tensor:
        projection = self.projection[:, :rank]
        shape = len(points), projection.shape[1]
        features = empty(shape, self.second_moment.dtype, points.device)
        for rows in slices(len(points), len(projection) // 4, points.device):
            features[rows] = self.kernel(points[rows]) @ projection
        return features

    def rough(self) -> Basis:
        """Twice as quick, with errors of about 0.01 in f. A tiny penalty rules that out."""
        if self.second_moment.dtype == torch.float64:
            return self
        kernel = replace(self.kernel, double=False)
        return replace(self, kernel=kernel, projection=self.projection.float())

    def evaluate(self, points: Tensor, theta: Tensor) -> Tensor:
        """f = φ·θ at the points."""
        alpha = self.projection @ theta.to(self.projection)
        return self.kernel.evaluate(points, alpha[None])[0]

    def sums(self, points: Tensor, weights: Tensor) -> Tensor:
        """Σ w φ over the points in float64, for each row of `weights`."""
        sums = weights.new_zeros((len(weights), len(self.projection)))
        for rows in slices(len(points), len(self.projection), points.device):
            sums += weights[:, rows] @ self.kernel(points[rows]).double()
        return sums @ self.projection.double()

    @cached_property
    def spectrum(self) -> Array:
        return self.second_moment.double().cpu().numpy()

    def response(self, expected: float, ridge: float) -> Array:
        """The t that a squared excess (Σ_D φ − Nμ)² of 1 gives, in each direction."""
        variance = expected * self.spectrum
        return np.asarray(4 * (variance + ridge) / (2 * variance + ridge) ** 2)

    def rank(self, expected: float, ridge: float) -> int:
        """How many directions matter to toys of this size.

        A real batch gets them all: its events can lie where the reference has none.
        """
        dropped = np.cumsum((self.response(expected, ridge) * expected * self.spectrum)[::-1])
        needed = int(np.count_nonzero(dropped > max(_DROPPED_T, _DROPPED_SHARE * dropped[-1])))
        return min(len(dropped), 8 * (needed // 8 + 1))


def default_widths(points: Tensor) -> list[float]:
    """Quantiles of the distance between two different points, to three digits."""
    distances = torch.pdist(points[:1000]).cpu().numpy()
    if not distances.any():
        return [1.0]
    quantiles = np.quantile(distances[distances > 0], WIDTH_QUANTILES)
    return list(dict.fromkeys(float(f"{quantile:.3g}") for quantile in quantiles))


def prepare_basis(
    width: float, centres: Tensor, points: Tensor, shares: Tensor, settings: Settings
) -> tuple[Basis, Tensor]:
    """The basis for a reference with weights `shares`, and the centres' density at each point."""
    kept, lower = spanning(Kernel(width, centres, double=True), centres)
    precise = settings.penalty < _SMALLEST_FLOAT32_PENALTY
    gain = 2 / float(lower.diagonal().min())
    # Further steps would chase float32's errors in f and never settle, while e^f magnifies them.
    double = precise or gain > _LARGEST_FLOAT32_GAIN or settings.newton_steps != 1
    kernel = Kernel(width, centres[kept], double)
    mean, second, density = _moments(kernel, lower, points, shares)
    spectrum, directions = torch.linalg.eigh(second)
    projection = torch.linalg.solve_triangular(lower.T, directions.flip(1), upper=True)
    projection = projection.to(kernel.dtype).contiguous()
    basis = Basis(
        kernel,
        projection,
        mean @ projection.double(),
        spectrum.flip(0).clamp(min=0).to(torch.float64 if precise else torch.float32),
    )
    return basis, density


def _moments(
    kernel: Kernel, lower: Tensor, points: Tensor, shares: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The mean of k, the second moment of L⁻¹k, and the sum of k at each point.

    Whitening Σ kkᵀ afterwards is the cheaper way, but it multiplies the rounding errors.
    So the leading directions, which hold nearly all of k, are taken out of each row beforehand.
    """
    size = len(kernel.centres)
    pivots = lower.diagonal().square()
    lead = int((pivots > _LARGEST_MOMENT_GAIN * pivots.min()).sum())
    mean, second = shares.new_zeros(size), shares.new_zeros((size, size))
    density = torch.empty_like(shares)
    # Strips of the lower triangle take little more than half the work of the whole square.
    strip = 96 * max(1, size // 1000)
    for rows in slices(len(points), min(size, 512), points.device):
        values = kernel(points[rows])
        density[rows] = values.sum(1)
        root = shares[rows].sqrt()
        weighted = values.double().mul_(root[:, None])
        mean += root @ weighted
        weighted[:, :lead] = _whiten(lower[:lead, :lead], weighted[:, :lead].T).T
        weighted[:, lead:].addmm_(weighted[:, :lead], lower[lead:, :lead].T, alpha=-1)
        for start in range(0, size, strip):
            stop = start + strip
            second[start:, start:stop].addmm_(weighted[:, start:].T, weighted[:, start:stop])
    for start in range(strip, size, strip):
        second[start - strip : start, start:] = second[start:, start - strip : start].T
    for view in (second, second.T):
        view[lead:] = _whiten(lower[lead:, lead:], view[lead:])
    return mean, second, density


def _whiten(lower: Tensor, values: Tensor) -> Tensor:
    whitened: Tensor = torch.linalg.solve_triangular(lower, values, upper=False)
    return whitened

"""Harmless variation, and how it widens the null.

A new good run sits a random pull u away from the reference, and stays there for all its batches.
For declared tolerances u is normal. For a spread measured on K runs it is Student's t with K − 1
degrees of freedom. The toys stay those of a steady detector; each member allows for u on top.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import special
from torch import Tensor

from shiftwatch_stats.events import Array
from shiftwatch_stats.null import LEVELS, level_in

_LINEAR_PULLS = 4


@dataclass(frozen=True, eq=False)
class Spread:
    """Variances from run to run: of the mean φ for each kernel, and of each scan region's share."""

    kernels: list[Array]
    regions: Tensor
    freedom: float | None = None

    def __add__(self, other: Spread) -> Spread:
        kernels = [a + b for a, b in zip(self.kernels, other.kernels, strict=True)]
        return Spread(kernels, self.regions + other.regions, self.freedom or other.freedom)

    @cached_property
    def _squared_pulls(self) -> Array:
        tails = np.exp(-LEVELS[1:]) / 2
        pulls = special.stdtrit(self.freedom, tails) if self.freedom else special.ndtri(tails)
        return np.asarray(np.square(np.nan_to_num(pulls, nan=1e100).clip(-1e100, 1e100)))

    def kernel_level(self, quantiles: Array, t: float, excess: float) -> float:
        """−log p of a kernel's t, which a pull u raises by `excess` · u²."""
        log_weights = np.log(-np.diff(np.exp(-LEVELS)))
        levels = level_in(quantiles, t - max(excess, 0) * self._squared_pulls)
        return float(-special.logsumexp(log_weights - levels))

    def profile(self, half_g: Tensor, seen: Tensor, expected: Tensor, deviation: Tensor) -> Tensor:
        """Each region's G/2 once the pull that best explains its count has been paid for.

        `deviation` is the excess that a pull of 1 gives. Regions that the variation does not
        touch, like most dead strips, keep their full G.
        """
        # Far out a count falls by factors, not by steps, so no pull explains an empty region.
        knee = (expected - _LINEAR_PULLS * deviation).clamp_(min=1)
        below = knee * (knee / (seen + 1)).log_()
        excess = torch.where(below > 0, expected - knee + below + 1, seen - expected)
        inverse_pull = deviation.square() / excess.square().clamp(min=1e-12)
        g = 2 * half_g.abs()
        profiled = g / (1 + g * inverse_pull)
        if self.freedom is None:
            return profiled.copysign(half_g) / 2
        # Satterthwaite's degrees of freedom, then the normal deviate of the same tail as t's.
        freedom = self.freedom / (profiled * inverse_pull).square().clamp(min=1e-6)
        g = (freedom - 0.5).clamp(min=0.5) * torch.log1p(profiled / freedom)
        return g.copysign(half_g) / 2

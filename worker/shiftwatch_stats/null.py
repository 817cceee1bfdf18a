"""Null distributions as quantile tables, which interpolate between sizes and reach past the toys.

Everything is in terms of the level −log p.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from shiftwatch_stats.events import Array

LEVELS = np.concatenate(
    [np.linspace(0, 0.1, 50)[:-1], np.linspace(0.1, 12, 600)[:-1], np.geomspace(12, 600, 80)]
)

# The fitted tail takes over at the toy that is this far from the top.
_ANCHOR = 10
_TAIL_TOYS = 100
_TAIL_MARGIN = 1.13
# Values of t this close are a tie, as a discrete feature gives them, and ties count as larger.
_TIE = 1e-3


@dataclass(frozen=True)
class Null:
    """Quantiles at `LEVELS`: of each member's t, (members, levels), and of their combination."""

    members: Array
    combined: Array
    combine: str
    log_weights: Array | float
    toys: int

    @classmethod
    def of(
        cls, t: Array, kernels: int, combine: str, weights: Array | float = 1, clumping: float = 1
    ) -> Null:
        """From toys (toys, members), whose first `kernels` columns are kernel members.

        The minimum is taken of each p-value divided by its member's weight.
        """
        ordered = np.sort(t.astype(np.float64), axis=0).T
        members = np.stack(
            [
                _table(toys, _gamma_tail(toys) if index < kernels else _scan_tail(toys, clumping))
                for index, toys in enumerate(ordered)
            ]
        )
        merged = np.sort(_combination(_levels(members, t), np.log(weights), combine))
        # The smallest p and the mean p fall off like one p-value; a product falls more slowly.
        scale = max(1.05, _tail_scale(merged)) if combine == "product" else 1.05
        return cls(members, _table(merged, scale * LEVELS), combine, np.log(weights), len(t))

    @classmethod
    def between(cls, nulls: Sequence[Null], weights: Sequence[float]) -> Null:
        return cls(
            np.average([null.members for null in nulls], 0, weights),
            np.average([null.combined for null in nulls], 0, weights),
            nulls[0].combine,
            nulls[0].log_weights,
            min(null.toys for null in nulls),
        )

    def member_levels(self, t: Array) -> Array:
        """−log p of each member, for t as (batches, members)."""
        return _levels(self.members, t)

    def level(self, member_levels: Array) -> Array:
        """−log p of the combination, calibrated against its own null."""
        return level_in(self.combined, _combination(member_levels, self.log_weights, self.combine))

    def extrapolated(self, level: float) -> bool:
        return bool(level > np.log((self.toys + 1) / _ANCHOR))


def level_in(quantiles: Array, t: Array) -> Array:
    """Invert one quantile table, and carry on its last slope beyond its end."""
    t = np.asarray(t, np.float64) - _TIE
    slope = (LEVELS[-1] - LEVELS[-2]) / (quantiles[-1] - quantiles[-2])
    return np.asarray(np.interp(t, quantiles, LEVELS) + slope * np.maximum(t - quantiles[-1], 0))


def _levels(members: Array, t: Array) -> Array:
    return np.stack([level_in(table, t[:, i]) for i, table in enumerate(members)], axis=1)


def _combination(levels: Array, log_weights: Array | float, combine: str) -> Array:
    if combine == "min":
        return np.asarray((levels + log_weights).max(1))
    if combine == "product":
        return np.asarray(levels.sum(1))
    return np.asarray(np.log(levels.shape[1]) - special.logsumexp(-levels, 1))


def _table(ordered: Array, tail: Array) -> Array:
    """The toys' own quantiles up to the anchor, then the rise of the `tail` from there."""
    # A t equal to a toy's has p = (1 + toys at least as large) / (1 + toys).
    levels = np.log((len(ordered) + 1) / np.arange(len(ordered) + 1, 1, -1))
    anchor = levels[-_ANCHOR + 1]
    rise = np.maximum(tail - np.interp(anchor, LEVELS, tail), 0)
    return np.asarray(np.interp(np.minimum(LEVELS, anchor), levels, ordered) + rise)


def _gamma_tail(ordered: Array) -> Array:
    """A gamma with the toys' variance and skewness, and never lighter-tailed than a χ²."""
    mean, variance = ordered.mean(), ordered.var()
    if variance < _TIE**2:
        return 2 * LEVELS
    third = np.mean((ordered - mean) ** 3)
    scale = max(
        third / (2 * variance), min(variance / max(mean, _TIE), variance**0.5), 1e-3 * variance**0.5
    )
    return np.asarray(scale * special.gammainccinv(variance / scale**2, np.exp(-LEVELS)))


def _scan_tail(ordered: Array, clumping: float) -> Array:
    """An exponential. e^(t/2) is nearly a likelihood ratio, whose tail has a scale of 2 in t.

    Rows that come in events count `clumping` times over, and the far tail is made of the largest
    events, which the toys' top hardly shows.
    """
    # Rows of an event may share nothing that is tested, and the toys' height tells: clumps multiply
    # the largest G, of which about 20 is the price of the trials and is not in t.
    inflation = min(clumping, 1 + max(float(ordered[-_ANCHOR]), 0) / 20)
    return np.asarray(max(2 + 3 * (inflation - 1), _tail_scale(ordered)) * LEVELS)


def _tail_scale(ordered: Array) -> float:
    top = ordered[-min(_TAIL_TOYS, len(ordered) // 4) - 1 :]
    return float(_TAIL_MARGIN * (top[1:] - top[0]).mean())

"""The event count on its own."""

import math

from scipy import special

from shiftwatch_stats.results import Finding, Rate
from shiftwatch_stats.significance import p_of, z_of

_STEADY = 1e-6


def rate_level(seen: float, expected: float, tolerance: float, clumping: float) -> float:
    """−log p, two-sided. The count is Poisson, about a mean that may vary by `tolerance`.

    Rows that come in events count as `clumping` times fewer.
    """
    seen, expected = seen / clumping, expected / clumping
    shape = 1 / max(tolerance, _STEADY) ** 2
    share = expected / (expected + shape)
    if seen >= expected:
        tail = special.betainc(seen, shape, share)
    else:
        tail = special.betaincc(seen + 1, shape, share)
    if tail > 1e-290:
        return max(0.0, -math.log(2 * tail))
    # Where the tail underflows, its Chernoff bound is nearly exact.
    relative = math.log1p((seen - expected) / (expected + shape))
    return float(special.xlogy(seen, seen / expected)) - (seen + shape) * relative


def rate_of(level: float, expected: float) -> Rate:
    return Rate(expected=expected, p_value=p_of(-level), z=z_of(-level))


def rate_finding(seen: int, rate: Rate) -> Finding:
    return Finding(
        features=[],
        text=f"Event rate: {seen:,} events seen, {rate.expected:,.0f} expected",
        direction="excess" if seen > rate.expected else "deficit",
        ranges=[],
        seen=seen,
        expected=rate.expected,
        local_z=rate.z,
    )


def either(first: float, second: float) -> float:
    """−log p for the smaller p of two independent tests (Šidák)."""
    level = max(first, second)
    return level - math.log(2 - math.exp(-level))

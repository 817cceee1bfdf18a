"""The methods that the mutual information is compared with (arXiv:2210.02226)."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

from shiftwatch_stats.search.information import Floats, gamma_log_p
from shiftwatch_stats.search.results import Method
from shiftwatch_stats.significance import p_of, z_of

EFFICIENCIES = (0.1, 0.01, 0.001)
MIN_SIDEBAND_EVENTS = 10
_BINS_PER_PART = 16

Mask = NDArray[np.bool_]


def passing(score: Floats, in_region: Mask, efficiency: float) -> Mask:
    """The events that pass the cut which keeps the fraction `efficiency` of the sidebands."""
    return np.asarray(score >= np.quantile(score[~in_region], 1 - efficiency, method="higher"))


def anomaly_cut(passed: Mask, in_region: Mask, **row: Any) -> Method:
    """Does the region pass the cut more often than the sidebands?

    The published Z = (n1 − εN1)/√(εN1 + n2) holds for equal regions and large counts. The exact
    tail holds for all: of the events above the last sideband event to pass, n1 is hypergeometric.
    """
    n1, n2 = int((passed & in_region).sum()), int((passed & ~in_region).sum())
    n_region = int(in_region.sum())
    if n2 < MIN_SIDEBAND_EVENTS:
        return Method(name="anomaly cut", note="Too few sideband events pass.", **row)
    above = n1 + n2 - 1
    tail = np.arange(n1, min(above, n_region) + 1)
    log_p = float(special.logsumexp(stats.hypergeom.logpmf(tail, len(passed), n_region, above)))
    expected = n2 * n_region / (len(passed) - n_region)
    return Method(
        name="anomaly cut", p_value=p_of(log_p), z=z_of(log_p), seen=n1, expected=expected, **row
    )


def bump_hunt(
    y: Floats, region: tuple[float, float], span: tuple[float, float], **row: Any
) -> Method:
    """Fit exp(a + by + cy²) to the sidebands, and test the region's count against that fit."""
    limits = [span[0], max(region[0], span[0]), min(region[1], span[1]), span[1]]
    below, inside, above = (
        np.linspace(low, high, _BINS_PER_PART + 1) for low, high in pairwise(limits)
    )
    sides = [(below, y[y < region[0]]), (above, y[y >= region[1]])]
    if any(len(events) < MIN_SIDEBAND_EVENTS / 2 or e[0] == e[-1] for e, events in sides):
        return Method(name="bump hunt", note="Too few events on one side of the region.", **row)

    def design(edges: Floats) -> tuple[Floats, Floats]:
        centres = (edges[1:] + edges[:-1] - sum(span)) / (span[1] - span[0])
        return np.vander(centres, 3), np.diff(edges) / (span[1] - span[0])

    counts = np.concatenate([np.histogram(events, edges)[0] for edges, events in sides])
    powers, widths = (
        np.concatenate(part) for part in zip(design(below), design(above), strict=True)
    )
    coefficients, fit = _poisson_fit(powers, widths, counts)
    region_powers, region_widths = design(inside)
    predicted = region_widths * np.exp(np.minimum(region_powers @ coefficients, 100))
    gradient = predicted @ region_powers
    variance = float(gradient @ np.linalg.pinv(powers.T * fit @ powers) @ gradient)
    seen, expected = len(y) - sum(len(events) for _, events in sides), float(predicted.sum())
    if not (expected > 0 and variance > 0):
        return Method(name="bump hunt", note="The sidebands cannot be fitted.", **row)
    log_p = float(special.log_ndtr(-_poisson_z(seen, expected, variance)))
    misfit = gamma_log_p(2 * special.kl_div(counts, fit).sum(), len(counts) - 3) < math.log(1e-4)
    return Method(
        name="bump hunt",
        p_value=p_of(log_p),
        z=z_of(log_p),
        seen=seen,
        expected=expected,
        note="The curve does not fit the sidebands; narrow them." if misfit else None,
        **row,
    )


def _poisson_fit(powers: Floats, widths: Floats, counts: NDArray[Any]) -> tuple[Floats, Floats]:
    def mean(coefficients: Floats) -> Floats:
        return np.asarray(widths * np.exp(np.minimum(powers @ coefficients, 100)))

    best = optimize.minimize(
        lambda c: mean(c).sum() - counts @ powers @ c,
        [0, 0, math.log(counts.sum() / widths.sum())],
        jac=lambda c: (mean(c) - counts) @ powers,
        hess=lambda c: powers.T * mean(c) @ powers,
        method="trust-exact",
    )
    return best.x, mean(best.x)


def _poisson_z(seen: int, expected: float, variance: float) -> float:
    """The signed likelihood ratio of a count, with the fit as an equally precise control count."""
    scale = expected / variance
    control = scale * expected
    common = (seen + control) / (1 + scale)
    q = 2 * (special.kl_div(seen, common) + special.kl_div(control, scale * common))
    return math.copysign(math.sqrt(max(q, 0)), seen - expected)


def auc(score: Floats, in_region: Mask) -> tuple[float, float]:
    """The chance that a region event outscores a sideband event, and its error at 0.5."""
    n1, n2 = int(in_region.sum()), int((~in_region).sum())
    ranks = stats.rankdata(score)[in_region].sum()
    return (ranks - n1 * (n1 + 1) / 2) / (n1 * n2), math.sqrt((n1 + n2 + 1) / (12 * n1 * n2))

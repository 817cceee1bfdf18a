"""p-values and Z, by way of log p so that very large Z stay ordered and finite."""

import math
import sys

from scipy import special

CHECKED_TAIL = 1e-4
"""The smallest p-value at which the fitted tails were checked by counting."""

# p = 1 has no finite Z.
_LARGEST_LOG_P = math.log1p(-1e-6)


def z_of(log_p: float) -> float:
    """Z = Φ⁻¹(1 − p), given log p."""
    return -float(special.ndtri_exp(min(log_p, _LARGEST_LOG_P)))


def p_of(log_p: float) -> float:
    """The p-value to report: at most 1, and never 0."""
    return max(math.exp(min(log_p, 0.0)), sys.float_info.min)

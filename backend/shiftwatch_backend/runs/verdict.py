"""One p-value for a run, from those of all its batches and windows."""

import math

from shiftwatch_backend.runs.schemas import Verdict

WARNING_P = 1e-2
ALARM_P = 1e-4


def merged_log_p(tests: int, sum_log_p: float, least_log_p: float) -> float:
    """Twice the smaller of Bonferroni's p and e times the geometric mean.

    Fisher's and Stouffer's sums would condemn long good runs: a run's batches share the
    reference's fluctuation and the run's offset, and its windows overlap. These two are p-values
    under any dependence. The first finds one bad moment, the second a small lasting shift.
    """
    bonferroni = math.log(tests) + least_log_p
    geometric = 1 + sum_log_p / tests
    return least_log_p if tests == 1 else min(0.0, math.log(2) + min(bonferroni, geometric))


def verdict_of(p: float) -> Verdict:
    if p <= ALARM_P:
        return "alarm"
    return "warning" if p <= WARNING_P else "good"

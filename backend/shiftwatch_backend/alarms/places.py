"""Whether a finding lies somewhere that an alarm has not yet named."""

import math

from shiftwatch_stats.results import Finding, Range

# Among the 10^5 places that a scan tries, chance reaches this once in 10^4 batches.
FIRM_Z = 6.0
# A strong fault has faint side effects all over its features, and they surface one by one.
BESIDE_A_STRONG_FAULT_Z = 10.0


def elsewhere(findings: list[Finding], known: list[Finding]) -> list[Finding]:
    """The findings that touch none of the known ones, and are no mere side effect of them."""
    return [
        new
        for new in findings
        if new.local_z >= _bar(new, known) and not any(_same_place(new, old) for old in known)
    ]


def _bar(new: Finding, known: list[Finding]) -> float:
    beside = [old.local_z for old in known if set(old.features) & set(new.features)]
    return min(max(FIRM_Z, max(beside, default=0) / 2), BESIDE_A_STRONG_FAULT_Z)


def _same_place(one: Finding, other: Finding) -> bool:
    if not set(one.features) & set(other.features):
        return one.features == other.features
    return all(_touch(a, b) for a in one.ranges for b in other.ranges if a.feature == b.feature)


def _touch(one: Range, other: Range) -> bool:
    if one.label is not None or other.label is not None:
        return one.label == other.label
    low = max(-math.inf if part.low is None else part.low for part in (one, other))
    high = min(math.inf if part.high is None else part.high for part in (one, other))
    return low <= high

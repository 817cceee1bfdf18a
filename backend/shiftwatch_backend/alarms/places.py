"""Whether a finding lies somewhere that an alarm has not yet named."""

import math

from shiftwatch_stats.results import Finding, Range

# Among the 10^5 places that a scan tries, chance reaches this once in 10^4 batches.
FIRM_Z = 6.0


def firm(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.local_z >= FIRM_Z]


def elsewhere(findings: list[Finding], known: list[Finding]) -> list[Finding]:
    """The firm findings that touch none of the known ones."""
    return [new for new in firm(findings) if not any(_same_place(new, old) for old in known)]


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

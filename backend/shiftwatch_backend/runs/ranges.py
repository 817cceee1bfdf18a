"""Sets of sequence numbers, as sorted ranges that include both ends and do not touch."""

from collections.abc import Iterable

Ranges = list[tuple[int, int]]

EVERYTHING = (0, 2**63 - 1)


def union(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """
    >>> union([(5, 9), (1, 4), (11, 11)])
    [(1, 9), (11, 11)]
    """
    merged: Ranges = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged


def without(ranges: Ranges, removed: Ranges) -> Ranges:
    if not ranges or not removed:
        return ranges
    return _complement(union(_complement(ranges) + removed))


def intersection(one: Ranges, other: Ranges) -> Ranges:
    return one and without(one, _complement(other))


def _complement(ranges: Ranges) -> Ranges:
    starts = [EVERYTHING[0], *(last + 1 for _, last in ranges)]
    ends = [*(first - 1 for first, _ in ranges), EVERYTHING[1]]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if start <= end]

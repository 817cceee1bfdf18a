"""From experts' flags to certified ranges. What is not flagged is unknown; bad outranks good."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.runs.ranges import EVERYTHING, Ranges, intersection, union, without
from shiftwatch_backend.runs.schemas import Quality
from shiftwatch_backend.runs.tables import Flag, Received, Tally


@dataclass
class Run:
    """All that is on record of one run, for the chosen monitors."""

    number: int
    chosen: Collection[str]
    """Empty means all."""
    tallies: dict[str, Tally] = field(default_factory=dict)
    sequences: dict[str | None, Ranges] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)

    @property
    def monitors(self) -> Sequence[str | None]:
        """Those whose word counts: the chosen ones, or else all that know of the run."""
        flagged = {flag.monitor for flag in self.flags if flag.monitor and not flag.withdrawn_at}
        return sorted(self.chosen or flagged | set(self.tallies)) or [None]

    def standing(self, monitor: str | None, quality: Quality) -> list[Flag]:
        return [
            flag
            for flag in self.flags
            if flag.quality == quality and not flag.withdrawn_at and flag.monitor in (None, monitor)
        ]

    def received(self, monitor: str | None) -> Ranges:
        return self.sequences.get(monitor, [])

    def bad(self, monitor: str | None) -> Ranges:
        return _covered(self.standing(monitor, "bad"), whole_run=[EVERYTHING])

    def good(self, monitor: str | None) -> Ranges:
        """A flag on the whole run vouches only for the sequences that the monitor received."""
        flagged = _covered(self.standing(monitor, "good"), whole_run=self.received(monitor))
        return without(flagged, self.bad(monitor))

    def shown_bad(self, monitor: str | None) -> Ranges:
        """The bad ranges, with the whole run cut to what anything names."""
        named = union(self.received(monitor) + _covered(self.flags, whole_run=[]))
        return intersection(self.bad(monitor), [(named[0][0], named[-1][1])] if named else [])

    def unknown(self, monitor: str | None) -> Ranges:
        """What no flag covers, from the first sequence received or flagged to the last."""
        known = union(self.good(monitor) + self.shown_bad(monitor))
        named = union(self.received(monitor) + known)
        return without([(named[0][0], named[-1][1])], known) if named else []

    def certified(self) -> Ranges:
        return reduce(intersection, map(self.good, self.monitors))

    def stretches(self, monitor: str | None) -> list[Stretch]:
        """The run from end to end. A run without sequence numbers is one stretch."""
        good, bad = self.standing(monitor, "good"), self.standing(monitor, "bad")
        found = [
            *(_stretch(part, "good", good) for part in self.good(monitor)),
            *(_stretch(part, "bad", bad) for part in self.shown_bad(monitor)),
            *(_stretch(part, "unknown", []) for part in self.unknown(monitor)),
        ]
        whole = _stretch(EVERYTHING, "bad" if bad else "good" if good else "unknown", bad or good)
        return sorted(found) or [whole._replace(first=None, last=None)]


class Stretch(NamedTuple):
    first: int | None
    last: int | None
    quality: str
    reason: str
    by: str


def _stretch(part: tuple[int, int], quality: str, flags: list[Flag]) -> Stretch:
    behind = [flag for flag in flags if intersection([part], _covered([flag], [EVERYTHING]))]
    reasons = dict.fromkeys(flag.reason for flag in behind)
    names = dict.fromkeys(flag.by for flag in behind)
    return Stretch(*part, quality, " | ".join(reasons), " | ".join(names))


def runs_between(session: Session, first: int, last: int, monitors: Collection[str]) -> list[Run]:
    """The runs that have a batch or a flag, in order."""
    named = select(Monitor.id, Monitor.name)
    tallies = select(Tally).where(Tally.run.between(first, last))
    ended = select(Received).where(Received.run.between(first, last))
    flags = select(Flag).where(Flag.run.between(first, last)).order_by(Flag.id)
    if monitors:
        named = named.where(Monitor.name.in_(monitors))
        flags = flags.where(Flag.monitor.is_(None) | Flag.monitor.in_(monitors))
    names = {row.id: row.name for row in session.execute(named)}
    parts: dict[tuple[int, int], Ranges] = defaultdict(list)
    for part in session.scalars(ended.where(Received.monitor_id.in_(names))):
        parts[part.run, part.monitor_id].append((part.first, part.last))
    runs: dict[int, Run] = {}
    for tally in session.scalars(tallies.where(Tally.monitor_id.in_(names))):
        run, name = runs.setdefault(tally.run, Run(tally.run, monitors)), names[tally.monitor_id]
        growing = [] if tally.first is None or tally.last is None else [(tally.first, tally.last)]
        run.tallies[name] = tally
        run.sequences[name] = union(parts[tally.run, tally.monitor_id] + growing)
    for flag in session.scalars(flags):
        runs.setdefault(flag.run, Run(flag.run, monitors)).flags.append(flag)
    return [runs[number] for number in sorted(runs)]


def _covered(flags: Iterable[Flag], whole_run: Ranges) -> Ranges:
    return union(
        part
        for flag in flags
        for part in (
            whole_run if flag.first is None or flag.last is None else [(flag.first, flag.last)]
        )
    )

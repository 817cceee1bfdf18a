"""Which faults a series of batches shows. No clock and no database: only the order counts."""

import math
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from shiftwatch_backend.alarms.observation import Observation
from shiftwatch_backend.alarms.pace import Pace
from shiftwatch_backend.alarms.policy import (
    Kind,
    Persistence,
    Policy,
    Severity,
    Thresholds,
    thresholds,
)
from shiftwatch_backend.alarms.schemas import State
from shiftwatch_stats.results import Finding, Result

_COUNTS_REMEMBERED = 32
_COUNTS_NEEDED = 5
_CONDITIONS_REMEMBERED = 32
_COLLAPSE_SIGMAS = 4


@dataclass(frozen=True)
class Signal:
    """A fault is there or, without a severity, is over."""

    kind: Kind
    severity: Severity | None
    text: str = ""
    z: float | None = None
    findings: list[Finding] = field(default_factory=list)
    past: bool = False
    """Seen in a late batch, so it says nothing about the present."""
    batch_id: int | None = None
    search_id: int | None = None
    run: int | None = None


class Streak(BaseModel):
    """The recent tests that were over a threshold, by the number of their last batch."""

    seen: int = 0
    over: dict[str, list[int]] = {}

    def note(self, result: Result | None, limits: Thresholds, rule: Persistence) -> Severity | None:
        """The highest severity that this batch reaches, and that has lasted."""
        self.seen += 1
        if result is None:
            return None
        tests = [("batch", own_z(result), 1)]
        if result.window:
            tests.append(("window", result.window.z, result.window.batches))
        lasting: set[Severity] = set()
        levels: dict[Severity, float | None] = {
            "warning": limits.warning_z,
            "alarm": limits.alarm_z,
        }
        for name, z, span in tests:
            for severity, level in levels.items():
                is_over = z is not None and level is not None and z >= level
                if is_over and self._lasts(f"{name} {severity}", span, rule):
                    lasting.add(severity)
        return worst(*lasting)

    def _lasts(self, key: str, span: int, rule: Persistence) -> bool:
        earlier = [at for at in self.over.get(key, []) if self.seen - at < rule.n * span]
        # One bad batch is in many successive windows, and must count once.
        if not earlier or self.seen - earlier[-1] >= span:
            earlier.append(self.seen)
        self.over[key] = earlier
        return len(earlier) >= rule.k


class Track(BaseModel):
    """What the batches passed so far leave for the next one."""

    pace: Pace = Field(default_factory=Pace)
    windowed: bool = True
    streak: Streak = Field(default_factory=Streak)
    late_streak: Streak = Field(default_factory=Streak)
    faults: dict[Kind, Severity] = {}
    good: dict[Kind, int] = {}
    unjudged: int = 0
    collapsed: int = 0
    counts: dict[str, list[float]] = {}
    """For each condition, the last usual event counts, for an exposure of 1."""
    latest: tuple[State, str] | None = None
    """What the last batch says by itself."""

    def thresholds(self, policy: Policy) -> Thresholds:
        seconds = policy.batch_seconds or self.pace.batch_seconds
        return thresholds(policy, seconds, windowed=self.windowed)

    def step(self, policy: Policy, batch: Observation) -> list[Signal]:
        if batch.late or batch.again:
            limits = self.thresholds(policy)
            severity = self.late_streak.note(batch.result, limits, policy.persistence)
            return [_shift(batch, severity, limits, past=True)] if severity else []
        self.pace.note(batch.time)
        self.windowed = batch.windowed
        # Each rule may overwrite `latest` with something more pressing.
        rules = (self._judging, self._collapse, self._shift)
        return [signal for rule in rules if (signal := rule(policy, batch))]

    def accept_count(self) -> None:
        """Learn the usual event count anew."""
        self.counts, self.collapsed = {}, 0
        self.faults.pop("collapse", None)

    def _judging(self, policy: Policy, batch: Observation) -> Signal | None:
        if batch.judged:
            self.unjudged, self.latest = 0, ("good", "The last batch agrees with the reference.")
            return self._passed("not_judged", policy, batch)
        self.unjudged, self.latest = self.unjudged + 1, ("not_judged", batch.reason)
        if self.unjudged < policy.unjudged_batches and "not_judged" not in self.faults:
            return None
        text = f"Unjudged batches in a row: {self.unjudged}. {batch.reason}"
        return self._failed(_signal("not_judged", "alarm", batch, text))

    def _collapse(self, policy: Policy, batch: Observation) -> Signal | None:
        if batch.exposure == 0:
            return None
        key = f"{batch.condition or ''}/{batch.exposure is None}"
        counts, exposure = self.counts.get(key, []), batch.exposure or 1
        # The lowest tenth, so that batches whose size always varies do not alarm.
        usual = sorted(counts)[len(counts) // 10] * exposure if len(counts) >= _COUNTS_NEEDED else 0
        floor = min(policy.collapse_fraction * usual, usual - _COLLAPSE_SIGMAS * math.sqrt(usual))
        if not batch.n_events < floor:
            self.collapsed = 0
            if batch.n_events and math.isfinite(count := batch.n_events / exposure):
                self.counts.pop(key, None)
                self.counts[key] = [*counts, count][-_COUNTS_REMEMBERED:]
                self.counts = dict(list(self.counts.items())[-_CONDITIONS_REMEMBERED:])
            return self._passed("collapse", policy, batch)
        self.collapsed += 1
        text = f"{batch.n_events:,} events came, where {usual:,.0f} or more are usual."
        if batch.judged:
            self.latest = ("warning", text)
        if self.collapsed < policy.collapse_batches and "collapse" not in self.faults:
            return None
        return self._failed(_signal("collapse", "alarm", batch, text))

    def _shift(self, policy: Policy, batch: Observation) -> Signal | None:
        limits = self.thresholds(policy)
        lasting = self.streak.note(batch.result, limits, policy.persistence)
        z = batch.result.worst_z() if batch.result else None
        if limits.severity(z) is None:
            return self._passed("shift", policy, batch) if batch.judged else None
        self.latest = ("warning", f"Z = {z:.1f} is over the threshold, but has not lasted yet.")
        severity = worst(lasting, self.faults.get("shift"))
        return self._failed(_shift(batch, severity, limits)) if severity else None

    def _failed(self, signal: Signal) -> Signal:
        assert signal.severity is not None
        self.faults[signal.kind], self.good[signal.kind] = signal.severity, 0
        return signal

    def _passed(self, kind: Kind, policy: Policy, batch: Observation) -> Signal | None:
        if kind not in self.faults:
            return None
        self.good[kind] += 1
        if self.good[kind] < policy.clear_after:
            return None
        del self.faults[kind]
        return _signal(kind, None, batch, f"Good batches in a row: {self.good[kind]}.")


def own_z(result: Result) -> float | None:
    """The batch's Z without its window."""
    return result.rate.z if result.z is None and result.rate else result.z


def worst(*severities: Severity | None) -> Severity | None:
    if "alarm" in severities:
        return "alarm"
    return "warning" if "warning" in severities else None


def _signal(kind: Kind, severity: Severity | None, batch: Observation, text: str) -> Signal:
    return Signal(kind, severity, text, batch_id=batch.batch_id, run=batch.run)


def _shift(
    batch: Observation, severity: Severity, limits: Thresholds, *, past: bool = False
) -> Signal:
    result = batch.result
    assert result is not None
    alone = limits.severity(own_z(result)) is not None
    findings = list(result.findings) if alone else []
    text = f"Z = {own_z(result):.1f}." if alone else ""
    if result.window and limits.severity(result.window.z):
        text = text or f"Z = {result.window.z:.1f} over the last {result.window.batches} batches."
        findings = findings or list(result.window.findings)
    if findings:
        text = f"{findings[0].text.rstrip('.')}. {text}"
    if past:
        text += f" In a late batch, taken {batch.time:%Y-%m-%d %H:%M:%S %Z}."
    return Signal(
        "shift", severity, text, result.worst_z(), findings, past, batch.batch_id, run=batch.run
    )

"""What a user asks of a monitor's alarms, and the Z thresholds that follow from it."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from shiftwatch_stats.significance import CHECKED_TAIL, z_of

DAY = 86_400
YEAR = 365.25 * DAY
# Slow monitors would otherwise warn on every tenth batch.
LOWEST_WARNING_Z = 3.0

Severity = Literal["warning", "alarm"]
Kind = Literal["shift", "no_data", "not_judged", "stalled", "collapse", "search"]
TITLES: dict[Kind, str] = {
    "shift": "Events differ from the reference",
    "no_data": "No data",
    "not_judged": "Batches are not judged",
    "stalled": "Judging has stopped",
    "collapse": "The event count has collapsed",
    "search": "A search found a second process",
}

Days = Annotated[float, Field(ge=1e-6, le=1e7)]
Seconds = Annotated[float, Field(ge=1e-3, le=YEAR)]
Z = Annotated[float, Field(ge=0, le=100)]


class Persistence(BaseModel):
    """Raise only when k of the last n batches, or of the last n disjoint windows, are over."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    k: int = Field(default=1, ge=1, le=100)
    n: int = Field(default=1, ge=1, le=100)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.k > self.n:
            raise ValueError(f"{self.k} of the last {self.n} can never be met: lower 'k'.")
        return self


class Policy(BaseModel):
    """When a monitor alarms. With nothing given, it alarms falsely at most once a year."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    false_alarm_days: Days = Field(
        default=YEAR / DAY, description="The mean time between false alarms."
    )
    false_warning_days: Days | None = Field(
        default=7, description="The mean time between false warnings; null turns warnings off."
    )
    alarm_z: Z | None = Field(default=None, description="A fixed threshold, in place of the days.")
    warning_z: Z | None = Field(default=None, description="A fixed level, in place of the days.")
    batch_seconds: Seconds | None = Field(
        default=None, description="The usual interval between batches. Default: measured."
    )
    persistence: Persistence = Persistence()
    clear_after: int = Field(default=3, ge=1, le=1000, description="Good batches in a row.")
    no_data_intervals: float = Field(
        default=5, ge=1, le=1e6, description="Usual intervals of silence that raise an alarm."
    )
    no_data_seconds: Seconds | None = Field(
        default=None, description="A fixed silence, in place of the intervals."
    )
    unjudged_batches: int = Field(
        default=3, ge=1, le=1000, description="Unjudged batches in a row that raise an alarm."
    )
    collapse_fraction: float = Field(
        default=0.5,
        ge=0,
        lt=1,
        description="The event count has collapsed below this share of the usual; 0 turns it off.",
    )
    collapse_batches: int = Field(
        default=2, ge=1, le=1000, description="Collapsed batches in a row that raise an alarm."
    )
    remind_minutes: float | None = Field(
        default=15, ge=0.01, le=1e5, description="While unacknowledged; null turns reminders off."
    )
    search_share: float = Field(
        default=0,
        ge=0,
        le=0.9,
        description="The share of the false alarms left to searches; at 0 they raise none.",
    )


class Thresholds(BaseModel):
    """The policy at a monitor's batch rate. Batch and window are held to the same Z."""

    alarm_z: float
    alarm_p: float
    warning_z: float | None
    warning_p: float | None
    extrapolated: bool = Field(description="The alarm lies past the tail checked by counting.")
    batch_seconds: float
    false_alarms_per_year: float = Field(description="At most, searches included.")
    false_warnings_per_year: float

    def severity(self, z: float | None) -> Severity | None:
        if z is not None and z >= self.alarm_z:
            return "alarm"
        if z is not None and self.warning_z is not None and z >= self.warning_z:
            return "warning"
        return None


def thresholds(policy: Policy, batch_seconds: float, *, windowed: bool) -> Thresholds:
    """Divide the budget among all the tests of a year.

    This is the union bound, which holds however the tests depend on each other. They do: windows
    overlap, and a run's batches share its offset. So persistence lowers no threshold either.

    >>> round(thresholds(Policy(), 23.3, windowed=True).alarm_z, 2)
    4.95
    """
    tests = (1 + windowed) * YEAR / batch_seconds
    budget = YEAR / (policy.false_alarm_days * DAY)
    alarm_z = policy.alarm_z
    if alarm_z is None:
        alarm_z = _z_at(budget * (1 - policy.search_share) / tests)
    warning_z = policy.warning_z
    if warning_z is None and policy.false_warning_days is not None:
        warning_z = max(LOWEST_WARNING_Z, _z_at(YEAR / (policy.false_warning_days * DAY) / tests))
    if warning_z is not None and warning_z >= alarm_z:
        warning_z = None
    alarm_p = _p_at(alarm_z)
    warning_p = None if warning_z is None else _p_at(warning_z)
    return Thresholds(
        alarm_z=alarm_z,
        alarm_p=alarm_p,
        warning_z=warning_z,
        warning_p=warning_p,
        extrapolated=alarm_p < CHECKED_TAIL,
        batch_seconds=batch_seconds,
        false_alarms_per_year=alarm_p * tests + budget * policy.search_share,
        false_warnings_per_year=(warning_p or 0) * tests,
    )


def search_threshold(policy: Policy, covered_seconds: float) -> float | None:
    """The Z at which a search alarms: it spends the budget of the time that its events took."""
    if not policy.search_share:
        return None
    return _z_at(policy.search_share * covered_seconds / (policy.false_alarm_days * DAY))


def _z_at(p: float) -> float:
    return z_of(math.log(min(p, 0.5)))


def _p_at(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2

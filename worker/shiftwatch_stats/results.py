"""A batch's result: the same from the command, the API and Python."""

from typing import Literal

from pydantic import BaseModel, Field


class Member(BaseModel):
    """One test of the family, with its own p-value before the members are combined."""

    name: str
    kind: Literal["kernel", "scan", "rate"]
    t: float
    p_value: float
    z: float


class Range(BaseModel):
    """A part of one feature: an interval (an open end is null), or a named set of values."""

    feature: str
    low: float | None = None
    high: float | None = None
    label: str | None = Field(default=None, description="A category, 'missing' or 'unseen'.")


class Finding(BaseModel):
    """Where the events differ from the reference. The event rate has no features."""

    features: list[str]
    text: str
    direction: Literal["excess", "deficit"]
    ranges: list[Range]
    seen: int
    expected: float
    local_z: float = Field(description="For ranking only: blind to how many places were tried.")


class Window(BaseModel):
    """The last batches, aggregated."""

    batches: int
    n_events: int
    p_value: float
    z: float
    extrapolated: bool
    members: list[Member] = []
    findings: list[Finding] = []
    note: str | None = Field(default=None, description="Says so if the window was shortened.")


class Aggregation(Window):
    """The first `tested` of some batches against what all of them teach, and their sum of t."""

    tested: int
    sum_p_value: float
    sum_z: float


class Rate(BaseModel):
    """The two-sided Poisson test of the event count alone."""

    expected: float
    p_value: float
    z: float


class Nuisance(BaseModel):
    """The fitted size of one harmless variation."""

    name: str = Field(description="Such as 'pt1 scale'.")
    value: float = Field(description="In the tolerance's own units.")
    pull: float = Field(description="The value over its tolerance.")


class Result(BaseModel):
    """`p_value` and `z` are the batch's own. They are null if it was not judged; see `reason`."""

    n_events: int
    p_value: float | None
    z: float | None
    extrapolated: bool = False
    reason: str | None = None
    members: list[Member] = []
    window: Window | None = None
    findings: list[Finding] = []
    rate: Rate | None = Field(
        default=None, description="Set if the rate is tested. A judged batch's z includes it."
    )
    nuisances: list[Nuisance] = []
    toys: int = Field(default=0, description="The toys behind the p-value.")
    stage: int | None = Field(
        default=None, description="The calibration stage used; null for a permutation test."
    )
    notes: list[str] = []

    def worst_z(self) -> float | None:
        """The largest Z that speaks about this batch: its own (or else its rate's), or window's."""
        own = self.rate.z if self.z is None and self.rate else self.z
        window = self.window.z if self.window else None
        return max((z for z in (own, window) if z is not None), default=None)


class Remark(BaseModel):
    """One outcome of checking a reference against itself."""

    check: Literal["runs", "drift", "duplicates", "independence", "size"]
    passed: bool
    text: str
    features: list[str] = []
    runs: list[str] = Field(default=[], description="Runs to review, for `confirmed_runs`.")


class Health(BaseModel):
    """A reference, checked against itself. Failed checks come first."""

    remarks: list[Remark]

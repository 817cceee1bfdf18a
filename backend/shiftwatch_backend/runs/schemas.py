"""Runs, flags and comparisons as the REST API gives and takes them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from shiftwatch_backend.alarms.schemas import Words
from shiftwatch_stats.details import Details
from shiftwatch_stats.results import Result

Number = Annotated[int, Field(ge=0, lt=2**63)]
Quality = Literal["good", "bad"]
Verdict = Literal["good", "warning", "alarm", "not_judged"]


class RunVerdict(BaseModel):
    """What one monitor makes of all its batches of a run."""

    monitor: str
    verdict: Verdict
    reason: str
    p_value: float | None
    z: float | None = Field(description="Never below 0: the p-value is only an upper bound.")
    batches: int
    unjudged: int
    events: int
    worst_batch_id: int | None
    started_at: datetime
    ended_at: datetime
    sequences: list[tuple[int, int]] = Field(description="The ranges that were received.")
    good: list[tuple[int, int]] = Field(description="Flagged good, and not bad.")
    bad: list[tuple[int, int]]
    unknown: list[tuple[int, int]] = Field(description="Not flagged.")


class FlagIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    quality: Quality
    reason: Words = Field(min_length=1)
    first: Number | None = Field(default=None, description="Leave both out for the whole run.")
    last: Number | None = None
    monitor: Words | None = Field(default=None, description="Null means every monitor.")

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if (self.first is None) != (self.last is None):
            raise ValueError("Give both 'first' and 'last', or neither for the whole run.")
        if (self.first or 0) > (self.last or 0):
            raise ValueError("'first' must not be above 'last'.")
        return self


class FlagOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    run: int
    monitor: str | None
    quality: Quality
    first: int | None
    last: int | None
    reason: str
    by: str
    at: datetime
    withdrawn_by: str | None
    withdrawn_at: datetime | None


class RunOut(BaseModel):
    run: int
    verdict: Verdict = Field(description="The worst among the monitors.")
    monitors: list[RunVerdict]
    flags: list[FlagOut]
    certified: list[tuple[int, int]] = Field(description="Good for every monitor listed.")


class ComparisonIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    monitor: Words
    run: Number
    reference_run: Number


class ComparisonOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    monitor: str
    run: int
    reference_run: int
    status: Literal["queued", "running", "done", "failed"]
    progress: float
    error: str | None
    created_at: datetime
    result: Result | None
    details: Details | None


class WarningRate(BaseModel):
    """How often a monitor warns on data that an expert certified as good."""

    batches: int
    warnings: int
    observed: float | None = Field(description="Warnings for each batch; null without batches.")
    nominal: float = Field(description="At most, for a batch or its window.")
    warning_z: float
    stale: bool = Field(description="More warnings than chance explains.")
    text: str

"""Alarms and monitor states as the REST API gives and takes them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from shiftwatch_backend.alarms.policy import YEAR, Kind, Severity, Thresholds
from shiftwatch_stats.results import Finding

State = Literal["calibrating", "good", "warning", "alarm", "not_judged", "no_data", "paused"]
Action = Literal[
    "raised",
    "escalated",
    "spread",
    "returned",
    "reminded",
    "recovered",
    "acknowledged",
    "commented",
    "shelved",
    "unshelved",
    "accepted",
    "closed",
    "paused",
    "resumed",
]
# Postgres stores no NUL.
Words = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[^\x00]*$")
]


class Status(BaseModel):
    """What a monitor's tile says."""

    state: State
    reason: str = Field(description="Why, in a sentence.")
    thresholds: Thresholds
    stale_at: datetime | None = Field(description="When silence turns the state to no_data.")
    open_alarms: int
    unacknowledged: int = Field(description="Open alarms neither acknowledged nor shelved.")


class AlarmOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    monitor: str
    subsystem: str
    instructions: str
    kind: Kind
    severity: Severity = Field(description="The worst that it has been.")
    status: Literal["active", "recovered", "closed"]
    title: str
    text: str = Field(description="What is wrong, and where to look.")
    findings: list[Finding]
    z: float | None = Field(description="The worst so far.")
    batches: int = Field(description="Bad batches so far.")
    batch_id: int | None = Field(description="The batch that shows the finding.")
    first_batch_id: int | None
    last_batch_id: int | None
    search_id: int | None
    run: int | None
    group: int = Field(description="Shared by alarms that started together.")
    raised_at: datetime
    recovered_at: datetime | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    shelved_until: datetime | None
    shelved_reason: str | None
    closed_at: datetime | None


class EntryOut(BaseModel):
    """One line of the log."""

    model_config = ConfigDict(from_attributes=True)

    id: int
    at: datetime
    monitor: str
    alarm_id: int | None
    action: Action
    by: str | None = Field(description="Null for what Shiftwatch did by itself.")
    text: str
    batch_id: int | None


class AlarmDetail(AlarmOut):
    log: list[EntryOut] = Field(description="Oldest first.")


class Acknowledged(AlarmOut):
    together: list[int] = Field(description="The other alarms that this acknowledged.")


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    comment: Words = ""
    alone: bool = Field(default=False, description="Leave the rest of its group unacknowledged.")


class Comment(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Words = Field(min_length=1)


class Shelving(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: Words = Field(min_length=1)
    minutes: float = Field(gt=0, le=90 * 24 * 60)


class Scope(BaseModel):
    """The named monitors, or a subsystem's. With neither, all that the caller may reach."""

    model_config = ConfigDict(extra="forbid")

    monitors: list[Words] | None = Field(default=None, min_length=1, max_length=10_000)
    subsystem: Words | None = None
    reason: Words = ""


class Pause(Scope):
    minutes: float | None = Field(
        default=None, gt=0, le=YEAR / 60, description="Resume by itself after this long."
    )


class Affected(BaseModel):
    monitors: list[str]


class Count(BaseModel):
    open: int
    unacknowledged: int = Field(description="Neither acknowledged nor shelved.")
    severity: Severity | None = Field(description="The highest among the unacknowledged.")


class Budget(BaseModel):
    """What the whole installation should expect from healthy detectors, at most."""

    monitors: int
    false_alarms_per_year: float
    false_warnings_per_year: float


class MonitorShift(BaseModel):
    monitor: str
    subsystem: str
    batches: int
    unjudged: int
    events: int
    worst_z: float | None
    first_run: int | None
    last_run: int | None


class ShiftSummary(BaseModel):
    start: datetime
    end: datetime
    monitors: list[MonitorShift]
    alarms: list[AlarmOut] = Field(description="All that were open at some time in the shift.")
    log: list[EntryOut] = Field(description="What people did.")
    text: str = Field(description="The same as plain text, for the logbook.")

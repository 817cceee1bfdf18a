"""Batches as the REST API takes and gives them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from dateutil.parser import isoparse
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from shiftwatch_backend.api.common import Label, Time, Whole
from shiftwatch_backend.batches.tables import BatchStatus
from shiftwatch_backend.database.base import utcnow
from shiftwatch_backend.files import Report
from shiftwatch_stats.results import Result

# A local time sent without its zone is at most 14 hours ahead.
_CLOCK_SLACK = timedelta(days=1)


def parse_time(text: Any) -> Any:
    """Any ISO 8601 form, or Unix time in seconds, milliseconds, microseconds or nanoseconds.

    >>> parse_time("2024-W10-2T12:00:00,5 01:00").isoformat()
    '2024-03-05T12:00:00.500000+01:00'
    >>> parse_time("1709636400000").isoformat()
    '2024-03-05T11:00:00+00:00'
    """
    if not isinstance(text, str):
        return text
    try:
        # Seven or eight digits are a date without its hyphens.
        if re.fullmatch(r"\d+(\.\d*)?([eE][+ ]?\d+)?", text) and not re.fullmatch(r"\d{7,8}", text):
            seconds = float(text.replace(" ", "+"))
            unit = next(unit for unit in (1, 1e3, 1e6, 1e9) if seconds / unit < 1e11)
            return datetime.fromtimestamp(seconds / unit, UTC)
        # In a query string, the '+' of an offset arrives as a space.
        return isoparse(re.sub(r"^(.{7,10}[T ]\S+) (\d\d(:?\d\d)?)$", r"\1+\2", text.upper()))
    except ValueError, OverflowError, StopIteration:
        raise ValueError(
            f"{text!r} is neither ISO 8601, such as 2025-06-01T12:00:00Z, nor Unix time."
        ) from None


def _not_in_the_future(moment: datetime) -> datetime:
    if moment > utcnow() + _CLOCK_SLACK:
        raise ValueError(f"{moment.isoformat()} lies in the future. Check the sender's clock.")
    return moment


Instant = Annotated[Time, BeforeValidator(parse_time)]


class Labels(BaseModel):
    """The query of an upload."""

    model_config = ConfigDict(extra="forbid")

    run: Whole | None = None
    sequence: Whole | None = Field(default=None, description="The luminosity block.")
    source: Label | None = Field(default=None, description="The builder node.")
    condition: Label | None = Field(default=None, description="Selects the reference.")
    taken_at: Annotated[Instant, AfterValidator(_not_in_the_future)] | None = Field(
        default=None, description="ISO 8601 (UTC unless it says otherwise) or Unix time."
    )
    exposure: float | None = Field(
        default=None, ge=0, le=1e30, description="Multiplies the setting `expected_events`."
    )
    table: Label | None = Field(default=None, description="For a file that holds several.")
    wait: float = Field(default=0, ge=0, le=3600, description="Seconds to wait for the verdict.")

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, given: Any) -> Any:
        """A script may fill in one URL for all cases, as in ?run=7&sequence=&exposure=."""
        return {k: v for k, v in given.items() if v != ""} if isinstance(given, dict) else given


class BatchOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    status: BatchStatus
    monitor: str = ""
    position: int = Field(description="Its place in the monitor's order of arrival, from 1.")
    revision: int | None = Field(default=None, description="Null for an unknown condition.")
    run: int | None
    sequence: int | None
    source: str | None
    condition: str | None
    exposure: float | None
    taken_at: datetime | None
    received_at: datetime
    n_events: int
    error: str | None = Field(description="Why it failed.")
    result: Result | None = None
    settled: bool = Field(default=False, description="Its window and its alarms are final.")
    has_events: bool = Field(default=False, description="False once retention has deleted them.")


class Receipt(BatchOut):
    read: Report
    duplicate: bool = Field(default=False, description="This is the batch of an earlier upload.")


class BatchDetail(BatchOut):
    read: Report
    reference: str | None = None
    previous: int | None = Field(default=None, description="The id of the batch before.")
    next: int | None = None


class Point(BaseModel):
    """One batch in a trend."""

    id: int
    position: int
    status: BatchStatus
    time: datetime = Field(description="When it was taken, or else received.")
    run: int | None
    sequence: int | None
    revision: int | None
    n_events: int
    exposure: float | None
    expected_events: float | None = None
    worst_z: float | None = Field(description="Of the batch, its rate and its window.")
    z: float | None = None
    p_value: float | None = None
    window_z: float | None = None
    window_p_value: float | None = None
    reason: str | None = Field(default=None, description="Why it was not judged.")
    members: dict[str, float] = Field(default={}, description="Each member's Z.")
    nuisances: dict[str, float] = Field(default={}, description="Fitted value over tolerance.")


class Trend(BaseModel):
    items: list[Point] = Field(description="In order of arrival.")
    next: None = None
    step: int = Field(description="Each item has the largest Z of up to this many batches.")

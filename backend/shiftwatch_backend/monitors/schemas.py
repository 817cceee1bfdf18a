"""Monitors and revisions as the REST API takes and gives them."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from shiftwatch_backend.alarms.policy import Policy
from shiftwatch_backend.alarms.replay import Episode
from shiftwatch_backend.alarms.schemas import Status
from shiftwatch_backend.api.common import Label, Name, Prose, Whole
from shiftwatch_backend.batches.schemas import Point
from shiftwatch_backend.files import Selection
from shiftwatch_backend.monitors.tables import RevisionStatus
from shiftwatch_stats.plan import Plan
from shiftwatch_stats.results import Finding
from shiftwatch_stats.settings import Mask, Settings

Variations = Annotated[
    dict[Name, Name],
    Field(
        max_length=16,
        description="For each nuisance, the reference that is varied by one standard deviation.",
    ),
]


class Test(BaseModel):
    """All that decides a result. A revision is one version of it."""

    reference: str
    settings: Settings = Settings()
    selection: Selection = Selection()
    variations: dict[str, str] = {}


class Overrides(BaseModel):
    """Each field that is given replaces, as a whole, the one that would hold otherwise."""

    model_config = ConfigDict(extra="forbid")

    reference: Name | None = None
    settings: Settings | None = None
    selection: Selection | None = None
    variations: Variations | None = None

    def given(self) -> dict[str, Any]:
        return {name: v for name in Test.model_fields if (v := getattr(self, name)) is not None}


Conditions = Annotated[
    dict[Name, Name | Overrides],
    Field(
        max_length=64,
        description="For each running condition, its reference, or what differs from the above.",
    ),
]


class MonitorChange(Overrides):
    conditions: Conditions | None = None
    subsystem: Label | None = None
    instructions: Prose | None = Field(default=None, description="For the shifter.")
    policy: Policy | None = None


class NewMonitor(MonitorChange):
    """`reference` is for batches that name no condition. It may be left out if none does."""

    name: Name


class Draft(Overrides):
    """A change to try out. What is left out stays as in the active revision."""

    condition: Name | None = None
    note: Prose = ""


class CalibrationProgress(BaseModel):
    done: int = Field(default=0, description="Of the toys that verdicts wait for.")
    total: int = Field(default=0, description="Zero while the model is being prepared.")
    toys: int = Field(default=0, description="Of all toys, with the background refinement.")
    final_toys: int = 0
    finished: bool = Field(default=False, description="Nothing that is in use is left to refine.")


class RevisionOut(Test):
    number: int
    condition: str | None
    status: RevisionStatus
    reference_created_at: datetime
    features: list[str]
    excluded: dict[str, str]
    plan: Plan | None = Field(description="Null until the model is prepared.")
    ready: bool = Field(description="Calibrated far enough to give verdicts.")
    calibration: CalibrationProgress
    error: str | None
    note: str
    created_at: datetime
    created_by: str


class Latest(Point):
    """The newest batch that has a verdict, or has failed."""

    received_at: datetime
    condition: str | None
    extrapolated: bool
    findings: list[Finding] = Field(description="The first few; the window's if it is worse.")


class MonitorOut(Status):
    id: int
    name: str
    subsystem: str
    instructions: str
    policy: Policy
    reference: str | None
    settings: Settings
    selection: Selection
    variations: dict[str, str]
    conditions: Conditions
    created_at: datetime
    version: int = Field(description="Grows with every change.")
    n_batches: int
    backlog: int = Field(description="Accepted batches whose window and alarms are not settled.")
    last_received_at: datetime | None
    latest: Latest | None
    spark: list[float | None] = Field(description="The largest Z of each of the last batches.")
    masks: list[Mask] = Field(description="Those in force.")
    calibration: CalibrationProgress = Field(description="Of all active and pending revisions.")
    revisions: list[RevisionOut] = Field(description="The active and pending ones.")


class ReplayRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    last: int = Field(default=100, ge=1, le=5000, description="The newest batches to replay.")
    runs: list[Whole] | None = Field(default=None, min_length=1, max_length=10_000)


class ReplayOut(BaseModel):
    running: bool
    done: int
    total: int
    error: str | None
    items: list[Point] = Field(description="Under this revision.")
    original: list[Point] = Field(description="The same batches, as they were judged.")
    alarms: list[Episode] = Field(description="What this revision would have raised.")
    original_alarms: list[Episode] = Field(description="What the original results would raise.")

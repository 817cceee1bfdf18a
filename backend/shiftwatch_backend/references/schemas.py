"""References as the REST API takes and gives them."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from shiftwatch_backend.api.common import Label, Name, Prose, Whole
from shiftwatch_backend.files import Report, Selection
from shiftwatch_stats.results import Health
from shiftwatch_stats.sample import Kind
from shiftwatch_stats.settings import Settings


class ReferenceOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str
    description: str
    n_events: int
    n_bytes: int
    n_files: int
    columns: list[str]
    kinds: dict[str, Kind]
    features: list[str] = Field(description="What a monitor tests unless it names its features.")
    excluded: dict[str, str] = Field(description="The other columns, each with the reason.")
    read: Report
    health: Health | None = Field(description="Null until the check against itself has run.")
    health_error: str | None
    monitors: list[str] = Field(default=[], description="Those with a revision that uses it.")
    created_at: datetime
    created_by: str


class Preview(BaseModel):
    """What a reference made of these files would hold."""

    read: Report
    features: list[str]
    excluded: dict[str, str]
    problem: str | None = Field(description="Why default settings would not do for a monitor.")
    rows: dict[str, list[float | int | str | None]] = Field(description="The first, by column.")


class HealthCheck(BaseModel):
    model_config = ConfigDict(extra="forbid")

    settings: Settings = Settings()
    selection: Selection = Selection()
    batch_events: int | None = Field(default=None, ge=1, le=10**12, description="A usual batch.")


class Promotion(BaseModel):
    """Batches of one monitor that are to become a reference."""

    model_config = ConfigDict(extra="forbid")

    name: Name
    description: Prose = ""
    runs: list[Whole] = Field(
        default=[], max_length=10_000, description="Without the sequences that are flagged bad."
    )
    batches: list[Whole] = Field(default=[], max_length=10_000, description="Their ids.")
    condition: Label | None = Field(default=None, description="Needed if the runs have several.")
    then: Literal["nothing", "draft", "switch"] = Field(
        default="nothing",
        description="'draft' also makes a draft revision with it, and 'switch' a pending one.",
    )

    @model_validator(mode="after")
    def _names_events(self) -> Self:
        if not self.runs and not self.batches:
            raise ValueError("Name the 'runs' or the 'batches' to promote.")
        return self


class Promoted(ReferenceOut):
    revision: int | None = Field(default=None, description="The revision that `then` made.")

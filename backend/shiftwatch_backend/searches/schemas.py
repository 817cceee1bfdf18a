from abc import ABC, abstractmethod
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from shiftwatch_backend.api.common import Label, Whole
from shiftwatch_backend.searches.reading import interval
from shiftwatch_stats.search.results import SearchResult
from shiftwatch_stats.search.settings import IndependenceSettings, SearchSettings

Status = Literal["queued", "running", "done", "failed", "cancelled"]

_OBJECT = TypeAdapter(dict[str, Any])
_SIMULATION = (
    "The reference that simulates the background. Default: the monitor's own, if the events "
    "are a monitor's. '' means none."
)


class Stored(BaseModel):
    """Events that Shiftwatch holds: a batch, a monitor's run, or a reference."""

    model_config = ConfigDict(extra="forbid")

    batch: Whole | None = None
    monitor: Label | None = None
    run: Whole | None = None
    reference: Label | None = None

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        given = [value is not None for value in (self.batch, self.run, self.reference)]
        if sum(given) != 1 or (self.run is not None and self.monitor is None):
            raise ValueError(
                "Name the events by 'batch', by 'monitor' and 'run', or by 'reference'."
            )
        return self


class NewSearch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    data: Stored
    simulation: Label | None = Field(default=None, description=_SIMULATION)
    settings: SearchSettings


class _Query(BaseModel, ABC):
    """A command's options, as a query string."""

    model_config = ConfigDict(extra="forbid")

    settings: str = Field(default="{}", description="Further settings, as JSON.")

    @abstractmethod
    def parsed(self) -> BaseModel: ...

    @model_validator(mode="after")
    def _can_be_parsed(self) -> Self:
        self.parsed()
        return self


class FileSearch(_Query):
    resonant: Label
    region: str = Field(description="LOW,HIGH")
    sidebands: str | None = Field(default=None, description="LOW,HIGH")
    features: str | None = Field(default=None, description="A,B")
    simulation: Label | None = Field(default=None, description="A reference's name.")
    table: Label | None = None
    name: Label = Field(default="Uploaded file", description="What to call the file.")

    def parsed(self) -> SearchSettings:
        given = _OBJECT.validate_json(self.settings)
        given |= {"resonant": self.resonant, "region": interval(self.region, "The region")}
        if self.sidebands:
            given["sidebands"] = interval(self.sidebands, "The sidebands' range")
        if self.features:
            given["features"] = [name.strip() for name in self.features.split(",") if name.strip()]
        return SearchSettings.model_validate(given)


class Pair(_Query):
    """Two columns that should be unrelated."""

    first: Label
    second: Label

    def parsed(self) -> IndependenceSettings:
        given = _OBJECT.validate_json(self.settings) | {"columns": (self.first, self.second)}
        return IndependenceSettings.model_validate(given)


class StoredPair(Stored, Pair):
    pass


class FilePair(Pair):
    table: Label | None = None


class SearchOut(BaseModel):
    id: int
    subject: str = Field(description="The searched events, in words.")
    monitor: str | None
    run: int | None
    simulation: str | None
    settings: SearchSettings
    scheduled: bool
    status: Status
    progress: float = Field(description="From 0 to 1.")
    error: str | None
    p_value: float | None
    z: float | None
    created_at: datetime
    created_by: str


class SearchDetail(SearchOut):
    result: SearchResult | None


class Schedule(BaseModel):
    """A monitor's own searches. Each batch that comes from now on is searched once."""

    model_config = ConfigDict(extra="forbid")

    settings: SearchSettings
    simulation: Label | None = Field(default=None, description=_SIMULATION)
    condition: Label | None = Field(default=None, description="Whose batches are searched.")
    every_events: int | None = Field(
        default=None, ge=1000, le=10**8, description="Default: search every finished run."
    )
    settle_seconds: float = Field(
        default=10, ge=0, le=1e6, description="The silence that ends a run once another has begun."
    )
    silence_seconds: float = Field(
        default=900, ge=0, le=1e7, description="The silence that ends the newest run."
    )

    @model_validator(mode="after")
    def _keeps_the_budget(self) -> Self:
        if self.settings.published:
            raise ValueError(
                "A monitor's searches can alarm, so they need a true p-value. "
                "Use the recipe 'calibrated'."
            )
        return self


class Scheduled(BaseModel):
    schedule: Schedule | None

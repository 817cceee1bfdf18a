"""The numbers behind a batch's plots. Reference counts are scaled to the batch's expected count."""

from pydantic import BaseModel, Field


class Axis(BaseModel):
    """The bins of one feature: `edges` for numbers, or else one bin for each of `labels`."""

    feature: str
    edges: list[float] | None = None
    labels: list[str] | None = None


class Outside(BaseModel):
    """Events in none of a histogram's bins."""

    label: str = Field(description="'below range', 'above range', 'missing' or 'other values'.")
    seen: int
    expected: float


class Histogram(BaseModel):
    axis: Axis
    reference: list[float]
    batch: list[int]
    reweighted: list[float] = Field(
        description="The reference times the leading kernel's e^f, scaled to the events seen."
    )
    outside: list[Outside]


class PairMap(BaseModel):
    """Counts in two features, indexed [x bin][y bin]."""

    x: Axis
    y: Axis
    reference: list[list[float]]
    batch: list[list[int]]


class NullCurve(BaseModel):
    """A member's null distribution, as the probability in each bin, and its observed t."""

    member: str
    edges: list[float]
    probability: list[float]
    observed: float


class AnomalousEvent(BaseModel):
    row: int = Field(description="Counted from 1 among the batch's events.")
    score: float = Field(description="The log of seen over expected density around the event.")
    values: dict[str, float | int | str | None]


class Details(BaseModel):
    """Histograms come most affected feature first."""

    histograms: list[Histogram]
    pair: PairMap | None
    nulls: list[NullCurve]
    events: list[AnomalousEvent]

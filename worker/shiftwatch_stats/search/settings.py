"""A search's settings: one model for the command, the API and Python."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

Interval = tuple[FiniteFloat, FiniteFloat]


class SearchSettings(BaseModel):
    """Where to look for a second process, and how. Only `resonant` and `region` are needed."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    resonant: str = Field(description="The column y in which a signal is bunched.")
    region: Interval = Field(description="The signal region: low <= y < high.")
    sidebands: Interval | None = Field(
        default=None, description="The sidebands' outer limits. Default: all other events."
    )
    features: list[str] | None = Field(
        default=None,
        min_length=1,
        description="What the classifier sees. Default: all but y and the bookkeeping columns.",
    )
    decorrelation: float = Field(
        default=1, ge=0, le=100, description="λ, the weight of the simulation's swapped loss."
    )
    recipe: Literal["calibrated", "published-uncalibrated"] = Field(
        default="calibrated",
        description="'published-uncalibrated' pools k-fold scores and takes the decorrelation "
        "as perfect. It fires more often than its p-value says.",
    )
    null: Literal["asymptotic", "permutation"] = Field(
        default="asymptotic", description="Which of the two p-values is the result's own."
    )
    permutations: int = Field(default=1999, ge=99, le=1_000_000)
    comparison: bool = Field(
        default=True, description="Also train at λ = 0, for the table of methods."
    )
    folds: int | None = Field(
        default=None, ge=2, le=20, description="Tested folds. Default: 3, or 10 as published."
    )
    ensemble: int | None = Field(
        default=None, ge=1, le=32, description="Networks per fold. Default: 3, or 1 as published."
    )
    layers: list[Annotated[int, Field(ge=1, le=256)]] | None = Field(
        default=None,
        min_length=1,
        max_length=6,
        description="Hidden widths. Default: [32, 32], or [64, 64, 64] as published.",
    )
    epochs: float = Field(
        default=5, gt=0, le=200, description="Events that a network sees, in units of the data."
    )
    cell_events: int = Field(
        default=20, ge=5, description="The fewest events expected in a cell of the table."
    )
    weight_column: str | None = Field(
        default=None, description="The simulation's weights. Default: by name; '' means none."
    )
    event_column: str | None = Field(
        default=None,
        description="Event numbers; one row of each event is used. "
        "Default: by name; '' means none.",
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="Seeds every random choice.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        low, high = self.region
        if low >= high:
            raise ValueError(f"The region {low:g} to {high:g} is empty. Give its low end first.")
        if self.sidebands and not (self.sidebands[0] <= low and high <= self.sidebands[1]):
            raise ValueError(
                f"The sidebands {self.sidebands[0]:g} to {self.sidebands[1]:g} must enclose the "
                f"region {low:g} to {high:g}. Give their outer limits."
            )
        if self.resonant in (self.features or ()):
            raise ValueError(
                f"The resonant column {self.resonant!r} is listed as a feature, so the classifier "
                "would read the region off it. Take it out of the features."
            )
        return self

    def columns(self, *, simulation: bool = False) -> list[str] | None:
        """The columns that a sample must have; None if the features are all that it has."""
        roles = [self.event_column, self.weight_column if simulation else None]
        return self.features and [self.resonant, *self.features, *filter(None, roles)]

    @property
    def published(self) -> bool:
        return self.recipe == "published-uncalibrated"


class IndependenceSettings(BaseModel):
    """Two columns, and how to test them."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: tuple[str, str]
    bins: int | None = Field(
        default=None, ge=2, le=100, description="For each column. Default: by the event count."
    )
    null: Literal["asymptotic", "permutation"] = "asymptotic"
    permutations: int = Field(default=1999, ge=99, le=100_000)
    event_column: str | None = Field(
        default=None, description="One row of each event is used. '' means none."
    )
    seed: int = Field(default=0, ge=0, lt=2**63)

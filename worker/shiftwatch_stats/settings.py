"""The test settings: one model for the command, the API and Python."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, FiniteFloat, model_validator

Fraction = Annotated[float, Field(ge=0, le=0.5)]
Width = Annotated[float, Field(ge=1e-12, le=1e12)]

MONITOR_WINDOW = 8


class Tolerance(BaseModel):
    """Harmless variation of one feature from run to run, each as one standard deviation."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    shift: float = Field(default=0, ge=0, le=1e300, description="In the feature's units.")
    scale: Fraction = Field(default=0, description="Relative: 0.01 is 1 %.")
    smearing: float = Field(default=0, ge=0, le=1e300, description="In the feature's units.")


class Mask(BaseModel):
    """Events to leave out: those with `feature` among `values`, or from `low` to `high`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    feature: str
    values: list[int | FiniteFloat | str] | None = Field(default=None, min_length=1)
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None
    reason: str = Field(default="", max_length=500)
    expires: AwareDatetime | None = None

    @model_validator(mode="after")
    def _names_one_part(self) -> Self:
        if (self.values is None) == (self.low is None and self.high is None):
            raise ValueError("A mask needs either 'values', or 'low' and/or 'high'.")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("A mask's 'low' must not be above its 'high'.")
        return self


class Settings(BaseModel):
    """How batches are compared with a reference. With none given, the test works."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    features: list[str] | None = Field(
        default=None,
        min_length=1,
        description="Columns to test. Default: all but the bookkeeping columns.",
    )
    scaling: Literal["standard", "rank", "none"] = Field(
        default="standard", description="How the kernel members scale the features."
    )
    widths: list[Width] | None = Field(
        default=None,
        min_length=1,
        max_length=16,
        description="Kernel widths, in scaled units. Default: five quantiles of pairwise distance.",
    )
    centres: int | None = Field(
        default=None, ge=1, le=20_000, description="The number of kernel centres, M."
    )
    penalty: float = Field(
        default=1e-6, ge=1e-10, le=1, description="The penalty λ, in Falkon's normalisation."
    )
    newton_steps: int = Field(
        default=1, ge=0, le=50, description="Newton steps of each fit; 0 means to convergence."
    )
    solver: Literal["native", "falkon"] = Field(
        default="native", description="What fits the batches. Toys are always native."
    )
    scan: bool = Field(default=True, description="Add the local scan members.")
    combine: Literal["min", "product", "mean"] = Field(
        default="min", description="How the members' p-values are combined."
    )
    window: int | None = Field(
        default=None,
        ge=1,
        le=64,
        description="Batches aggregated; 1 turns it off. Default: 8 for a monitor, else 1.",
    )
    expected_events: float | None = Field(
        default=None,
        gt=0,
        le=1e12,
        description="Events expected at exposure 1. When set, the rate is tested too.",
    )
    weight_column: str | None = Field(
        default=None,
        description="The reference's weights. Default: found by name; '' means none.",
    )
    run_column: str | None = Field(
        default=None, description="Run numbers. Default: found by name; '' means none."
    )
    event_column: str | None = Field(
        default=None,
        description="Event numbers; rows that share one are drawn together. "
        "Default: found by name; '' means none.",
    )
    tolerances: dict[str, Tolerance | Fraction] = Field(
        default={},
        max_length=64,
        description='Known harmless variation, such as {"pt1": {"scale": 0.01}, "rate": 0.05}.',
    )
    masks: list[Mask] = Field(
        default=[],
        max_length=1000,
        description="Known-bad ranges, left out of reference and batches alike.",
    )
    confirmed_runs: list[int | str] = Field(
        default=[],
        description="Reference runs that stand far from the others, and are good all the same.",
    )
    toys: int | None = Field(
        default=None, ge=100, le=10_000_000, description="Toys for each calibrated batch size."
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="Seeds every random choice.")

    def for_monitor(self) -> Settings:
        """These settings with a monitor's default window filled in."""
        return self.model_copy(update={"window": self.window or MONITOR_WINDOW})

    def at(self, now: datetime) -> Settings:
        """These settings without the masks that have expired."""
        masks = [mask for mask in self.masks if mask.expires is None or mask.expires > now]
        return self.model_copy(update={"masks": masks})

    def now(self) -> Settings:
        return self.at(datetime.now(UTC))

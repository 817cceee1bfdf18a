"""What a search and an independence test give: the same from the command, the API and Python."""

from typing import Literal

from pydantic import BaseModel, Field

from shiftwatch_stats.search.settings import SearchSettings


class Axis(BaseModel):
    """One side of a contingency table."""

    name: str
    labels: list[str]


class Independence(BaseModel):
    """The binned mutual information of two variables, and how surprising it is."""

    n_events: int
    p_value: float
    z: float
    mutual_information: float = Field(description="The plug-in estimate, in nats.")
    g: float = Field(
        description="The tested statistic: 2 N times the mutual information, or, against a "
        "simulation, the part of the dependence that the simulation does not share."
    )
    degrees_of_freedom: int
    asymptotic_p_value: float
    permutation_p_value: float
    permutations: int
    rows: Axis
    columns: Axis
    counts: list[list[int]]
    expected: list[list[float]] = Field(
        description="Of independence, or of the simulation, scaled to the data's margins."
    )
    residuals: list[list[float]] = Field(description="In standard deviations.")
    finding: str = Field(description="The cell with the largest excess, in words.")
    notes: list[str] = []


class Method(BaseModel):
    """One row of the comparison table. Without a p-value, `note` says why."""

    name: Literal[
        "mutual information", "mutual information beyond simulation", "anomaly cut", "bump hunt"
    ]
    decorrelation: float | None = Field(default=None, description="Null without a classifier.")
    efficiency: float | None = Field(default=None, description="The cut's, in the sidebands.")
    p_value: float | None = None
    z: float | None = None
    seen: int | None = None
    expected: float | None = None
    note: str | None = None


class Decorrelation(BaseModel):
    """How well the score tells region from sidebands in held-out simulation. 0.5 is ideal."""

    auc: float
    auc_error: float
    passed: bool
    text: str


class Scores(BaseModel):
    """Histograms of the held-out scores."""

    edges: list[float]
    counts: dict[str, list[int]] = Field(description="By group, such as 'data, region'.")


class SearchResult(Independence):
    """The independence test of the classifier's score (rows) and y (columns).

    `n_events` counts the tested events; the others only train.
    """

    settings: SearchSettings
    classifier: Literal["CWoLa", "SA-CWoLa"]
    features: list[str]
    n_region: int
    n_sidebands: int
    n_simulation: int
    assumes_independence: bool = Field(
        description="True if any dependence of the score on y counts as a signal."
    )
    decorrelation: Decorrelation | None
    methods: list[Method]
    scores: Scores

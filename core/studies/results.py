"""What the `bootstrap` and `traits` jobs answer."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from core.assess.metrics import Metric
from core.assess.validation import Validation
from core.data.schema import Label

Statistic = Literal["mean", "median", "std", "quantile", "exp_mean"]
Rating = Literal["good", "fair", "poor"]
TraitName = Literal[
    "mixed_types",
    "missing_values",
    "outliers",
    "monotone_transforms",
    "scalability",
    "irrelevant_inputs",
    "linear_combinations",
    "interpretability",
    "predictive_power",
]


class Resampled(BaseModel, frozen=True):
    """What was drawn, and why."""

    method: Literal["rows", "group", "time"]
    column: str | None
    units: int = Field(description="How many rows, groups or blocks of time there are to draw.")
    reason: str


class _Bootstrap(BaseModel, frozen=True):
    level: float = Field(description="The share of such intervals that should hold the truth.")
    replicates: int
    rows: int = Field(description="How many of the table's rows were used.")
    resampled: Resampled


class ColumnBootstrap(_Bootstrap, frozen=True):
    """A column's statistic. A figure that is too large for a number is null."""

    column: str
    statistic: Statistic
    estimate: float
    bias: float | None = Field(description="The replicates' mean, less the estimate.")
    variance: float | None
    low: float | None = Field(description="With `high`, the BCa interval.")
    high: float | None


class PredictionBootstrap(_Bootstrap, frozen=True):
    """A learner's predictions. Each list has an entry for each row that was sent."""

    target: str
    learner: dict[str, Any]
    labels: list[Label] | None = Field(
        description="For a classifier, the class whose probability the figures are of."
    )
    estimate: list[float]
    bias: list[float | None]
    variance: list[float | None]
    low: list[float | None]
    high: list[float | None]


class Trait(BaseModel, frozen=True):
    """One measurement. Where it does not apply or failed, all is null but `summary`."""

    value: float | None = Field(default=None, description="See `measures` for its meaning.")
    low: float | None = Field(default=None, description="With `high`, a 95% interval.")
    high: float | None = None
    rating: Rating | None = None
    summary: str = Field(description="The finding in one sentence, or why there is none.")


class LearnerTraits(BaseModel, frozen=True):
    name: str = Field(description="The algorithm, numbered if it occurs more than once.")
    learner: dict[str, Any]
    error: str | None = Field(description="Why the learner could not fit the untreated table.")
    traits: dict[TraitName, Trait]


class Traits(BaseModel, frozen=True):
    target: str
    metric: Metric = Field(description="The held-out score that is compared.")
    higher_is_better: bool
    baseline: float | None = Field(
        description="The metric of always answering the class frequencies, or the mean."
    )
    rows: int = Field(description="How many of the table's rows were used.")
    folds: int
    validation: Validation
    measures: dict[TraitName, str] = Field(description="What was done, and what `value` is.")
    learners: list[LearnerTraits]

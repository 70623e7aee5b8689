"""What a model's record says of its features."""

from typing import Literal

from pydantic import BaseModel, Field

from core.data.schema import Label


class Importance(BaseModel, frozen=True):
    feature: str
    value: float = Field(
        description="The rise in held-out Brier score, or RMSE, when the feature is shuffled."
    )
    low: float | None = Field(
        default=None, description="With `high`, a 95% interval. Above 0, the rise is not noise."
    )
    high: float | None = None


class Curve(BaseModel, frozen=True):
    label: Label | None = Field(description="The class whose probability this is, if any.")
    means: list[float] = Field(description="The mean prediction at each of `values`.")


class Dependence(BaseModel, frozen=True):
    """The mean prediction when every row is given the same value of one feature."""

    feature: str
    part: str | None = Field(
        description="For a date: `month`, `day`, `weekday` (Monday is 1) or `hour`; null for "
        "its position in time."
    )
    type: Literal["number", "category", "date"] = Field(description="What `values` holds.")
    values: list[Label] = Field(
        description="Numbers or ISO dates in ascending order, or categories, commonest first."
    )
    curves: list[Curve] = Field(
        description="One for a regression or for the positive class of two; otherwise one for "
        "each of up to ten classes that move most."
    )


Scale = Literal["value", "log_value", "probability", "log_odds", "softmax_score"]
Method = Literal["exact", "rescaled", "sampled"]


class Explained(BaseModel, frozen=True):
    """What a row's `base` and `contributions` add up to."""

    score: float = Field(description="The model's own score, before calibration and bounds.")
    scale: Scale
    label: Label | None = Field(
        default=None, alias="class", description="The class whose score it is."
    )
    method: Method = Field(
        description="`exact` Shapley values; those of an average's members, `rescaled` to the "
        "average's scale; or `sampled` ones."
    )

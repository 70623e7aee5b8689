"""What the predict route takes and gives. Rows and answers never become pydantic objects."""

from typing import Annotated, Any

from fastapi import Path
from pydantic import BaseModel, Field, SkipValidation

from core.answers import Asking
from core.assess.rule import Rule
from core.data.date_text import DateOrder
from core.data.number_text import DecimalMark
from core.data.schema import Label
from core.errors import Notice
from core.explain.results import Explained

_REF = "A model's id, or an alias."
Ref = Annotated[str, Path(description=_REF)]
REF = {
    "name": "ref",
    "in": "path",
    "required": True,
    "description": _REF,
    "schema": {"type": "string"},
}
"""`Ref` for the docs of an endpoint that takes only the request."""


class PredictRequest(Asking, frozen=True):
    rows: SkipValidation[list[dict[str, Any]]] = Field(
        description="One object for each row, keyed by feature name. Other keys are ignored, and "
        "null means unknown. A cell is plain JSON, or text spelt as in the training file."
    )


class CsvQuery(Asking, frozen=True):
    """A CSV body's options. What it leaves out is found from the body and from the model."""

    delimiter: str | None = Field(
        default=None, description="The separator: one character, `tab` or `space`."
    )
    encoding: str | None = Field(
        default=None, description="The text encoding, unless UTF-8, UTF-16 or Windows-1252."
    )
    decimal: DecimalMark | None = Field(
        default=None, description="The decimal mark, which settles what `1,234` means."
    )
    date_order: DateOrder | None = Field(
        default=None, description="The order of day, month and year in a date like `01/02/2024`."
    )
    missing: list[str] | None = Field(
        default=None, description="A mark for a missing value, beside the model's; repeatable."
    )


class Prediction(BaseModel):
    value: Label = Field(description="The class, or the predicted number.")
    probabilities: dict[str, float] = Field(default={}, description="For classes only.")
    low: float | None = Field(default=None, description="With `interval`, for a number.")
    high: float | None = Field(default=None, description="With `interval`, for a number.")
    labels: list[Label] = Field(
        default=[], description="With `interval`: the classes that may be true, likeliest first."
    )
    base: float | None = Field(
        default=None, description="With `explain`: the score of an average row."
    )
    contributions: dict[str, float] = Field(
        default={}, description="With `explain`: what each feature adds to `base`."
    )
    explained: Explained | None = None
    warnings: list[Notice] = Field(default=[], description="Left out when there are none.")


class Predictions(BaseModel):
    model: str = Field(description="The id of the model that answered, even if an alias was asked.")
    rule: Rule | None = Field(
        default=None, description="What chose each `value`. Left out if it is the likeliest class."
    )
    predictions: list[Prediction] = Field(description="One for each row, in order.")
    warnings: list[Notice] = Field(
        default=[], description="Of a CSV body: rows that are no data, and have no answer."
    )

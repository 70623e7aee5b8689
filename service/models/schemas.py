"""What the API says about models."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field, computed_field

from core.data.data import Task
from core.data.schema import Bounds, Label
from core.data.spelling import ColumnType
from core.errors import Notice
from core.learners import AnyLearner
from core.training import Assessment
from service.models.verdict import model_verdict
from service.store.tables import ID_PATTERN, ModelRow
from service.web.paging import Listing


class ModelFeature(BaseModel):
    name: str
    type: ColumnType


class Ignored(BaseModel):
    name: str
    reason: str


class _Facts(BaseModel):
    id: str
    created_at: datetime
    dataset: str
    job: str
    task: Task
    task_reason: str
    target: str
    classes: list[Label] | None
    positive_class: Label | None = Field(
        description="Of two classes, the one that precision, recall, F1 and AUC are about."
    )
    features: list[ModelFeature]
    ignored: list[Ignored]
    weight: str | None
    bounds: Bounds | None
    rows: int = Field(description="How many rows the model was fitted on.")
    learner: AnyLearner = Field(description="Every parameter, resolved; it can be submitted again.")
    seed: int


class Model(Assessment, _Facts):
    warnings: list[Notice]
    example_request: dict[str, Any] = Field(description="A body for `predict`, of typical values.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> str:
        """In one sentence: how good the model is, against what, how sure, and how it was tested."""
        return model_verdict(self).text

    @classmethod
    def of(cls, row: ModelRow) -> Self:
        return cls.model_validate(row.card)


class ModelListing(Listing, frozen=True):
    dataset: str | None = Field(default=None, pattern=ID_PATTERN)

"""What the API says about models."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, computed_field

from core.assess.charts import Charts
from core.data.data import Task
from core.data.schema import Bounds, Label
from core.data.spelling import ColumnType, Spelling
from core.errors import Notice
from core.learners import AnyLearner
from core.search.leaderboard import Searched
from core.training import Assessment
from service.datasets.schemas import Dataset
from service.store.aliases import NAME_PATTERN
from service.store.tables import ID_PATTERN, Json, ModelRow
from service.tables import ColumnProfile
from service.web.paging import Listing
from service.wording.verdict import Verdict, model_verdict

UNLISTED = {*Charts.model_fields, "importance", "dependence", "leaderboard"}
"""The bulk of a model's card, which a list leaves out."""


_TAKEN = re.compile(r"(mdl|ds|job)_.*|import", re.IGNORECASE)


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(
            f"{name[:100]!r} cannot be an alias, which is up to 64 letters, digits, dots, dashes "
            "and underscores, and starts with a letter or a digit"
        )
    if _TAKEN.fullmatch(name):
        raise ValueError(f"{name!r} cannot be an alias, since it looks like an id or a route")
    return name


AliasName = Annotated[
    str, AfterValidator(_check_name), Field(json_schema_extra={"pattern": NAME_PATTERN})
]


class ModelFeature(BaseModel):
    name: str
    type: ColumnType
    spelling: Spelling | None = Field(default=None, description="How text cells are read.")

    @classmethod
    def of(cls, column: ColumnProfile) -> Self:
        return cls(name=column.name, type=column.type, spelling=column.spelling)


class Ignored(BaseModel):
    name: str
    reason: str


class Imported(BaseModel):
    model: str = Field(description="The id that it had where it was downloaded.")
    at: datetime


class _Facts(BaseModel):
    id: str
    created_at: datetime
    aliases: list[str] = Field(default=[], description="Those that point at it now.")
    dataset: str
    dataset_digest: str | None = Field(default=None, description="That dataset's `digest`.")
    job: str
    imported: Imported | None = Field(
        default=None, description="If set, `dataset` and `job` are ids of another server."
    )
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


class Model(Searched, Assessment, _Facts):
    warnings: list[Notice]
    example_request: dict[str, Any] = Field(description="A body for `predict`, of typical values.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> str:
        """In one sentence: how good the model is, against what, how sure, and how it was tested."""
        return self.judged().text

    def judged(self) -> Verdict:
        return model_verdict(self, self.target, self.rows, self.warnings)

    @classmethod
    def of(cls, row: ModelRow, aliases: Sequence[str] = ()) -> Self:
        return cls.model_validate(row.card | {"aliases": aliases})

    @classmethod
    def listed(cls, row: ModelRow) -> Self:
        return cls.model_validate({k: v for k, v in row.card.items() if k not in UNLISTED})

    def card(self) -> Json:
        """What is stored, and travels with a download."""
        return self.model_dump(mode="json", by_alias=True, exclude={"aliases", "verdict"})

    def learned_from(self, dataset: Dataset) -> bool:
        return dataset.is_same(self.dataset, self.dataset_digest)


class ModelListing(Listing, frozen=True):
    dataset: str | None = Field(
        default=None, pattern=ID_PATTERN, description="Only those that were trained on it."
    )

"""What the API takes and says about jobs."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from core.assess.validation import Validation
from core.data.data import Task
from core.data.schema import Bounds, Label
from core.errors import Notice
from core.learners import AnyLearner
from core.options import Options
from service.store.tables import ID_PATTERN, JobRow, Status, now
from service.web.paging import Listing

_EXAMPLE: dict[str, Any] = {"dataset": "ds_...", "target": "species"}


class TrainRequest(Options, frozen=True, json_schema_extra={"examples": [_EXAMPLE]}):
    dataset: str = Field(description="The id that the upload returned.")
    target: str = Field(description="The column to predict.")
    learner: AnyLearner | None = Field(
        default=None, description="By default `c45` or, for regression, the first that can do it."
    )
    task: Task | None = Field(default=None, description="By default, inferred from the target.")
    features: list[str] | None = Field(
        default=None,
        min_length=1,
        description="The columns to predict from. By default all others, less identifiers.",
    )
    ignore: list[str] = Field(default=[], description="Columns to leave out.")
    weight: str | None = Field(
        default=None, description="A column of row weights: 2 means that the row counts twice."
    )
    positive_class: Label | None = Field(
        default=None,
        description="Of two classes, the one that precision and recall are about. By default the "
        "one that means yes, or else the rarer.",
    )
    bounds: Bounds | None = Field(
        default=None,
        description="The least and greatest value that a regression may predict, such as "
        "`[0, null]`. By default nothing is clipped.",
    )
    validation: Validation | None = Field(
        default=None, description="By default five folds or, for a large table, a holdout."
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="One seed gives one model.")
    time_limit: float = Field(
        default=3600,
        gt=0,
        le=30 * 86_400,
        description="Seconds, after which the job fails. Queueing and compiling do not count.",
    )


class Wait(Options, frozen=True):
    wait: float = Field(
        default=0, ge=0, le=300, description="Hold the answer this many seconds, or until final."
    )


class Progress(BaseModel):
    fraction: float
    stage: str


class Timings(BaseModel):
    """Seconds."""

    queued: float
    fit: float | None = Field(default=None, description="The final fit, from table to model.")
    total: float = Field(description="From submission to the end, or to now.")


class JobResult(BaseModel):
    model: str


class JobError(BaseModel):
    code: str
    detail: str


class Job(BaseModel):
    id: str
    kind: str
    status: Status = Field(description="`succeeded`, `failed` and `cancelled` are final.")
    attempt: int = Field(description="How often the job has been started.")
    dataset: str
    request: dict[str, Any]
    created_at: datetime
    finished_at: datetime | None
    progress: Progress
    timings: Timings
    result: JobResult | None
    error: JobError | None
    warnings: list[Notice]

    @classmethod
    def of(cls, row: JobRow) -> Self:
        def seconds_until(moment: datetime | None) -> float:
            return max(((moment or row.finished_at or now()) - row.created_at).total_seconds(), 0)

        return cls(
            id=row.id,
            kind=row.kind,
            status=row.status,
            attempt=row.attempt,
            dataset=row.dataset,
            request=row.request,
            created_at=row.created_at,
            finished_at=row.finished_at,
            progress=Progress(fraction=row.fraction, stage=row.stage),
            timings=Timings(
                queued=seconds_until(row.started_at),
                total=seconds_until(row.finished_at),
                **row.outcome.get("timings", {}),
            ),
            result=row.outcome.get("result"),
            error=row.outcome.get("error"),
            warnings=row.outcome.get("warnings", []),
        )


class JobListing(Listing, frozen=True):
    status: Status | None = None
    dataset: str | None = Field(default=None, pattern=ID_PATTERN)

"""What the API takes and says about jobs."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, Union

from pydantic import BaseModel, Field, computed_field

from core.errors import Notice
from core.options import Options
from core.studies.results import Traits
from service.jobs.kinds import KINDS
from service.jobs.kinds.evaluate import EvaluateResult
from service.jobs.kinds.train.schemas import TrainResult
from service.store.tables import ID_PATTERN, JobRow, Status, now
from service.web.paging import Listing
from service.wording.comparisons import evaluation_verdict, search_verdict, traits_verdict
from service.wording.verdict import Verdict

if TYPE_CHECKING:
    AnyResult = BaseModel
else:
    AnyResult = Union[tuple(kind.result for kind in KINDS.values())]  # noqa: UP007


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
    result: AnyResult | None = Field(description="Depends on the kind; null until it succeeds.")
    error: JobError | None
    warnings: list[Notice]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> str | None:
        """What a search, `evaluate` or `traits` found, in one sentence; otherwise null."""
        found = _verdict(self.result, self.warnings)
        return found.text if found else None

    @classmethod
    def of(cls, row: JobRow) -> Self:
        def seconds_until(moment: datetime | None) -> float:
            return max(((moment or row.finished_at or now()) - row.created_at).total_seconds(), 0)

        result = row.outcome.get("result")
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
            result=result and KINDS[row.kind].result.model_validate(result),
            error=row.outcome.get("error"),
            warnings=row.outcome.get("warnings", []),
        )


class JobListing(Listing, frozen=True):
    status: Status | None = Field(default=None, description="Only jobs with this status.")
    kind: str | None = Field(default=None, pattern=r"^\w{1,20}$", description="Only this kind.")
    dataset: str | None = Field(
        default=None, pattern=ID_PATTERN, description="Only jobs on this dataset."
    )


def _verdict(result: BaseModel | None, warnings: Sequence[Notice]) -> Verdict | None:
    if isinstance(result, EvaluateResult):
        return evaluation_verdict(result, result.names(), warnings)
    if isinstance(result, Traits):
        return traits_verdict(result, warnings)
    board = result.board() if isinstance(result, TrainResult) else None
    return search_verdict(board, warnings) if board else None

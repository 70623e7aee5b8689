"""What a kind of job declares: its request, how that is planned, and how the plan is done."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from core.options import Options
from service.jobs.context import Context
from service.store.database import Database

_MAX_TIME_LIMIT = 30 * 86_400


class JobRequest(Options, frozen=True):
    """A subclass's docstring describes its route."""

    dataset: str = Field(description="The id that the upload returned.")
    time_limit: float | None = Field(
        default=None,
        gt=0,
        le=_MAX_TIME_LIMIT,
        description="Seconds. `auto` and `tune` plan for it (by default 60); any other job fails "
        "after it (by default 3,600). Queueing and compiling do not count.",
    )

    def seconds(self) -> float:
        """The time limit that applies."""
        return self.time_limit or 3600


class Plan(BaseModel):
    """A request with its open choices made. It is stored, so a new field needs a default."""

    def needs(self) -> list[str]:
        """Models, and further datasets, that may not be deleted while the job is open."""
        return []


R = TypeVar("R", bound=JobRequest)
P = TypeVar("P", bound=Plan)


@dataclass(frozen=True)
class Kind(Generic[R, P]):
    name: str
    request: type[R]
    plan: type[P]
    result: type[BaseModel]
    prepare: Callable[[R, Database], P]
    """At submission, in the API process: refuse what cannot succeed."""
    perform: Callable[[P, Context], None]
    """In a child process, perhaps more than once. Ends the job through its `Context`."""

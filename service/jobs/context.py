"""What a job has to hand while a child process does it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import pyarrow as pa
from pydantic import BaseModel
from sqlalchemy.orm import Session

from core.errors import Notice
from core.learner import Learner
from core.run import Run
from service.datasets.schemas import Dataset
from service.engine.attempts import Attempt
from service.engine.child import Tell
from service.jobs.kernels import is_compiled, make_ready
from service.settings import Settings
from service.store.blobs import Content, open_blob, storing
from service.store.database import Database, patiently
from service.store.tables import DatasetRow, JobRow, Json
from service.tables import read_parquet

_REPORT_EVERY = 0.2


@dataclass
class Context:
    settings: Settings
    db: Database
    job: JobRow
    attempt: Attempt
    tell: Tell
    part: JobRow | None
    """Set if the attempt is at a part of the job."""
    memo: dict[str, Any]
    """Kept for as long as this process goes on with the same job's steps and parts."""

    def begin(
        self, learners: Iterable[type[Learner]] = (), seed: int = 0, seconds: float | None = None
    ) -> Run:
        """Have these learners' kernels ready, then start the clock: by default, the time limit."""
        kinds = list(learners)
        if kinds and not is_compiled(*kinds):
            self.tell({"fraction": 0.0, "stage": "compiling"})
        for kind in kinds:
            make_ready(kind)
        seconds = seconds or self.job.time_limit
        self.tell({"clock": seconds})
        progress = _Progress(self.tell)
        return Run(self.settings.job_threads, (seed,), time.monotonic() + seconds, progress)

    def dataset(self, key: str | None = None) -> Dataset:
        """By default the job's own."""
        return Dataset.of(self._row(key))

    def table(self, columns: Iterable[str], key: str | None = None) -> pa.Table:
        blob, names = self._row(key).blob, list(dict.fromkeys(columns))
        return patiently(lambda: read_parquet(open_blob(self.db, blob), names))

    def _row(self, key: str | None) -> DatasetRow:
        return patiently(lambda: self.db.get(DatasetRow, key or self.job.dataset))

    def end(self, result: BaseModel, warnings: Sequence[Notice] = ()) -> None:
        def write() -> None:
            with self.db.write() as session:
                self.attempt.succeed(session, _outcome(result, warnings))

        patiently(write)

    def end_storing(
        self,
        content: Content,
        add: Callable[[Session, str], BaseModel],
        warnings: Sequence[Notice] = (),
        **timings: float,
    ) -> None:
        """Store a blob and end the job, both or neither.

        In that transaction, `add` adds the row that points at the blob and gives the result.
        """

        def write() -> None:
            with storing(self.db, content) as (session, blob):
                self.attempt.hold(session)
                outcome = _outcome(add(session, blob), warnings)
                self.attempt.succeed(session, outcome | {"timings": timings})

        patiently(write)


def _outcome(result: BaseModel, warnings: Sequence[Notice]) -> Json:
    return {
        "result": result.model_dump(mode="json", by_alias=True),
        "warnings": [notice.model_dump() for notice in warnings],
    }


@dataclass
class _Progress:
    """Adds up a run's advances, and tells the worker now and then."""

    tell: Tell
    fraction: float = 0.0
    _told: float = field(default_factory=time.monotonic)
    _lock: Lock = field(default_factory=Lock)

    def __call__(self, advance: float, stage: str) -> None:
        with self._lock:
            self.fraction += advance
            if time.monotonic() > self._told + _REPORT_EVERY:
                self._told = time.monotonic()
                self.tell({"fraction": min(round(self.fraction, 4), 0.99), "stage": stage})

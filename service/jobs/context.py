"""What a job has to hand while a child process does it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import IO

import pyarrow as pa
from pydantic import BaseModel
from sqlalchemy.orm import Session

from core.errors import Notice
from core.learner import Learner
from core.run import Run
from service.engine.attempts import Attempt
from service.engine.child import Tell
from service.jobs.checks.columns import Columns
from service.jobs.kernels import is_compiled, make_ready
from service.settings import Settings
from service.store.blobs import open_blob, storing
from service.store.database import Database, patiently
from service.store.tables import JobRow, Json
from service.tables import read_parquet

_REPORT_EVERY = 0.2


@dataclass
class Context:
    settings: Settings
    db: Database
    job: JobRow
    attempt: Attempt
    tell: Tell
    part: JobRow | None = None
    """Set if the attempt is at a part of the job."""
    _columns: dict[str, Columns] = field(default_factory=dict)

    def begin(
        self,
        learners: Iterable[Learner] = (),
        seed: int = 0,
        seconds: float | None = None,
        timed: bool = False,
    ) -> Run:
        """Have these learners compiled, then start the clock: by default, the time limit.

        Kernels load as they are needed, unless the fits are `timed`: then all are loaded first.
        """
        kinds = dict.fromkeys(map(type, learners))
        if kinds and not is_compiled(*kinds):
            self.tell({"fraction": 0.0, "stage": "compiling"})
        for kind in kinds:
            if timed or not is_compiled(kind):
                make_ready(kind)
        seconds = seconds or self.job.time_limit
        self.tell({"clock": seconds})
        progress = _Progress(self.tell)
        return Run(self.settings.job_threads, (seed,), time.monotonic() + seconds, progress)

    def columns(self, dataset: str | None = None) -> Columns:
        """By default those of the job's own dataset."""
        key = dataset or self.job.dataset
        if key not in self._columns:
            self._columns[key] = Columns(self.db, key)
        return self._columns[key]

    def table(self, names: Iterable[str], dataset: str | None = None) -> pa.Table:
        stored = open_blob(self.db, self.columns(dataset).blob)
        return read_parquet(stored, list(dict.fromkeys(names)))

    def end(self, result: BaseModel, warnings: Sequence[Notice] = ()) -> None:
        def write() -> None:
            with self.db.write() as session:
                self.attempt.succeed(session, outcome_of(result, warnings))

        patiently(write)

    def end_storing(self, content: bytes | IO[bytes], add: Callable[[Session, str], Json]) -> None:
        """Store a blob and end the job, both or neither.

        In that transaction, `add` adds the row that points at the blob and gives the outcome. A
        part's own row points at it.
        """

        def write() -> None:
            with storing(self.db, content) as (session, blob):
                self.attempt.succeed(session, add(session, blob), blob if self.part else None)

        patiently(write)


def outcome_of(result: BaseModel, warnings: Sequence[Notice]) -> Json:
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

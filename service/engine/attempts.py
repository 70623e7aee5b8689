"""A job's changes of state. A job may run more than once; only its latest attempt may write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import and_, bindparam, case, exists, select, update
from sqlalchemy.orm import Session

from core.errors import FityardError
from service.engine.parts import parts_of, seconds_spent
from service.errors import Conflict
from service.process.logs import log
from service.store.database import Database
from service.store.tables import OPEN, JobRow, Json, Status, now


def superseded() -> Conflict:
    return Conflict("superseded", "The job was cancelled, or another worker has taken it over.")


# Built once: that takes SQLAlchemy longer than running them takes the database.
_IS_CURRENT = and_(
    JobRow.id == bindparam("job"),
    JobRow.attempt == bindparam("own_attempt"),
    JobRow.step == bindparam("own_step"),
    JobRow.status == "running",
)
_WRITE = update(JobRow).where(_IS_CURRENT)
_ROW = select(JobRow).where(_IS_CURRENT)
_EXISTS = select(exists().where(_IS_CURRENT))


@dataclass(frozen=True)
class Attempt:
    job: str
    number: int
    step: int = 0
    parent: str | None = None

    @property
    def _keys(self) -> dict[str, object]:
        return {"job": self.job, "own_attempt": self.number, "own_step": self.step}

    def _write(self, session: Session, **values: Any) -> bool:
        return session.connection().execute(_WRITE, self._keys | values).rowcount == 1

    def row(self, db: Database) -> JobRow:
        with db.read() as session:
            if (row := session.scalar(_ROW, self._keys)) is None:
                raise superseded()
            return row

    def is_current(self, db: Database) -> bool:
        return bool(db.scalar(_EXISTS, **self._keys))

    def report(self, db: Database, fraction: float, stage: str) -> None:
        """Progress never falls, even when an attempt starts over. A part reports its job's."""
        highest = case((JobRow.fraction > fraction, JobRow.fraction), else_=fraction)
        divided = and_(
            JobRow.id == self.parent, JobRow.status.in_(OPEN), JobRow.divided_at.is_not(None)
        )
        change = update(JobRow).where(divided if self.parent else _IS_CURRENT)
        change = change.values(status="running", fraction=highest, stage=stage)
        with db.write() as session:
            session.connection().execute(change, {} if self.parent else self._keys)

    def divide(self, db: Database, parts: Sequence[tuple[Json, float]], spent: float) -> None:
        """End this step, `spent` seconds into the job, with a part for each plan and time limit."""
        moment = now()
        with db.write() as session:
            if not self._write(session, step=self.step + 1, spent=spent, divided_at=moment):
                raise superseded()
            job = session.get_one(JobRow, self.job)
            session.add_all(
                JobRow(
                    id=f"{job.id}-{job.step:05}-{index:05}",
                    created_at=moment,
                    parent=job.id,
                    kind=job.kind,
                    dataset=job.dataset,
                    request={},
                    plan=plan,
                    time_limit=time_limit,
                )
                for index, (plan, time_limit) in enumerate(parts)
            )

    def succeed(self, session: Session, outcome: Json, blob: str | None = None) -> None:
        """Call in the transaction that stores the result: it is undone if this raises."""
        if not self._write(session, **ended("succeeded", outcome), fraction=1.0, blob=blob):
            raise superseded()

    def fail(self, db: Database, error: FityardError) -> None:
        with db.write() as session:
            self._write(session, **failure(error))

    def hand_back(self, db: Database) -> None:
        with db.write() as session:
            back = _WRITE.values(
                status="queued", stage="queued", handed_back=JobRow.handed_back + 1
            )
            session.connection().execute(back, self._keys)


def ended(status: Status, outcome: Json) -> dict[str, Any]:
    stage = "done" if status == "succeeded" else status
    return {"status": status, "stage": stage, "outcome": outcome, "finished_at": now()}


def failure(error: FityardError) -> dict[str, Any]:
    return ended("failed", {"error": {"code": error.code, "detail": error.detail}})


def begin(
    db: Database, job: str, most: int, last_fault: str, after: Attempt | None = None
) -> tuple[Attempt, float] | None:
    """Start the next attempt and give its time limit, unless the job has ended or ends now.

    A worker that tries again `after` an attempt leaves the job to whoever has gone on with it.
    """
    with db.write() as session:
        row = session.get(JobRow, job, with_for_update=True)
        if row is None or row.status not in OPEN:
            return None
        if after and (row.attempt, row.step) != (after.number, after.step):
            return None
        if row.divided_at:  # its next step goes on with the same attempt
            parts = parts_of(session, job, since=row.divided_at)
            if any(part.status in OPEN for part in parts):
                return None
            row.status, row.spent, row.divided_at = "running", seconds_spent(row, parts), None
            return Attempt(job, row.attempt, row.step, row.parent), row.time_limit
        if row.attempt - row.handed_back >= most:
            error = FityardError("crashed", f"The job was tried {most} times. {last_fault}")
            session.execute(update(JobRow).where(JobRow.id == job).values(failure(error)))
            log.warning(error.detail)
            return None
        row.attempt += 1
        row.status, row.stage, row.started_at = "running", "starting", row.started_at or now()
        return Attempt(job, row.attempt, row.step, row.parent), row.time_limit

"""A job's changes of state. A job may run more than once; only its latest attempt may write."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, and_, case, exists, select, update
from sqlalchemy.orm import Session

from core.errors import FityardError
from service.errors import Conflict
from service.store.database import Database
from service.store.tables import OPEN, JobRow, Json, Status, now


def superseded() -> Conflict:
    return Conflict("superseded", "The job was cancelled, or another worker has taken it over.")


@dataclass(frozen=True)
class Attempt:
    job: str
    number: int
    step: int = 0

    @property
    def _is_current(self) -> ColumnElement[bool]:
        return and_(
            JobRow.id == self.job,
            JobRow.attempt == self.number,
            JobRow.step == self.step,
            JobRow.status == "running",
        )

    def _write(self, session: Session, **values: Any) -> bool:
        change = update(JobRow).where(self._is_current).values(values).returning(JobRow.id)
        return session.connection().scalar(change) is not None

    def is_current(self, db: Database) -> bool:
        with db.engine.connect() as connection:
            return bool(connection.scalar(select(exists().where(self._is_current))))

    def report(self, db: Database, fraction: float, stage: str) -> None:
        """Progress never falls, even when an attempt starts over."""
        highest = case((JobRow.fraction > fraction, JobRow.fraction), else_=fraction)
        with db.write() as session:
            self._write(session, fraction=highest, stage=stage)

    def hold(self, session: Session) -> None:
        """Lock the job for the transaction, or raise if this attempt may not write."""
        if not self._write(session, status="running"):
            raise superseded()

    def succeed(self, session: Session, outcome: Json) -> None:
        """Call in the transaction that stores the result: it is undone if this raises."""
        if not self._write(session, **ended("succeeded", outcome), fraction=1.0):
            raise superseded()

    def fail(self, db: Database, error: FityardError) -> None:
        with db.write() as session:
            self._write(session, **failure(error))

    def hand_back(self, db: Database) -> None:
        with db.write() as session:
            self._write(
                session, status="queued", stage="queued", handed_back=JobRow.handed_back + 1
            )


def ended(status: Status, outcome: Json) -> dict[str, Any]:
    stage = "done" if status == "succeeded" else status
    return {"status": status, "stage": stage, "outcome": outcome, "finished_at": now()}


def failure(error: FityardError) -> dict[str, Any]:
    return ended("failed", {"error": {"code": error.code, "detail": error.detail}})


def begin(db: Database, job: str, most: int, last_fault: str) -> tuple[Attempt, float] | None:
    """Start the next attempt and give its time limit, unless the job has ended or ends now."""
    with db.write() as session:
        row = session.get(JobRow, job, with_for_update=True)
        if row is None or row.status not in OPEN:
            return None
        if row.attempt - row.handed_back >= most:
            error = FityardError("crashed", f"The job was tried {most} times. {last_fault}")
            session.execute(update(JobRow).where(JobRow.id == job).values(failure(error)))
            return None
        row.attempt += 1
        row.status, row.stage, row.started_at = "running", "starting", row.started_at or now()
        return Attempt(job, row.attempt, row.step), row.time_limit

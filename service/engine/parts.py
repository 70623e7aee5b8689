"""A job may divide into parts, which any worker takes as it would take a job.

The job holds no worker while it waits, and runs its next step once every part has ended. A part
that has ended, well or badly, is never done again, and is kept for as long as its job is open.
"""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from service.store.database import Database
from service.store.tables import OPEN, BlobRow, JobRow, WorkerRow, now

_Other = aliased(JobRow)
WAITS = exists().where(_Other.parent == JobRow.id, _Other.status.in_(OPEN))
"""Whether a job has a part that is still open."""

_HANDOVER = 0.25
"""The most seconds between two parts that count as work rather than as waiting for a worker."""


def parts_of(session: Session, job: str, since: datetime | None = None) -> Sequence[JobRow]:
    parts = select(JobRow).filter_by(parent=job).order_by(JobRow.id)
    return session.scalars(parts.where(JobRow.created_at >= since) if since else parts).all()


def seconds_spent(job: JobRow, parts: Sequence[JobRow]) -> float:
    """How much of its time limit a job has used, with the latest parts that have ended.

    Time passes once for parts that run side by side, and not at all while no worker is there.
    """
    if job.divided_at is None:
        return job.spent
    took = [_took(part) for part in parts if part.created_at >= job.divided_at] or [0.0]
    passed = (now() - job.divided_at).total_seconds()
    return job.spent + max(min(passed, sum(took) + _HANDOVER * len(took)), *took)


def _took(part: JobRow) -> float:
    if "seconds" in part.outcome:
        return float(part.outcome["seconds"])
    if part.started_at and part.finished_at:
        return min((part.finished_at - part.started_at).total_seconds(), part.time_limit)
    return 0.0


def drop_parts(session: Session) -> None:
    """Delete the parts of every job that has ended. One that is running is thereby stopped."""
    needed = exists().where(_Other.id == JobRow.parent, _Other.status.in_(OPEN))
    dropped = delete(JobRow).where(JobRow.parent.is_not(None), ~needed).returning(JobRow.blob)
    if blobs := [blob for blob in session.connection().scalars(dropped) if blob]:
        session.execute(delete(BlobRow).where(BlobRow.id.in_(blobs)))


def show_waiting(db: Database) -> None:
    """When a worker leaves, a divided job that has no part at work is queued again."""
    at_work = exists().where(_Other.parent == JobRow.id, _Other.status == "running")
    idle = update(JobRow).where(
        JobRow.status == "running", JobRow.divided_at.is_not(None), ~at_work
    )
    with db.write() as session:
        session.connection().execute(idle.values(status="queued", stage="queued"))


def free_slots(db: Database, job: str, each: int) -> int:
    """How many of a job's parts could run now, if every worker runs `each` jobs at once."""
    others = JobRow.status == "running", JobRow.divided_at.is_(None), JobRow.id != job
    with db.read() as session:
        workers = session.execute(select(func.count(WorkerRow.id))).scalar_one()
        busy = session.execute(select(func.count()).where(*others)).scalar_one()
    return max(workers * each - busy, 1)

"""Noticing dead workers, and seeing to it that every open job is on its way."""

from dataclasses import dataclass, field

from dbos import DBOS
from sqlalchemy import and_, bindparam, delete, select, update

from service.engine.parts import WAITS, drop_parts
from service.engine.queue import QUEUE, Queue, workflow_of
from service.process.logs import log
from service.store.database import Database
from service.store.tables import OPEN, JobRow, WorkerRow, now

BEATS_PER_TIMEOUT = 10
_PLACE = select(JobRow.parent, JobRow.step).where(JobRow.id == bindparam("job"))


@dataclass
class Heart:
    """A worker's row. Silence is measured in the observer's own successful beats.

    No two clocks are compared, and an outage of the database makes nobody look dead.
    """

    db: Database
    worker: str
    timeout: float
    _beats: int = 0
    _last_change: dict[tuple[str, int], int] = field(default_factory=dict)

    @property
    def interval(self) -> float:
        return self.timeout / BEATS_PER_TIMEOUT

    def beat(self) -> None:
        """Show that this worker lives, and remove the rows of those that have fallen silent."""
        with self.db.write() as session:
            own = update(WorkerRow).filter_by(id=self.worker)
            own = own.values(beats=WorkerRow.beats + 1, seen_at=now())
            if not session.scalar(own.returning(WorkerRow.id)):  # new, or wrongly taken for dead
                session.add(WorkerRow(id=self.worker, beats=0, timeout=self.timeout, seen_at=now()))
            rows = session.execute(select(WorkerRow.id, WorkerRow.beats, WorkerRow.timeout)).all()
        self._beats += 1
        seen = self._last_change
        self._last_change = {(w, n): seen.get((w, n), self._beats) for w, n, _ in rows}
        for worker, beats, timeout in rows:
            if (self._beats - self._last_change[worker, beats]) * self.interval >= timeout:
                with self.db.write() as session:
                    session.execute(delete(WorkerRow).filter_by(id=worker, beats=beats))

    def stop(self) -> None:
        with self.db.write() as session:
            session.execute(delete(WorkerRow).filter_by(id=self.worker))


def take_over(db: Database, queue: Queue) -> None:
    """Put back in the queue whatever is held by a worker that has no row."""
    held = queue.client.list_workflows(status="PENDING", load_input=False, load_output=False)
    with db.read() as session:  # read second: a worker has its row before it claims anything
        living = set(session.scalars(select(WorkerRow.id)))
    if dead := {each.executor_id for each in held if each.executor_id} - living:
        log.warning("Taking over the jobs of %s.", ", ".join(sorted(dead)))
        DBOS.recover_workflows(list(dead))
        DBOS.wake_queue(QUEUE)


def follow_up(db: Database, queue: Queue, key: str) -> None:
    """After a step, enqueue its parts; after the last of those, the next step."""
    with db.read() as session:
        job = session.connection().execute(_PLACE, {"job": key}).first()
        if job is None or not (job.parent or job.step):
            return
        if job.parent:
            next_up = and_(JobRow.id == job.parent, JobRow.divided_at.is_not(None), ~WAITS)
        else:
            next_up = and_(JobRow.parent == key, JobRow.status == "queued")
        ready = session.scalars(select(JobRow).where(next_up).order_by(JobRow.id)).all()

    def enqueue() -> None:
        with db.write() as session:
            for each in ready:
                queue.add(session, each)
            drop_parts(session)

    if ready or not job.parent:
        DBOS.run_step(None, enqueue)  # a workflow may enqueue only within a step


def reconcile(db: Database, queue: Queue) -> None:
    """Drop ended workflows, and enqueue again any open job that is then without one.

    Workers that race here may enqueue a job once too often, which the attempt guard absorbs.
    """
    with db.write() as session:
        drop_parts(session)
    with db.read() as session:
        ready = select(JobRow).where(JobRow.status.in_(OPEN), ~WAITS).order_by(JobRow.id)
        open_jobs = session.scalars(ready).all()
    workflows = queue.client.list_workflows(load_input=False, load_output=False)
    active = {each.workflow_id for each in workflows if each.status in ("ENQUEUED", "PENDING")}
    if ended := [each.workflow_id for each in workflows if each.workflow_id not in active]:
        queue.client.delete_workflows(ended)
    for job in open_jobs:
        if workflow_of(job) not in active:
            with db.write() as session:
                queue.add(session, job)

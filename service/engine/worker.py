"""A worker: it takes jobs from DBOS and supervises the child processes that do them."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from threading import Event, Thread
from typing import Self

from dbos import DBOS, DBOSPortableJSONSerializer, WorkflowSerializationFormat
from sqlalchemy import and_, bindparam, exists, func, or_, select
from sqlalchemy.exc import DBAPIError, OperationalError

from core.errors import FityardError, OutOfTime
from service.engine import attempts
from service.engine.attempts import Attempt
from service.engine.child import Message
from service.engine.parts import WAITS, show_waiting
from service.engine.pool import Child, Pool, Watch
from service.engine.queue import APPLICATION, QUEUE, VERSION, WORKFLOW, Queue
from service.engine.takeover import BEATS_PER_TIMEOUT, Heart, follow_up, reconcile, take_over
from service.errors import Crashed
from service.process.logs import log, log_fields
from service.settings import Settings
from service.store.database import Database
from service.store.tables import OPEN, JobRow, WorkerRow, new_id

_IDLE_POLL, _EAGER_POLL = 0.05, 0.002
_GRACE = 0.25
"""Seconds past its time limit, or its attempt's end, in which a child may stop and so stay warm."""

_RESUMES = and_(JobRow.status == "running", JobRow.divided_at.is_not(None), ~WAITS)
_ANY_WAITING = select(exists().where(or_(JobRow.status == "queued", _RESUMES)))
_NO_RIVAL = (
    select(func.count() == 1)
    .select_from(WorkerRow)
    .where(~exists().where(JobRow.status.in_(OPEN), JobRow.id != bindparam("job")))
)
"""Whether there is one worker, and no other open job."""


class Worker:
    """Runs from `__enter__` to `__exit__`. DBOS is global, so a process can have only one."""

    def __init__(self, settings: Settings, db: Database, queue: Queue, start: str) -> None:
        """`start` makes the children's handler, which is sent an `Attempt`'s fields.

        The handler tells `clock`, the seconds that it then has, and `fraction` with `stage`.
        """
        self._settings, self._db, self._queue = settings, db, queue
        # DBOS must not see an outage: it would go on backing off for up to 90 s after the end.
        self._patient = Database(settings.database, patience=math.inf)
        self._heart = Heart(db, new_id("worker"), settings.worker_timeout)
        self._pool = Pool(start, settings, settings.workers, warm=settings.workers)
        self._taken: dict[str, Event] = {}
        """The jobs in hand, each with an event that is set when it is let go."""
        self._workflows: set[str] = set()
        self._stopping, self._nudge = Event(), Event()
        self._threads = [Thread(target=work, daemon=True) for work in (self._dispatch, self._tend)]

    def __enter__(self) -> Self:
        self._heart.beat()
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._db.url.render_as_string(),
                "system_database_engine": self._patient.engine,
                "executor_id": self._heart.worker,
                "application_version": VERSION,
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(
            name=WORKFLOW,
            serialization_type=WorkflowSerializationFormat.PORTABLE,
            max_recovery_attempts=None,  # the job's own count of attempts is the cap
        )
        def job(key: str) -> None:
            self._workflows.add(key)
            try:
                self._take(key)
                if not self._stopping.is_set():
                    _survive(lambda: follow_up(self._db, self._queue, key))
            finally:
                self._workflows.discard(key)
            self._nudge.set()

        # Registered before the launch, or DBOS would take a second to notice the queue.
        self._queue.client.register_queue(
            QUEUE, worker_concurrency=self._settings.workers, on_conflict="always_update"
        )
        DBOS.launch()
        self._queue.wake = self._offer
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Hand running jobs back, so that another worker, or the next start, has them at once."""
        self._queue.wake = lambda _: None
        self._stopping.set()
        self._nudge.set()
        busy = bool(
            self._workflows or self._taken
        )  # they hand their jobs back; DBOS waits a second at least
        self._pool.close()
        for thread in self._threads:
            thread.join(timeout=5)
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=5 if busy else 0)
        self._patient.engine.dispose()
        with suppress(DBAPIError):
            self._heart.stop()
            show_waiting(self._db)
            reconcile(self._db, self._queue)

    def _offer(self, job: str) -> None:
        """A job that can only come to this worker, and next, starts before DBOS has claimed it.

        The claim takes as long as a small fit. Its workflow then only waits for the job's end.
        """
        with suppress(DBAPIError):  # the job is accepted, whatever happens here
            if self._db.scalar(_NO_RIVAL, job=job):
                Thread(target=self._take, args=(job,), daemon=True).start()
            else:
                DBOS.wake_queue(QUEUE)

    def _take(self, job: str) -> None:
        done = Event()
        if (first := self._taken.setdefault(job, done)) is not done:
            first.wait()
            return
        try:
            with log_fields(job=job):
                self._see_through(job)
        finally:
            del self._taken[job]
            self._queue.announce(job)
            done.set()

    def _see_through(self, job: str) -> None:
        """Try a job until it ends, outwaiting the database.

        A workflow that failed for a full disk could not be recorded as failed. It would seem to be
        at work still, and `reconcile` would never enqueue its job again.
        """
        most, fault, last = self._settings.max_attempts, "The last time, its worker died.", None
        while not self._stopping.is_set():
            try:
                with self._pool.child() as child:
                    if begun := attempts.begin(self._db, job, most, fault, last):
                        last, limit = begun
                        self._supervise(child, last, limit)
                return
            except Crashed as error:
                fault = f"The last time: {error.detail}"
                if not self._stopping.is_set():
                    log.warning("An attempt crashed. %s", error.detail)
            except OperationalError:
                fault = "The last time, the database did not answer or was full."
                self._stopping.wait(self._heart.interval)

    def _supervise(self, child: Child, attempt: Attempt, limit: float) -> None:
        """The child itself records success. Only a crash is worth another attempt."""
        if attempt.job not in self._workflows:  # it has a head start
            DBOS.wake_queue(QUEUE)
        try:
            log.info("Attempt %d began.", attempt.number)
            child.ask(asdict(attempt), self._watch(attempt))
            log.info("Attempt %d did its work.", attempt.number)
        except Crashed:
            if self._stopping.is_set():
                attempt.hand_back(self._db)
                log.info("The job was handed back.")
            raise
        except FityardError as error:
            if isinstance(error, OutOfTime):
                detail = f"The job passed its time_limit of {limit:g} seconds."
                error = OutOfTime("time_limit", detail)
            log.info("Attempt %d ended with %s.", attempt.number, error.code)  # details quote rows
            attempt.fail(self._db, error)

    def _watch(self, attempt: Attempt) -> Watch:
        deadline = let_go = math.inf

        def watch(news: Message | None) -> None:
            nonlocal deadline, let_go
            if news and "clock" in news:
                deadline = time.monotonic() + news["clock"] + _GRACE
                return
            if time.monotonic() > deadline:
                raise OutOfTime("time_limit", "")
            if time.monotonic() > let_go:
                raise attempts.superseded()
            with suppress(DBAPIError):  # the work goes on while the database is away
                if not attempt.is_current(self._db):  # perhaps ended by the child, about to answer
                    let_go = min(let_go, time.monotonic() + _GRACE)
                elif news:
                    attempt.report(self._db, news["fraction"], news["stage"])

        return watch

    def _dispatch(self) -> None:
        """Wake DBOS when there is a job and room for it; its own poll is slow and costs more.

        It frees a slot a moment after the workflow's end, so the first looks after that come soon.
        """
        pause = _EAGER_POLL
        while not self._stopping.is_set():
            if self._nudge.wait(pause):
                self._nudge.clear()
                pause = _EAGER_POLL
                continue
            pause = min(3 * pause, _IDLE_POLL)
            if len(self._taken) < self._settings.workers and not self._stopping.is_set():
                with suppress(DBAPIError):
                    if self._db.scalar(_ANY_WAITING):
                        DBOS.wake_queue(QUEUE)

    def _beat(self) -> None:
        self._heart.beat()
        if self._settings.heartbeat_file:
            self._settings.heartbeat_file.touch()

    def _tend(self) -> None:
        rounds = 0
        while True:
            _survive(self._beat)
            _survive(lambda: take_over(self._db, self._queue))
            if rounds % (BEATS_PER_TIMEOUT // 2) == 0:
                _survive(lambda: reconcile(self._db, self._queue))
            rounds += 1
            if self._stopping.wait(self._heart.interval):
                return


def _survive(chore: Callable[[], None]) -> None:
    try:
        chore()
    except DBAPIError as error:
        log.warning("The database does not answer: %s", error.orig)
    except Exception:
        log.exception("A worker's chore failed, and will be tried again.")

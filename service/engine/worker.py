"""A worker: it takes jobs from DBOS, shows that it lives, and takes over from the dead."""

import math
from contextlib import suppress
from threading import Event, Thread
from typing import Self

from dbos import DBOS, DBOSPortableJSONSerializer, WorkflowSerializationFormat
from sqlalchemy import and_, bindparam, exists, func, or_, select
from sqlalchemy.exc import DBAPIError

from service.engine.chores import survive
from service.engine.parts import WAITS, show_waiting
from service.engine.queue import APPLICATION, QUEUE, VERSION, WORKFLOW, Queue
from service.engine.supervisor import Supervisor
from service.engine.takeover import BEATS_PER_TIMEOUT, Heart, follow_up, reconcile, take_over
from service.settings import Settings
from service.store.database import Database
from service.store.tables import OPEN, JobRow, WorkerRow, new_id

_IDLE_POLL, _EAGER_POLL = 0.05, 0.002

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
        self._settings, self._db, self._queue = settings, db, queue
        # DBOS must not see an outage: it would go on backing off for up to 90 s after the end.
        self._patient = Database(settings.database, patience=math.inf)
        self._heart = Heart(db, new_id("worker"), settings.worker_timeout)
        self._supervisor = Supervisor(settings, db, queue, start)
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
                "notification_listener_polling_interval_sec": 0.1,  # stopping waits for it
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
                self._supervisor.take(key)
                if not self._stopping.is_set():
                    survive(lambda: follow_up(self._db, self._queue, key))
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
        self._queue.wake = lambda _: None
        self._stopping.set()
        self._nudge.set()
        busy = bool(self._workflows)  # they hand their jobs back; DBOS waits a second at least
        self._supervisor.close()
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
                Thread(target=self._supervisor.take, args=(job,), daemon=True).start()
                self._nudge.set()
            else:
                DBOS.wake_queue(QUEUE)

    def _dispatch(self) -> None:
        """Wake DBOS when it has a job to claim; its own poll is slow and costs more.

        It frees a slot a moment after the workflow's end, so the first looks after that come soon.
        """
        pause = _EAGER_POLL
        while not self._stopping.is_set():
            if self._nudge.wait(pause):
                self._nudge.clear()
                pause = _EAGER_POLL
                continue
            pause = min(3 * pause, _IDLE_POLL)
            taken = set(self._supervisor.taken)
            has_room = len(taken) < self._settings.workers
            with suppress(DBAPIError):
                is_due = taken - self._workflows or (has_room and self._db.scalar(_ANY_WAITING))
                if is_due and not self._stopping.is_set():
                    DBOS.wake_queue(QUEUE)

    def _beat(self) -> None:
        self._heart.beat()
        if self._settings.heartbeat_file:
            self._settings.heartbeat_file.touch()

    def _tend(self) -> None:
        rounds = 0
        while True:
            survive(self._beat)
            survive(lambda: take_over(self._db, self._queue))
            if rounds % (BEATS_PER_TIMEOUT // 2) == 0:
                survive(lambda: reconcile(self._db, self._queue))
            rounds += 1
            if self._stopping.wait(self._heart.interval):
                return

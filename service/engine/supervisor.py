"""Seeing jobs through in child processes: attempts, time limits, progress and cancelling."""

import math
import time
from contextlib import suppress
from dataclasses import asdict
from threading import Event

from sqlalchemy.exc import DBAPIError, OperationalError

from core.errors import FityardError, OutOfTime
from service.engine import attempts
from service.engine.attempts import Attempt
from service.engine.child import Message
from service.engine.pool import Child, Pool, Watch
from service.engine.queue import Queue
from service.errors import Crashed
from service.process.logs import log, log_fields
from service.settings import Settings
from service.store.database import Database

_RETRY_SECONDS = 0.5
_GRACE = 0.25
"""Seconds past its time limit, or its attempt's end, in which a child may stop and so stay warm."""


class Supervisor:
    def __init__(self, settings: Settings, db: Database, queue: Queue, start: str) -> None:
        """`start` makes the children's handler, which is sent an `Attempt`'s fields.

        The handler tells `clock`, the seconds that it then has, and `fraction` with `stage`.
        """
        self._settings, self._db, self._queue = settings, db, queue
        self._pool = Pool(start, settings, settings.workers, warm=settings.workers)
        self.taken: dict[str, Event] = {}
        """The jobs in hand, each with an event that is set when it is let go."""

    def close(self) -> None:
        """Hand running jobs back, so that another worker, or the next start, has them at once."""
        self._pool.close()

    def take(self, job: str) -> None:
        """Do the job or, if another thread has it, wait for that."""
        done = Event()
        if (first := self.taken.setdefault(job, done)) is not done:
            first.wait()
            return
        try:
            with log_fields(job=job):
                self._see_through(job)
        finally:
            del self.taken[job]
            self._queue.announce(job)
            done.set()

    def _see_through(self, job: str) -> None:
        """Try a job until it ends, outwaiting the database.

        A workflow that failed for a full disk could not be recorded as failed. It would seem to be
        at work still, and `reconcile` would never enqueue its job again.
        """
        most, fault, last = self._settings.max_attempts, "The last time, its worker died.", None
        while not self._pool.closed:
            try:
                with self._pool.child() as child:
                    if begun := attempts.begin(self._db, job, most, fault, last):
                        last, limit = begun
                        self._supervise(child, last, limit)
                return
            except Crashed as error:
                fault = f"The last time: {error.detail}"
                if not self._pool.closed:
                    log.warning("An attempt crashed. %s", error.detail)
            except OperationalError:
                fault = "The last time, the database did not answer or was full."
                time.sleep(_RETRY_SECONDS)

    def _supervise(self, child: Child, attempt: Attempt, limit: float) -> None:
        """The child itself records success. Only a crash is worth another attempt."""
        try:
            log.info("Attempt %d began.", attempt.number)
            child.ask(asdict(attempt), self._watch(attempt))
            log.info("Attempt %d did its work.", attempt.number)
        except Crashed:
            if self._pool.closed:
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

"""The durable queue, as the side that submits jobs sees it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dbos import DBOSClient, DBOSPortableJSONSerializer, WorkflowSerializationFormat
from sqlalchemy.orm import Session

from service.store.database import Database
from service.store.tables import JobRow

APPLICATION = "fityard"
VERSION = "1"
"""A constant: by default DBOS uses a hash of the source, which strands jobs at an upgrade."""
QUEUE = "compute"
WORKFLOW = "job"


def workflow_of(job: JobRow) -> str:
    """Each step of a job is a workflow of its own."""
    return f"{job.id}.{job.step}" if job.step else job.id


class Queue:
    def __init__(self, db: Database) -> None:
        self.client = DBOSClient(
            system_database_engine=db.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )
        self.wake: Callable[[str], None] = lambda job: None
        """Call after the commit. A worker in this process then starts without waiting to poll."""
        self._listeners: dict[Callable[[], object], str] = {}

    @contextmanager
    def listening(self, job: str, listener: Callable[[], object]) -> Iterator[None]:
        """`listener` is called, on any thread, when a worker in this process lets go of the job."""
        self._listeners[listener] = job
        try:
            yield
        finally:
            del self._listeners[listener]

    def announce(self, job: str) -> None:
        listeners = [each for each, wanted in self._listeners.copy().items() if wanted == job]
        for listener in listeners:
            listener()
        if listeners:
            time.sleep(0.002)  # their answers go out before DBOS's records take the interpreter

    def add(self, session: Session, job: JobRow) -> None:
        """Enqueue in the caller's transaction, so that a job's row and its workflow are one."""
        self.client.enqueue_in_transaction(
            session,
            {
                "queue_name": QUEUE,
                "workflow_name": WORKFLOW,
                "workflow_id": workflow_of(job),
                "priority": 1 if job.parent or job.attempt else 2,  # work that is begun goes first
                "app_version": VERSION,
                "serialization_type": WorkflowSerializationFormat.PORTABLE,
            },
            job.id,
        )

"""The durable queue, as the side that submits jobs sees it."""

from collections.abc import Callable

from dbos import DBOSClient, DBOSPortableJSONSerializer, WorkflowSerializationFormat
from sqlalchemy.orm import Session

from service.store.database import Database

APPLICATION = "fityard"
VERSION = "1"
"""A constant: by default DBOS uses a hash of the source, which strands jobs at an upgrade."""
QUEUE = "compute"
WORKFLOW = "job"


class Queue:
    def __init__(self, db: Database) -> None:
        self.client = DBOSClient(
            system_database_engine=db.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )
        self.wake: Callable[[], None] = lambda: None
        """Call after the commit. A worker in this process then starts without waiting to poll."""

    def add(self, session: Session, job: str) -> None:
        """Enqueue in the caller's transaction, so that a job's row and its workflow are one."""
        self.client.enqueue_in_transaction(
            session,
            {
                "queue_name": QUEUE,
                "workflow_name": WORKFLOW,
                "workflow_id": job,
                "app_version": VERSION,
                "serialization_type": WorkflowSerializationFormat.PORTABLE,
            },
            job,
        )

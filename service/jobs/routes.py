"""The routes under /v1/jobs."""

import time
from typing import Annotated

import anyio
from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import update

from service.datasets.schemas import Dataset
from service.engine.attempts import ended
from service.engine.queue import Queue
from service.errors import Conflict
from service.jobs.plan import plan_training
from service.jobs.schemas import Job, JobListing, TrainRequest, Wait
from service.store.database import Database, find
from service.store.tables import OPEN, DatasetRow, JobRow, new_id
from service.web.paging import Page, page_of
from service.web.requests import Db, JsonRoute, part

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], route_class=JsonRoute)


@router.post("/train", status_code=202)
async def train(
    body: TrainRequest,
    wait: Annotated[Wait, Query()],
    request: Request,
    response: Response,
    queue: Annotated[Queue, part("queue")],
    db: Db,
) -> Job:
    """Train a model in the background. Once accepted, the job survives any crash."""
    row = await to_thread.run_sync(_submit, db, queue, body)
    response.headers["Location"] = f"{router.prefix}/{row.id}"
    return await _when_final(db, row, wait.wait, request)


def _submit(db: Database, queue: Queue, body: TrainRequest) -> JobRow:
    plan = plan_training(body, Dataset.of(db.get(DatasetRow, body.dataset)))
    row = JobRow(
        id=new_id("job"),
        kind="train",
        dataset=body.dataset,
        request=body.model_dump(mode="json", by_alias=True, exclude_unset=True),
        plan=plan.model_dump(mode="json", by_alias=True),
        time_limit=body.time_limit,
        started_at=None,
        finished_at=None,
    )
    with db.write() as session:
        find(session, DatasetRow, body.dataset, lock=True)  # so that it is not deleted meanwhile
        session.add(row)
        queue.add(session, row.id)
    queue.wake()
    return row


@router.get("")
def list_jobs(listing: Annotated[JobListing, Query()], db: Db) -> Page[Job]:
    return page_of(db, JobRow, listing, Job.of)


@router.get("/{id}")
async def get_job(id: str, wait: Annotated[Wait, Query()], request: Request, db: Db) -> Job:
    return await _when_final(db, await to_thread.run_sync(db.get, JobRow, id), wait.wait, request)


async def _when_final(db: Database, row: JobRow, seconds: float, request: Request) -> Job:
    """Look again at intervals that grow with the wait, so that short jobs are answered promptly."""
    started = time.monotonic()
    while row.status in OPEN and (waited := time.monotonic() - started) < seconds:
        if request.state.is_stopping() or await request.is_disconnected():
            break
        await anyio.sleep(min(max(waited / 20, 0.005), 0.2, seconds - waited))
        row = await to_thread.run_sync(db.get, JobRow, row.id)
    return Job.of(row)


@router.post("/{id}/cancel")
def cancel_job(id: str, db: Db) -> Job:
    """Stop a queued or running job. Cancelling it again changes nothing."""
    with db.write() as session:
        row = find(session, JobRow, id, lock=True)
        if row.status in OPEN:
            session.execute(update(JobRow).filter_by(id=id).values(ended("cancelled", {})))
        elif row.status != "cancelled":
            raise Conflict("job_final", f"The job has already {row.status}.")
    return Job.of(row)


@router.delete("/{id}", status_code=204)
def delete_job(id: str, db: Db) -> None:
    """Forget a job that is final. Its model stays."""
    with db.write() as session:
        row = find(session, JobRow, id, lock=True)
        if row.status in OPEN:
            raise Conflict("job_open", f"The job is {row.status}. Wait for it, or cancel it.")
        session.delete(row)

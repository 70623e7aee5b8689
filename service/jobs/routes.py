"""The routes under /v1/jobs."""

import asyncio
import time
from inspect import getdoc
from typing import Annotated, Any

import anyio
from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import func, select, update
from starlette.datastructures import State

from service.engine.attempts import ended
from service.engine.parts import drop_parts
from service.errors import Busy, Conflict
from service.jobs.base import JobRequest, Kind, Plan
from service.jobs.kinds import KINDS
from service.jobs.schemas import Job, JobListing, Wait
from service.store.database import find
from service.store.receipts import Once
from service.store.tables import OPEN, DatasetRow, JobRow, ModelRow, new_id
from service.web.idempotency import Idempotent
from service.web.paging import Page, page_of
from service.web.requests import Db, JsonRoute

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], route_class=JsonRoute)

_QUEUED = select(func.count()).where(JobRow.status == "queued", JobRow.parent.is_(None))


def _add_route(kind: Kind[Any, Any]) -> None:
    async def submit(
        body: JobRequest,
        wait: Annotated[Wait, Query()],
        request: Request,
        response: Response,
        once: Idempotent,
    ) -> Job:
        key = await to_thread.run_sync(
            once.create, request.state.db, lambda: _submit(kind, body, once, request.state)
        )
        response.headers["Location"] = f"{router.prefix}/{key}"
        return await _when_final(key, wait.wait, request, is_new=once.key is None)

    submit.__annotations__["body"] = kind.request
    router.add_api_route(
        f"/{kind.name}",
        submit,
        methods=["POST"],
        status_code=202,
        name=f"submit_{kind.name}",
        description=getdoc(kind.request),
    )


for _kind in KINDS.values():
    _add_route(_kind)


def _submit(kind: Kind[Any, Any], body: JobRequest, once: Once, state: State) -> str:
    plan: Plan = kind.prepare(body, state.db)
    needs = sorted({body.dataset, *plan.needs()})
    row = JobRow(
        id=new_id("job"),
        kind=kind.name,
        dataset=body.dataset,
        needs=" ".join(needs),
        request=body.model_dump(mode="json", by_alias=True, exclude_unset=True),
        plan=plan.model_dump(mode="json", by_alias=True),
        time_limit=body.seconds(),
    )
    with state.db.write() as session:
        once.record(session, row.id)
        if session.execute(_QUEUED).scalar_one() >= (most := state.settings.max_queued_jobs):
            raise Busy(
                "queue_full",
                f"The queue is full, with {most:,} jobs. Try again shortly, or add workers. "
                "FITYARD_MAX_QUEUED_JOBS sets that limit.",
            )
        for key in needs:  # locked, so that none is deleted meanwhile
            find(session, ModelRow if key.startswith("mdl_") else DatasetRow, key, lock=True)
        session.add(row)
        state.queue.add(session, row)
    state.queue.wake(row.id)
    return row.id


@router.get("")
def list_jobs(listing: Annotated[JobListing, Query()], db: Db) -> Page[Job]:
    """Newest first."""
    return page_of(db, JobRow, listing, Job.of, JobRow.parent.is_(None))


@router.get("/{id}")
async def get_job(id: str, wait: Annotated[Wait, Query()], request: Request) -> Job:
    """Its status and progress and, once it is final, its result or error."""
    return await _when_final(id, wait.wait, request)


async def _when_final(key: str, seconds: float, request: Request, is_new: bool = False) -> Job:
    """A worker in this process says when it is done; other workers' jobs are looked at in turns."""
    state, started = request.state, time.monotonic()
    loop, news = asyncio.get_running_loop(), asyncio.Event()
    shortest = 0.05 if state.settings.workers else 0.005

    async def pause() -> None:
        waited = time.monotonic() - started
        with anyio.move_on_after(min(max(waited / 20, shortest), 0.2, seconds - waited)):
            await news.wait()
        news.clear()

    with state.queue.listening(key, lambda: loop.call_soon_threadsafe(news.set)):
        if is_new:  # it cannot have ended yet, and looking would hold up its start
            await pause()
        while (row := await to_thread.run_sync(state.db.get, JobRow, key)).status in OPEN:
            is_late = time.monotonic() - started >= seconds
            if is_late or state.is_stopping() or await request.is_disconnected():
                break
            await pause()
    if row.status == "succeeded" and (alias := row.request.get("alias")):
        state.models.drop(alias)  # whoever hears of the new model is then answered by it
    return Job.of(row)


@router.post("/{id}/cancel")
def cancel_job(id: str, db: Db) -> Job:
    """Stop a queued or running job. Cancelling it again changes nothing."""
    with db.write() as session:
        row = find(session, JobRow, id, lock=True)
        if row.status in OPEN:
            session.execute(update(JobRow).filter_by(id=id).values(ended("cancelled", {})))
            drop_parts(session)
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

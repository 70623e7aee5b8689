"""The routes that a load balancer and Prometheus ask."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, move_on_after, to_thread
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field
from sqlalchemy.exc import DBAPIError

from service.errors import unavailable
from service.kernels import is_compiled
from service.store.database import Database
from service.web.observer import Tallies
from service.web.requests import Db, part

router = APIRouter(tags=["health"])

T = TypeVar("T")
_PATIENCE = 3


class Live(BaseModel):
    live: bool = True


class Ready(BaseModel):
    ready: bool = True
    compiled: bool = Field(
        description="Until every kernel is compiled, a job may wait for its own."
    )


@router.get("/health/live")
async def live() -> Live:
    """Answers as long as the process does, whatever the state of the database."""
    return Live()


@router.get("/health/ready")
async def ready(db: Db) -> Ready:
    """503 while the database does not answer."""
    if await _promptly(Database.revision, db) is None:
        raise unavailable()
    return Ready(compiled=is_compiled())


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(db: Db, tallies: Annotated[Tallies, part("tallies")]) -> Response:
    """For Prometheus: this process's requests, and the whole service's jobs and workers."""
    from service.metrics import MEDIA_TYPE, exposition, read_gauges

    return Response(exposition(tallies, await _promptly(read_gauges, db)), media_type=MEDIA_TYPE)


async def _promptly(ask: Callable[[Database], T], db: Database) -> T | None:
    """None if the database fails or hangs. It waits behind no other route for its thread."""
    with suppress(DBAPIError), move_on_after(_PATIENCE):
        return await to_thread.run_sync(ask, db, abandon_on_cancel=True, limiter=CapacityLimiter(1))
    return None

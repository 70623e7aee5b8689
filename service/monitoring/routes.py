"""The routes that a load balancer and Prometheus ask."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from service.jobs.kernels import is_compiled
from service.monitoring.metrics import exposition, read_gauges
from service.web.probe import promptly, require_database
from service.web.requests import Db

router = APIRouter(tags=["health"])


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
    await require_database(db)
    return Ready(compiled=is_compiled())


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(db: Db) -> Response:
    """For Prometheus: this process's requests, and the whole service's jobs and workers."""
    gauges = await promptly(read_gauges, db)
    return Response(exposition(gauges), media_type=CONTENT_TYPE_PLAIN_0_0_4)

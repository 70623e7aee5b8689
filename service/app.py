"""Builds the FastAPI app. Nothing is made at import."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field
from sqlalchemy import select

from service.datasets import routes as datasets
from service.datasets.uploads import Uploads
from service.engine.queue import Queue
from service.jobs import routes as jobs
from service.kernels import is_compiled
from service.models import alias_routes as aliases
from service.models import routes as models
from service.models.cache import ModelCache
from service.openapi import DESCRIPTION, complete_openapi
from service.predictions import routes as predictions
from service.predictions.inference import routes as inference
from service.reports import routes as reports
from service.settings import Settings
from service.store.database import Database
from service.web.guard import DOCS_FILES, Guard
from service.web.problems import MEDIA_TYPE, handle_errors
from service.web.requests import Db

health = APIRouter(prefix="/health", tags=["health"])


class Live(BaseModel):
    live: bool = True


class Ready(BaseModel):
    ready: bool = True
    compiled: bool = Field(
        description="Until every kernel is compiled, a job may wait for its own."
    )


@health.get("/live")
async def live() -> Live:
    return Live()


@health.get("/ready")
def ready(db: Db) -> Ready:
    """503 while the database does not answer."""
    with db.read() as session:
        session.execute(select(1))
    return Ready(compiled=is_compiled())


def create_app(
    settings: Settings, db: Database, queue: Queue, is_stopping: Callable[[], bool]
) -> FastAPI:
    """Once `is_stopping`, requests that wait for a job are answered with it as it stands."""

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        with closing(Uploads(settings, db)) as uploads:
            yield {
                "settings": settings,
                "db": db,
                "queue": queue,
                "uploads": uploads,
                "models": ModelCache(db, settings.model_cache_bytes),
                "is_stopping": is_stopping,
            }

    refusal = {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    app = FastAPIOffline(
        title="Fityard",
        version=version("fityard"),
        description=DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"description": "The request is refused; `detail` says why.", **refusal},
            "5XX": {"description": "The service or its database failed.", **refusal},
        },
    )
    for part in (datasets, jobs, models, predictions, reports, aliases, inference):
        app.include_router(part.router)
    app.include_router(health)
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)
    app.add_middleware(Guard, key=settings.api_key)
    handle_errors(app)
    complete_openapi(app, guarded=bool(settings.api_key))
    return app

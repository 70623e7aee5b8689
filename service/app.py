"""Builds the FastAPI app. Nothing is made at import."""

import gc
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

from service.datasets import routes as datasets
from service.datasets.uploads import Uploads
from service.engine.chores import every
from service.engine.queue import Queue
from service.jobs import routes as jobs
from service.models import alias_routes as aliases
from service.models import routes as models
from service.models.cache import ModelCache
from service.monitoring import routes as monitoring
from service.openapi import DESCRIPTION, complete_openapi
from service.portable import routes as portable
from service.predictions import routes as predictions
from service.predictions.inference import routes as inference
from service.reports import routes as reports
from service.settings import Settings
from service.store.blobs import sweep
from service.store.database import Database
from service.store.keys import REFRESH_SECONDS
from service.store.space import reclaim
from service.web.express import Express
from service.web.guard import Guard
from service.web.keyring import Keyring
from service.web.observer import Observer
from service.web.problems import HANDLED, refuse
from service.web.scopes import DOCS_FILES

_TIDY_SECONDS, _SWEEP_SECONDS = 3, 60


def create_app(
    settings: Settings, db: Database, queue: Queue, is_stopping: Callable[[], bool], exposed: bool
) -> FastAPI:
    """Once `is_stopping`, requests that wait for a job are answered with it as it stands.

    An app that is `exposed` beyond loopback asks for a key even if there is none.
    """
    keyring = Keyring(db, settings.api_key, exposed)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        with (
            closing(Uploads(settings, db)) as uploads,
            every(REFRESH_SECONDS, keyring.refresh),
            every(_TIDY_SECONDS, uploads.sweep),
            every(_TIDY_SECONDS, lambda: reclaim(db)),
            every(_SWEEP_SECONDS, lambda: sweep(db)),
        ):
            gc.freeze()  # or each full collection would walk all imports, and stall requests
            yield {
                "settings": settings,
                "db": db,
                "queue": queue,
                "uploads": uploads,
                "models": ModelCache(db, settings.model_cache_bytes),
                "is_stopping": is_stopping,
            }

    app = FastAPIOffline(
        title="Fityard",
        version=version("fityard"),
        description=DESCRIPTION,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(HANDLED, refuse),
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # it can quote requests
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {}},  # or FastAPI would declare a 422 in a shape of its own
    )
    parts = datasets, jobs, models, portable, predictions, reports, aliases, inference, monitoring
    for part in parts:
        app.include_router(part.router)
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)
    app.add_middleware(Express, routes=[predictions.EXPRESS, inference.EXPRESS])
    app.add_middleware(Guard, keyring=keyring)
    app.add_middleware(Observer)
    complete_openapi(app, guarded=keyring.required)
    return app

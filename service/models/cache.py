"""Loaded models, kept in memory up to a number of bytes, and the ids and aliases that name them."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Coroutine, Hashable
from dataclasses import dataclass, field
from threading import Lock
from time import monotonic
from typing import TypeVar

from anyio import CapacityLimiter, from_thread, to_thread
from sqlalchemy.exc import OperationalError

from core.predictor import Predictor
from service.errors import NotFound
from service.store import aliases
from service.store.blobs import open_blob
from service.store.database import Database
from service.store.tables import ModelRow

T = TypeVar("T")

_FRESH_SECONDS = 0.4
"""After this, the database is asked again what a name means, while requests go on."""
_TRUSTED_SECONDS = 0.8
"""After this, requests wait for that answer, since another process may have changed it."""
_PATIENCE_SECONDS = 1.0
"""A database that takes longer is away, and what is loaded goes on answering."""
_BYTES_A_LABEL = 250  # in the schema's dictionaries


@dataclass
class Served:
    id: str
    predictor: Predictor
    size: int
    seconds: dict[Hashable, float] = field(default_factory=dict)
    """What each kind of request last took."""


@dataclass
class _Name:
    model: str = ""
    asked: float = -math.inf
    """When the question was put that `model` answers."""
    lookup: asyncio.Task[None] | None = None
    late: float = 0
    """When `lookup` has taken too long."""


class ModelCache:
    """It lives on the event loop; only `get` and `drop` are for other threads."""

    def __init__(self, db: Database, capacity: int) -> None:
        self._db, self._capacity = db, capacity
        self._names: dict[str, _Name] = {}
        self._models: OrderedDict[str, Served] = OrderedDict()
        self._loads: dict[str, asyncio.Task[Served]] = {}
        self._lock = Lock()
        # Threads of their own: a lookup waits for no load, and a load for no other route.
        self._looking, self._loading = CapacityLimiter(8), CapacityLimiter(4)

    async def serve(self, ref: str) -> Served:
        """The model that an id or an alias names."""
        while True:
            name = self._names.get(ref) or self._names.setdefault(ref, _Name())
            if monotonic() - name.asked > _FRESH_SECONDS:
                await self._refresh(ref, name)
            with self._lock:
                if served := self._models.get(key := name.model):
                    self._models.move_to_end(key)
                    return served
            if key not in self._loads:
                self._loads[key] = _started(self._load(key))
            try:
                return await asyncio.shield(self._loads[key])
            except NotFound:  # an alias may have moved on before its model was deleted
                self._names.pop(ref, None)

    def get(self, ref: str) -> Predictor:
        """`serve`, for a route that runs on a thread."""
        return from_thread.run(self.serve, ref).predictor

    def drop(self, ref: str) -> None:
        """Forget an alias that has moved, or a deleted model. A lookup under way is void."""
        self._names.pop(ref, None)
        with self._lock:
            self._models.pop(ref, None)

    async def _refresh(self, ref: str, name: _Name) -> None:
        now = monotonic()
        if name.lookup is None:
            name.lookup = _started(self._look_up(ref, name))
            name.late = now + _PATIENCE_SECONDS
        if now - name.asked <= _TRUSTED_SECONDS:
            return
        lookup = name.lookup
        if name.model in self._models:
            if now < name.late:
                await asyncio.wait([lookup], timeout=name.late - now)
            if not lookup.done():
                return
        await asyncio.shield(lookup)

    async def _look_up(self, ref: str, name: _Name) -> None:
        def ask() -> str:
            with self._db.read() as session:
                return aliases.model_id(session, ref)

        asked = monotonic()
        try:
            name.model = await to_thread.run_sync(ask, limiter=self._looking)
            name.asked = asked
        except Exception as error:
            if isinstance(error, NotFound):
                self.drop(ref)
            elif isinstance(error, OperationalError) and name.model in self._models:
                name.asked = monotonic()
                return
            elif not name.model:
                self._names.pop(ref, None)
            raise
        finally:
            name.lookup = None

    async def _load(self, key: str) -> Served:
        try:
            served = await to_thread.run_sync(self._read, key, limiter=self._loading)
        finally:
            del self._loads[key]
        with self._lock:
            self._models[key] = served
            size = sum(each.size for each in self._models.values())
            while size > self._capacity and len(self._models) > 1:
                size -= self._models.popitem(last=False)[1].size
        return served

    def _read(self, key: str) -> Served:
        packed = open_blob(self._db, self._db.get(ModelRow, key).blob).read()
        predictor = Predictor.from_bytes(packed)
        if predictor.explainer:
            _ = predictor.explainer.most_rows  # worked out here, and not on the event loop
        labels = sum(predictor.schema.shape.categories)
        return Served(key, predictor, len(packed) + _BYTES_A_LABEL * labels)


def _started(work: Coroutine[None, None, T]) -> asyncio.Task[T]:
    """Its failure is for the requests that wait for it; if none does, it is no fault to log."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task

"""Loaded models, kept in memory up to a number of bytes."""

import time
from collections import OrderedDict
from dataclasses import dataclass
from threading import Lock

import numpy as np
from anyio import CapacityLimiter, to_thread
from sqlalchemy.exc import OperationalError

from core.predictor import Predictor
from service.errors import NotFound
from service.store.blobs import open_blob
from service.store.database import Database
from service.store.tables import ModelRow

_TRUSTED_SECONDS = 0.5
"""How long a model is served without asking whether another process has deleted it."""


@dataclass
class _Entry:
    predictor: Predictor
    size: int
    checked: float


class ModelCache:
    def __init__(self, db: Database, capacity: int) -> None:
        self._db, self._capacity = db, capacity
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._size, self._lock = 0, Lock()
        # Threads of their own, so that predictions never wait behind other routes.
        self._loading, self.answering = CapacityLimiter(8), CapacityLimiter(2)

    async def serve(self, key: str) -> Predictor:
        """`get` for the event loop, which needs a thread only to ask the database."""
        with self._lock:
            entry = self._entries.get(key)
            if entry and time.monotonic() < entry.checked + _TRUSTED_SECONDS:
                self._entries.move_to_end(key)
                return entry.predictor
        return await to_thread.run_sync(self.get, key, limiter=self._loading)

    def get(self, key: str) -> Predictor:
        """A model that is loaded goes on answering while the database is away."""
        checked, entry = time.monotonic(), self._entries.get(key)
        try:
            row = self._db.get(ModelRow, key)
            entry = entry or self._load(row)
        except NotFound:
            self.drop(key)
            raise
        except OperationalError:
            if entry is None:
                raise
            checked = time.monotonic()
        entry.checked = checked
        with self._lock:
            self._size += 0 if key in self._entries else entry.size
            self._entries[key] = entry
            self._entries.move_to_end(key)
            while self._size > self._capacity and len(self._entries) > 1:
                self._size -= self._entries.popitem(last=False)[1].size
        return entry.predictor

    def drop(self, key: str) -> None:
        with self._lock:
            if entry := self._entries.pop(key, None):
                self._size -= entry.size

    def _load(self, row: ModelRow) -> _Entry:
        packed = open_blob(self._db, row.blob).read()
        predictor = Predictor.from_bytes(packed)
        # Loads the kernels on this thread, so that the event loop never waits for them.
        predictor.model.predict(np.full((predictor.schema.shape.inputs, 1), np.nan))
        return _Entry(predictor, len(packed), 0.0)

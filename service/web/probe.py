"""Asking the database on behalf of a health check, which must be answered even if it hangs."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from anyio import CapacityLimiter, move_on_after, to_thread
from sqlalchemy.exc import DBAPIError

from service.errors import unavailable
from service.store.database import Database

T = TypeVar("T")
_PATIENCE = 3


async def promptly(ask: Callable[[Database], T], db: Database) -> T | None:
    """None if the database fails or hangs. It waits behind no other route for its thread."""
    with suppress(DBAPIError), move_on_after(_PATIENCE):
        return await to_thread.run_sync(ask, db, abandon_on_cancel=True, limiter=CapacityLimiter(1))
    return None


async def require_database(db: Database) -> None:
    if await promptly(Database.revision, db) is None:
        raise unavailable()

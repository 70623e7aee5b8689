"""Lists, newest first, a page at a time."""

from collections.abc import Callable
from typing import Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select

from core.options import Options
from service.store.database import Database, R
from service.store.tables import ID_PATTERN

T = TypeVar("T")

_MOST_COLUMNS = 5000
"""A page ends once its items describe so many between them, which bounds its time and memory."""
_AT_A_TIME = 16


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(description="Pass as `cursor` for more; null at the end.")


class Listing(Options, frozen=True):
    """A subclass's own fields are filters on the columns of the same names."""

    limit: int = Field(
        default=50, ge=1, le=500, description="The most items to give; fewer if they are large."
    )
    cursor: str | None = Field(
        default=None, pattern=ID_PATTERN, description="The last page's `next_cursor`."
    )


def page_of(
    db: Database,
    table: type[R],
    listing: Listing,
    show: Callable[[R], T],
    *only: ColumnElement[bool],
) -> Page[T]:
    filters = listing.model_dump(exclude={"limit", "cursor"}, exclude_none=True)
    query = select(table).filter_by(**filters).where(*only).order_by(table.id.desc())
    if listing.cursor:
        query = query.where(table.id < listing.cursor)
    rows: list[R] = []
    columns, query = 0, query.limit(listing.limit + 1).execution_options(yield_per=_AT_A_TIME)
    with db.read() as session, session.scalars(query) as found:
        for row in found:
            if len(rows) == listing.limit or columns >= _MOST_COLUMNS:
                return Page(items=list(map(show, rows)), next_cursor=rows[-1].id)
            rows.append(row)
            columns += row.width()
    return Page(items=list(map(show, rows)), next_cursor=None)

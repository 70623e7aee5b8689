"""Files in the database, as chunks. A blob counts only once a row that points at it commits."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import IO, Any

from sqlalchemy import and_, delete, exists, insert, select, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from service.errors import Conflict, NotFound
from service.store.database import Database
from service.store.tables import OPEN, BlobRow, ChunkRow, DatasetRow, JobRow, ModelRow, new_id, now

Content = bytes | memoryview | IO[bytes]
"""A file is one on disk, and is never held in memory whole."""

CHUNK = 1 << 20
"""Bytes. Part of the stored format: a position in a blob gives its chunk's number."""
_CHUNKS_PER_TRANSACTION = 8
ABANDONED_AFTER = timedelta(minutes=10)

_UNUSED = and_(
    *(~exists().where(table.blob == BlobRow.id) for table in (DatasetRow, ModelRow, JobRow))
)


@contextmanager
def storing(db: Database, content: Content) -> Iterator[tuple[Session, str]]:
    """Store `content` and give its id, within the transaction that must add the row for it.

    Earlier chunks go in short transactions of their own, so that other writers get their turn.
    """
    blob, (size, chunk_at) = new_id("blob"), _chunked(content)
    stride = CHUNK * _CHUNKS_PER_TRANSACTION

    def add(session: Session, start: int) -> None:
        if start:
            session.execute(update(BlobRow).where(BlobRow.id == blob).values(touched_at=now()))
        else:
            session.execute(insert(BlobRow).values(id=blob, size=size, touched_at=now()))
        for at in range(start, min(start + stride, size), CHUNK):
            chunk = {"blob": blob, "number": at // CHUNK, "data": chunk_at(at)}
            session.execute(insert(ChunkRow).values(chunk))

    *early, last = range(0, max(size, 1), stride)
    try:
        for start in early:
            with db.write() as session:
                add(session, start)
        with db.write() as session:
            add(session, last)
            yield session, blob
    except BaseException:
        with suppress(DBAPIError), db.write() as session:  # failing that, `sweep` will
            session.execute(delete(BlobRow).where(BlobRow.id == blob, _UNUSED))
        raise


def _chunked(content: Content) -> tuple[int, Callable[[int], bytes | memoryview]]:
    """Its size, and a way to get the chunk at a position."""
    if isinstance(content, bytes | memoryview):
        view = memoryview(content)
        return len(view), lambda at: view[at : at + CHUNK]
    content.flush()
    return content.seek(0, io.SEEK_END), partial(os.pread, content.fileno(), CHUNK)


def remove(session: Session, row: DatasetRow | ModelRow) -> None:
    """Delete a locked row together with its blob, unless an open job needs it."""
    needing = select(JobRow.id).where(
        JobRow.status.in_(OPEN), JobRow.needs.contains(row.id, autoescape=True)
    )
    if job := session.scalar(needing.limit(1)):
        raise Conflict(f"{row.noun}_in_use", f"The job {job} needs it. Wait for it, or cancel it.")
    session.delete(row)
    session.flush()
    session.execute(delete(BlobRow).where(BlobRow.id == row.blob))


def sweep(db: Database) -> None:
    """Delete what crashed writers left, sparing blobs in progress."""
    with db.write() as session:
        session.execute(
            delete(BlobRow).where(BlobRow.touched_at < now() - ABANDONED_AFTER, _UNUSED)
        )


def open_blob(db: Database, blob: str) -> IO[bytes]:
    """A seekable file that fetches only the chunks that are read."""
    return io.BufferedReader(_Chunks(db, blob))


class _Chunks(io.RawIOBase):
    def __init__(self, db: Database, blob: str) -> None:
        self.db, self.blob = db, blob
        self.size: int = self._fetch(select(BlobRow.size).where(BlobRow.id == blob))
        self.position, self.number, self.chunk = 0, -1, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        if self.position >= self.size:
            return 0
        number, start = divmod(self.position, CHUNK)
        if number != self.number:
            query = select(ChunkRow.data).filter_by(blob=self.blob, number=number)
            self.number, self.chunk = number, memoryview(self._fetch(query))
        piece = self.chunk[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self.position += len(piece)
        return len(piece)

    def _fetch(self, query: Any) -> Any:
        with self.db.engine.connect() as connection:
            found = connection.scalar(query)
        if found is None:
            raise NotFound("deleted", "It was deleted while it was being read.")
        return found

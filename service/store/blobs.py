"""Files in the database, as chunks. A blob counts only once a row that points at it commits."""

import io
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from sqlalchemy import and_, bindparam, delete, exists, insert, select, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from service.errors import Conflict, NotFound
from service.store.database import Database
from service.store.tables import OPEN, BlobRow, ChunkRow, DatasetRow, JobRow, ModelRow, new_id, now

CHUNK = 1 << 20
"""Bytes. Part of the stored format: a position in a blob gives its chunk's number."""
_CHUNKS_PER_TRANSACTION = 8
_ABANDONED_AFTER = timedelta(minutes=10)

_ADD_BLOB, _ADD_CHUNK = insert(BlobRow), insert(ChunkRow)
_CHUNK_UP_TO = (
    select(ChunkRow.number, ChunkRow.data)
    .where(ChunkRow.blob == bindparam("blob"), ChunkRow.number <= bindparam("number"))
    .order_by(ChunkRow.number.desc())
    .limit(1)
    .execution_options(binary=True)
)
_UNUSED = and_(
    *(~exists().where(table.blob == BlobRow.id) for table in (DatasetRow, ModelRow, JobRow))
)


def scratch(folder: Path) -> IO[bytes]:
    """A file for a blob that is on its way: in memory while it is small, and then in `folder`."""
    with suppress(OSError):  # a worker that makes only small ones needs no disk
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return SpooledTemporaryFile(32 * CHUNK, dir=str(folder))


@contextmanager
def storing(db: Database, content: bytes | IO[bytes]) -> Iterator[tuple[Session, str]]:
    """Store `content` and give its id, within the transaction that must add the row for it.

    Earlier chunks go in short transactions of their own, so that other writers get their turn.
    """
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    blob, size = new_id("blob"), file.seek(0, io.SEEK_END)
    file.seek(0)
    stride = CHUNK * _CHUNKS_PER_TRANSACTION

    def add(session: Session, start: int) -> None:
        execute = session.connection().execute
        if start:
            execute(update(BlobRow).where(BlobRow.id == blob).values(touched_at=now()))
        else:
            execute(_ADD_BLOB, {"id": blob, "size": size, "touched_at": now()})
        for at in range(start, min(start + stride, size), CHUNK):
            execute(_ADD_CHUNK, {"blob": blob, "number": at // CHUNK, "data": file.read(CHUNK)})

    *early, last = range(0, max(size, 1), stride)
    try:
        for start in early:
            with db.write() as session:
                add(session, start)
        with db.write() as session:
            add(session, last)
            yield session, blob
    except BaseException:
        if early:
            with suppress(DBAPIError), db.write() as session:  # failing that, `sweep` will
                session.execute(delete(BlobRow).where(BlobRow.id == blob, _UNUSED))
        raise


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
            delete(BlobRow).where(BlobRow.touched_at < now() - _ABANDONED_AFTER, _UNUSED)
        )


def open_blob(db: Database, blob: str) -> IO[bytes]:
    """A seekable file that fetches only the chunks that are read."""
    return io.BufferedReader(_Chunks(db, blob))


class _Chunks(io.RawIOBase):
    def __init__(self, db: Database, blob: str) -> None:
        self.db, self.blob, self.position = db, blob, 0
        self._fetch(sys.maxsize)  # the last gives the size, and Parquet and zip are read from there
        self.size = self.number * CHUNK + len(self.chunk)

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
            self._fetch(number)
        piece = self.chunk[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self.position += len(piece)
        return len(piece)

    def readall(self) -> bytes:
        """The inherited one joins small pieces, and so holds everything twice."""
        whole = io.BytesIO()
        shutil.copyfileobj(self, whole, CHUNK)
        return whole.getvalue()

    def _fetch(self, number: int) -> None:
        with self.db.engine.connect() as connection:
            found = connection.execute(_CHUNK_UP_TO, {"blob": self.blob, "number": number}).first()
        if found is None:
            raise NotFound("deleted", "It was deleted while it was being read.")
        self.number: int = found.number
        self.chunk = memoryview(found.data)

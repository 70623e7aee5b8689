"""The tables. A change here needs a migration in `migrations/versions`."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    String,
    TypeDecorator,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Json = dict[str, Any]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
OPEN = ("queued", "running")
ID_PATTERN = r"^[a-z]{2,6}_[0-9a-f]{1,32}$"


def new_id(prefix: str) -> str:
    """Ids sort by their time of making, which is what lists are paged by."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(5)}"


def now() -> datetime:
    return datetime.now(UTC)


class _Utc(TypeDecorator[datetime]):
    """SQLite stores no zone, and Postgres answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {Json: JSON, datetime: _Utc, int: BigInteger, Status: String}


class BlobRow(Base):
    __tablename__ = "blobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int]
    touched_at: Mapped[datetime]


class ChunkRow(Base):
    __tablename__ = "chunks"

    blob: Mapped[str] = mapped_column(ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class Resource(Base):
    """Something with an id that clients know."""

    __abstract__ = True
    noun: ClassVar[str]

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    def width(self) -> int:
        """How many of a table's columns it describes."""
        return 0


class DatasetRow(Resource):
    __tablename__ = "datasets"
    noun = "dataset"

    name: Mapped[str]
    blob: Mapped[str] = mapped_column(ForeignKey("blobs.id"), index=True)
    card: Mapped[Json]
    """All that the API says of it, which never changes."""

    def width(self) -> int:
        return len(self.card["columns"])


class ModelRow(Resource):
    __tablename__ = "models"
    # With the id, so that a page of one dataset's models does not sort all their cards.
    __table_args__ = (Index("ix_models_dataset_id", "dataset", "id"),)
    noun = "model"

    dataset: Mapped[str]
    blob: Mapped[str] = mapped_column(ForeignKey("blobs.id"), index=True)
    card: Mapped[Json]

    def width(self) -> int:
        return len(self.card["features"])


class JobRow(Resource):
    __tablename__ = "jobs"
    # With the id, so that a page is read in order. Of parts only, or SQLite would find the whole
    # jobs by their lack of a parent, and then sort them all.
    __table_args__ = (
        Index("ix_jobs_dataset_id", "dataset", "id"),
        Index("ix_jobs_status_id", "status", "id"),
        Index("ix_jobs_parent", "parent", sqlite_where=text("parent IS NOT NULL")),
    )
    noun = "job"

    kind: Mapped[str]
    dataset: Mapped[str]
    needs: Mapped[str] = mapped_column(default="")
    """The ids of the datasets and models that it reads, with spaces between them."""
    request: Mapped[Json]
    plan: Mapped[Json]
    """The request with every open choice made."""
    time_limit: Mapped[float]
    status: Mapped[Status] = mapped_column(default="queued")
    attempt: Mapped[int] = mapped_column(default=0)
    handed_back: Mapped[int] = mapped_column(default=0)
    """Attempts that ended in a worker's orderly shutdown, which do not count against the job."""
    fraction: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str] = mapped_column(default="queued")
    outcome: Mapped[Json] = mapped_column(default=dict)
    """Any of `result`, `error`, `warnings` and `timings`."""
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    step: Mapped[int] = mapped_column(default=0)
    """How often the job has divided into parts."""
    spent: Mapped[float] = mapped_column(default=0.0)
    """Seconds of its time limit that it had used by then."""
    divided_at: Mapped[datetime | None]
    """Set while it waits for its parts."""
    parent: Mapped[str | None]
    """Set on a part, which clients never see."""
    blob: Mapped[str | None] = mapped_column(index=True)
    """What a part has made."""


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    beats: Mapped[int]
    timeout: Mapped[float]
    """Seconds without a beat after which the worker is to be taken for dead."""
    seen_at: Mapped[datetime | None]
    """Its last beat, by its own clock. For monitoring only: takeover compares no clocks."""


class AliasRow(Base):
    __tablename__ = "aliases"

    name: Mapped[str] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)
    moves: Mapped[int]
    moved_at: Mapped[datetime]


class MoveRow(Base):
    __tablename__ = "alias_moves"

    alias: Mapped[str] = mapped_column(
        ForeignKey("aliases.name", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    model: Mapped[str]
    """Which may have been deleted since."""
    at: Mapped[datetime]
    job: Mapped[str | None]
    rollback: Mapped[bool]
    undone: Mapped[bool] = mapped_column(default=False)
    """Whether a rollback has gone back past this move."""


class KeyRow(Base):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    scopes: Mapped[str]
    """With spaces between them."""
    automatic: Mapped[bool]
    """Made by a server that had to listen beyond loopback, and not by the operator."""
    revoked_at: Mapped[datetime | None]


class ReceiptRow(Base):
    __tablename__ = "receipts"

    key: Mapped[str] = mapped_column(primary_key=True)
    request: Mapped[str]
    resource: Mapped[str]
    expires_at: Mapped[datetime] = mapped_column(index=True)

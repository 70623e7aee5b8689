"""What the API takes and says about datasets."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field

from core.errors import Notice
from core.options import Options
from service.store.tables import DatasetRow
from service.tables import ColumnProfile, ReadAs, ReadOptions
from service.web.paging import Listing

MAX_NAME = 255
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=r"^\P{Cc}*$")]


class UploadOptions(Options, ReadOptions, frozen=True):
    name: Name | None = Field(default=None, description="By default, the uploaded file's name.")


class Dataset(BaseModel):
    id: str
    name: str
    created_at: datetime
    rows: int
    read_as: ReadAs
    columns: list[ColumnProfile]
    warnings: list[Notice]
    digest: str | None = Field(
        default=None, description="SHA-256 of its Parquet download: the same for the same table."
    )

    @classmethod
    def of(cls, row: DatasetRow) -> Self:
        return cls(id=row.id, name=row.name, created_at=row.created_at, **row.card)

    def is_same(self, key: str, digest: str | None) -> bool:
        """Whether this is that dataset, or another upload of the same table."""
        return self.id == key or (digest is not None and self.digest == digest)


class DatasetListing(Listing, frozen=True):
    name: Name | None = Field(default=None, description="Only those with exactly this name.")


class Download(Options, frozen=True):
    format: Literal["csv", "parquet"] = Field(default="csv", description="The kind of file.")


class RowListing(Options, frozen=True):
    limit: int = Field(default=100, ge=1, le=10_000, description="Fewer if the rows are large.")
    cursor: int = Field(default=0, ge=0, description="How many rows to pass over.")

"""The routes under /v1/datasets."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import quote

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from service.datasets.schemas import Dataset, DatasetListing, Download, RowListing, UploadOptions
from service.datasets.uploads import Uploads
from service.store import blobs
from service.store.database import find
from service.store.tables import DatasetRow
from service.tables import csv_chunks, read_rows
from service.web.idempotency import Idempotent
from service.web.paging import Page, page_of
from service.web.requests import Db, json_response, part

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": FILE}, "required": ["file"]}
FILE_BODY = {"multipart/form-data": {"schema": _FORM}, "application/octet-stream": {"schema": FILE}}
_MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
_PAGE_CELLS = 1_000_000


@router.post(
    "", status_code=201, openapi_extra={"requestBody": {"required": True, "content": FILE_BODY}}
)
async def upload_dataset(
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    uploads: Annotated[Uploads, part("uploads")],
    once: Idempotent,
    db: Db,
) -> Dataset:
    """Upload a table, as the form field `file` or as the raw body. Its bytes show its format."""
    task = "service.datasets.child:store_dataset"
    key = await uploads.hand_over(request, task, options.model_dump(), once)
    response.headers["Location"] = f"{router.prefix}/{key}"
    return await to_thread.run_sync(get_dataset, key, db)


@router.get("")
def list_datasets(listing: Annotated[DatasetListing, Query()], db: Db) -> Page[Dataset]:
    """Every dataset, newest first."""
    return page_of(db, DatasetRow, listing, Dataset.of)


@router.get("/{id}")
def get_dataset(id: str, db: Db) -> Dataset:
    """How the file was read, and each column's type and profile."""
    return Dataset.of(db.get(DatasetRow, id))


@router.get("/{id}/rows", response_model=Page[dict[str, Any]])
def get_rows(id: str, listing: Annotated[RowListing, Query()], db: Db) -> Response:
    """The rows as they were typed, in the file's order. Dates are ISO text."""
    row = db.get(DatasetRow, id)
    count = min(listing.limit, max(_PAGE_CELLS // len(row.card["columns"]), 1))
    items = read_rows(blobs.open_blob(db, row.blob), listing.cursor, count)
    end = listing.cursor + len(items)
    return json_response(
        {"items": items, "next_cursor": str(end) if end < row.card["rows"] else None}
    )


@router.get(
    "/{id}/download",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {"schema": FILE} for kind in _MEDIA_TYPES.values()}}},
)
def download_dataset(id: str, asked: Annotated[Download, Query()], db: Db) -> Response:
    """The typed table as a file. Uploading the Parquet gives exactly the same table."""
    row = db.get(DatasetRow, id)
    stored = blobs.open_blob(db, row.blob)
    pieces: Iterator[bytes] = iter(partial(stored.read, blobs.CHUNK), b"")
    name = quote(f"{PurePosixPath(row.name).stem}.{asked.format}", safe="")
    return StreamingResponse(
        csv_chunks(stored) if asked.format == "csv" else pieces,
        media_type=_MEDIA_TYPES[asked.format],
        headers={"Content-Disposition": f"attachment; filename*=UTF-8''{name}"},
    )


@router.delete("/{id}", status_code=204)
def delete_dataset(id: str, db: Db) -> None:
    """Refused while a job needs the dataset. Models that were trained on it keep working."""
    with db.write() as session:
        blobs.remove(session, find(session, DatasetRow, id, lock=True))

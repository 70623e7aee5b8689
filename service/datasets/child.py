"""In a child process: store an uploaded file, by the function that its route names."""

import hashlib
import io
import pkgutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import BaseModel

from service.engine.child import Handler, Message, Tell
from service.settings import Settings
from service.store.blobs import storing
from service.store.database import Database
from service.store.receipts import Once
from service.store.tables import DatasetRow, new_id
from service.tables import ReadOptions, read_table, write_parquet


class Upload(BaseModel):
    path: Path
    filename: str
    options: Message
    once: Once


def start(settings: Settings) -> Handler:
    db = Database(settings.database)

    def store(request: Message, _tell: Tell) -> Message:
        task = pkgutil.resolve_name(request["task"])
        return {"id": task(Upload.model_validate(request["upload"]), db, settings)}

    return store


def store_dataset(upload: Upload, db: Database, settings: Settings) -> str:
    name = upload.options.pop("name") or upload.filename or "untitled"
    reading = read_table(upload.path, ReadOptions.model_validate(upload.options), settings)
    parquet, key = io.BytesIO(), new_id("ds")
    with ThreadPoolExecutor(1) as beside:
        written = beside.submit(write_parquet, reading.table, parquet)
        card = {
            "rows": reading.table.num_rows,
            "read_as": reading.read_as.model_dump(mode="json"),
            "columns": [column.model_dump(mode="json") for column in reading.columns],
            "warnings": [notice.model_dump() for notice in reading.warnings],
        }
        written.result()
        digest = beside.submit(hashlib.sha256, parquet.getbuffer())
        with storing(db, parquet) as (session, blob):
            card["digest"] = digest.result().hexdigest()
            session.add(DatasetRow(id=key, name=name, blob=blob, card=card))
            upload.once.record(session, key)
    return key

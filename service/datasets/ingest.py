"""In a child process: read an uploaded file, and store it as a dataset."""

import io
from pathlib import Path

from service.engine.child import Handler, Message, Tell
from service.settings import Settings
from service.store.blobs import storing
from service.store.database import Database
from service.store.tables import DatasetRow, new_id
from service.tables import ReadOptions, read_table, write_parquet


def start(settings: Settings) -> Handler:
    db = Database(settings.database)

    def ingest(request: Message, _tell: Tell) -> Message:
        options = ReadOptions.model_validate(request["options"])
        reading = read_table(Path(request["path"]), options, settings)
        card = {
            "rows": reading.table.num_rows,
            "read_as": reading.read_as.model_dump(mode="json"),
            "columns": [column.model_dump(mode="json") for column in reading.columns],
            "warnings": [notice.model_dump() for notice in reading.warnings],
        }
        parquet, key = io.BytesIO(), new_id("ds")
        write_parquet(reading.table, parquet)
        with storing(db, parquet.getbuffer()) as (session, blob):
            session.add(DatasetRow(id=key, name=request["name"], blob=blob, card=card))
        return {"id": key}

    return ingest

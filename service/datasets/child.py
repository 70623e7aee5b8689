"""In a child process: store an uploaded file, by the function that its route names."""

import pkgutil
from pathlib import Path

from pydantic import BaseModel

from service.engine.child import Handler, Message, Tell
from service.settings import Settings
from service.store.database import Database
from service.store.receipts import Once

INGEST = "service.datasets.ingest:ingest"


class Upload(BaseModel):
    path: Path
    filename: str
    options: Message
    once: Once


def start(settings: Settings) -> Handler:
    db = Database(settings.database)
    pkgutil.resolve_name(INGEST)  # imported ahead of need

    def store(request: Message, _tell: Tell) -> Message:
        task = pkgutil.resolve_name(request["task"])
        return {"id": task(Upload.model_validate(request["upload"]), db, settings)}

    return store

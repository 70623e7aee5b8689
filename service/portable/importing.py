"""In a child process: take in an uploaded model, once all that the API will do with it works."""

from core.untrusted import trying
from service.datasets.child import Upload
from service.models.schemas import Imported
from service.portable.file import read_export
from service.reports.model import model_page
from service.reports.render import respond
from service.reports.usage import Server
from service.settings import Settings
from service.store.blobs import scratch, storing
from service.store.database import Database
from service.store.tables import ModelRow, new_id, now


def store_import(upload: Upload, db: Database, settings: Settings) -> str:
    with scratch(settings.home) as copy:
        model, predictor = read_export(upload.path.read_bytes(), settings.max_request_bytes, copy)
        model.imported, model.id = Imported(model=model.id, at=now()), new_id("mdl")
        with trying("its card cannot be shown"):
            model.model_dump_json()
            respond(model_page(model, predictor.structure(brief=True), "", Server("", False)))
        with storing(db, copy) as (session, blob):
            session.add(ModelRow(id=model.id, dataset=model.dataset, blob=blob, card=model.card()))
            upload.once.record(session, model.id)
    return model.id

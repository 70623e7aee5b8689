"""The routes that give reports."""

from typing import Annotated

from fastapi import APIRouter, Path, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import select

from service.models.routes import Models
from service.models.schemas import Model
from service.models.wording import shortened
from service.reports.model import model_page
from service.reports.render import respond
from service.reports.usage import Server
from service.store import aliases
from service.store.database import Database
from service.store.tables import DatasetRow
from service.web.requests import Db

router = APIRouter(prefix="/v1", tags=["reports"], default_response_class=HTMLResponse)


@router.get("/models/{ref}/report")
def get_model_report(
    ref: Annotated[str, Path(description="A model's id, or an alias.")],
    request: Request,
    db: Db,
    models: Models,
) -> HTMLResponse:
    """One page to read or pass on: the verdict, plots that explain themselves, how to call it."""
    with db.read() as session:
        model = Model.of(aliases.resolve(session, ref))
    server = Server(str(request.base_url).rstrip("/"), bool(request.state.settings.api_key))
    structure = models.get(model.id).structure(brief=True)
    return respond(model_page(model, structure, _name(db, model.dataset), server))


def _name(db: Database, dataset: str) -> str:
    """A model outlives its dataset, and may come from another service."""
    with db.read() as session:
        name = session.scalar(select(DatasetRow.name).filter_by(id=dataset))
    return "a dataset that is not stored here" if name is None else shortened(name)

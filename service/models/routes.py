"""The routes under /v1/models, but for predictions."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from service.models.cache import ModelCache
from service.models.schemas import Model, ModelListing
from service.store import aliases, blobs
from service.store.tables import ModelRow
from service.web.paging import Page, page_of
from service.web.requests import Db, json_response, part

router = APIRouter(prefix="/v1/models", tags=["models"])

Models = Annotated[ModelCache, part("models")]


@router.get("")
def list_models(listing: Annotated[ModelListing, Query()], db: Db) -> Page[Model]:
    return page_of(db, ModelRow, listing, Model.of)


@router.get("/{ref}")
def get_model(ref: str, db: Db) -> Model:
    """What the model takes, how it was made, and how well it did on rows that it had not seen."""
    with db.read() as session:
        return Model.of(aliases.resolve(session, ref))


@router.get("/{ref}/structure", response_model=dict[str, Any])
def get_structure(ref: str, models: Models) -> Response:
    """What was learned. A tree gives `leaves`, `size`, `text`, `rules` and `nodes`."""
    return json_response(models.get(ref).structure())


@router.delete("/{ref}", status_code=204)
def delete_model(ref: str, db: Db, models: Models) -> None:
    """Refused while an alias points at the model."""
    with db.write() as session:
        row = aliases.resolve(session, ref, lock=True)
        aliases.require_unnamed(session, row)
        blobs.remove(session, row)
    models.drop(ref)

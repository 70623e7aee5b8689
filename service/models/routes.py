"""The routes under /v1/models that list, show and delete."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response

from service.models.cache import ModelCache
from service.models.schemas import UNLISTED, Model, ModelListing
from service.store import aliases, blobs
from service.store.tables import ModelRow
from service.web.paging import Page, page_of
from service.web.requests import Db, json_response, part

router = APIRouter(prefix="/v1/models", tags=["models"])

Models = Annotated[ModelCache, part("models")]
Ref = Annotated[str, Path(description="A model's id, or an alias.")]


@router.get("", response_model_exclude={"items": {"__all__": UNLISTED}})
def list_models(listing: Annotated[ModelListing, Query()], db: Db) -> Page[Model]:
    """Newest first, and without their confusion, curves, importance and dependence."""
    page = page_of(db, ModelRow, listing, Model.listed)
    with db.read() as session:
        names = aliases.names_of(session, [model.id for model in page.items])
    for model in page.items:
        model.aliases = names[model.id]
    return page


@router.get("/{ref}")
def get_model(ref: Ref, db: Db) -> Model:
    """What the model takes, how it was made, and how well it did on rows that it had not seen."""
    with db.read() as session:
        row = aliases.resolve(session, ref)
        return Model.of(row, aliases.names_of(session, [row.id])[row.id])


@router.get("/{ref}/structure", response_model=dict[str, Any])
def get_structure(ref: Ref, models: Models) -> Response:
    """What was learned. A tree gives `leaves`, `size`, `text`, `rules` and `nodes`."""
    return json_response(models.get(ref).structure())


@router.delete("/{ref}", status_code=204)
def delete_model(ref: Ref, db: Db, models: Models) -> None:
    """Refused while an alias points at the model."""
    with db.write() as session:
        row = aliases.resolve(session, ref, lock=True)
        aliases.require_unnamed(session, row)
        blobs.remove(session, row)
    models.drop(ref)

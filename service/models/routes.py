"""The routes under /v1/models, but for predictions."""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from service.datasets.routes import FILE, FILE_BODY
from service.datasets.uploads import Uploads
from service.models import portable
from service.models.cache import ModelCache
from service.models.schemas import UNLISTED, Model, ModelListing
from service.settings import Settings
from service.store import aliases, blobs
from service.store.tables import ModelRow
from service.web.idempotency import Idempotent
from service.web.paging import Page, page_of
from service.web.requests import Db, json_response, part

router = APIRouter(prefix="/v1/models", tags=["models"])

Models = Annotated[ModelCache, part("models")]
Ref = Annotated[str, Path(description="A model's id, or an alias.")]

_BYTES = "application/octet-stream"


@router.get("", response_model_exclude={"items": {"__all__": UNLISTED}})
def list_models(listing: Annotated[ModelListing, Query()], db: Db) -> Page[Model]:
    """Newest first, and without their confusion, curves, importance and dependence."""
    page = page_of(db, ModelRow, listing, Model.listed)
    with db.read() as session:
        names = aliases.names_of(session, [model.id for model in page.items])
    for model in page.items:
        model.aliases = names[model.id]
    return page


@router.post(
    "/import",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": FILE_BODY}},
)
async def import_model(
    request: Request,
    response: Response,
    uploads: Annotated[Uploads, part("uploads")],
    once: Idempotent,
    db: Db,
) -> Model:
    """Take in a downloaded model, as the form field `file` or as the raw body. It gets a new id.

    The file is checked whole first; one that is damaged or foreign is refused.
    """
    key = await uploads.hand_over(request, "service.importing:store_import", {}, once)
    response.headers["Location"] = f"{router.prefix}/{key}"
    return await to_thread.run_sync(get_model, key, db)


@router.get("/{ref}")
def get_model(ref: Ref, db: Db) -> Model:
    """What the model takes, how it was made, and how well it did on rows that it had not seen."""
    with db.read() as session:
        row = aliases.resolve(session, ref)
        return Model.of(row, aliases.names_of(session, [row.id])[row.id])


@router.get(
    "/{ref}/download",
    response_class=StreamingResponse,
    responses={200: {"content": {_BYTES: {"schema": FILE}}}},
)
def download_model(ref: Ref, db: Db, settings: Annotated[Settings, part("settings")]) -> Response:
    """The model and its figures as one file, which `POST /v1/models/import` takes."""
    with db.read() as session:
        row = aliases.resolve(session, ref)
    size, pieces = portable.exported(db, row, settings.home)
    name = f'attachment; filename="{row.id}.fityard"'
    headers = {"Content-Disposition": name, "Content-Length": str(size)}
    return StreamingResponse(pieces, media_type=_BYTES, headers=headers)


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

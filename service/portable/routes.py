"""The routes that download and import a model."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from service.datasets.routes import FILE, FILE_BODY
from service.datasets.uploads import Uploads
from service.models.routes import Ref, get_model
from service.models.schemas import Model
from service.portable.file import exported
from service.settings import Settings
from service.store import aliases
from service.web.idempotency import Idempotent
from service.web.requests import Db, part

router = APIRouter(prefix="/v1/models", tags=["models"])

_BYTES = "application/octet-stream"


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
    key = await uploads.hand_over(request, "service.portable.importing:store_import", {}, once)
    response.headers["Location"] = f"{router.prefix}/{key}"
    return await to_thread.run_sync(get_model, key, db)


@router.get(
    "/{ref}/download",
    response_class=StreamingResponse,
    responses={200: {"content": {_BYTES: {"schema": FILE}}}},
)
def download_model(ref: Ref, db: Db, settings: Annotated[Settings, part("settings")]) -> Response:
    """The model and its figures as one file, which `POST /v1/models/import` takes."""
    with db.read() as session:
        row = aliases.resolve(session, ref)
    size, pieces = exported(db, row, settings.home)
    name = f'attachment; filename="{row.id}.fityard"'
    headers = {"Content-Disposition": name, "Content-Length": str(size)}
    return StreamingResponse(pieces, media_type=_BYTES, headers=headers)

"""The routes that give reports."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import select

from core.studies.results import Traits
from service.errors import Conflict, NotFound
from service.jobs.kinds.evaluate import EvaluateResult
from service.jobs.kinds.train.schemas import TrainResult
from service.jobs.schemas import Job
from service.models.cache import ModelCache
from service.models.routes import Models
from service.models.schemas import Model
from service.reports.blocks import Page, Source
from service.reports.evaluation import evaluation_page
from service.reports.model import model_page, search_page
from service.reports.render import respond
from service.reports.traits import traits_page
from service.reports.usage import Server
from service.store import aliases
from service.store.database import Database
from service.store.tables import OPEN, DatasetRow, JobRow
from service.web.requests import Db
from service.wording import shortened

router = APIRouter(prefix="/v1", tags=["reports"], default_response_class=HTMLResponse)


@router.get("/models/{ref}/report")
def get_model_report(ref: str, request: Request, db: Db, models: Models) -> HTMLResponse:
    """One page to read or pass on: the verdict, plots that explain themselves, how to call it."""
    return respond(_model_page(ref, request, db, models))


@router.get("/jobs/{id}/report")
def get_job_report(id: str, request: Request, db: Db, models: Models) -> HTMLResponse:
    """The page of a `compare`, `tune`, `evaluate` or `traits` job. `train` gives its model's."""
    job = Job.of(db.get(JobRow, id))
    if job.status in OPEN:
        raise Conflict("job_open", f"The job is {job.status}. Its report comes when it succeeds.")
    if job.status != "succeeded":
        ending = f"failed. {job.error.detail}" if job.status == "failed" and job.error else ""
        raise Conflict("no_report", f"There is no report: the job {ending or 'was cancelled.'}")
    result, source = job.result, Source(_name(db, job.dataset), job.created_at)
    if isinstance(result, EvaluateResult):
        return respond(evaluation_page(result, job.warnings, source))
    if isinstance(result, Traits):
        return respond(traits_page(result, job.warnings, source))
    if not isinstance(result, TrainResult):
        detail = f"A {job.kind} job has no report. GET /v1/jobs/{job.id} gives its result."
        raise NotFound("no_report", detail)

    board = result.board()
    try:
        kept = _model_page(result.model, request, db, models)
    except NotFound:
        if board is None:
            raise
        return respond(search_page(board, job.warnings, source, None))
    if board is None or job.kind == "train":  # who asks to train asks about the model
        return respond(kept)
    return respond(search_page(board, job.warnings, source, kept))


def _model_page(ref: str, request: Request, db: Database, models: ModelCache) -> Page:
    with db.read() as session:
        model = Model.of(aliases.resolve(session, ref))
    server = Server(str(request.base_url).rstrip("/"), "authorization" in request.headers)
    structure = models.get(model.id).structure(brief=True)
    dataset = "a dataset of another server" if model.imported else _name(db, model.dataset)
    return model_page(model, structure, dataset, server)


def _name(db: Database, dataset: str) -> str:
    with db.read() as session:
        name = session.scalar(select(DatasetRow.name).filter_by(id=dataset))
    return "a dataset that has been deleted" if name is None else shortened(name)

"""The `evaluate` job."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from core.assess.evaluation import Evaluated, Evaluation, Exam, Independence
from core.assess.labels import find_class
from core.assess.metrics import Metric
from core.data.schema import Label
from core.errors import InvalidInput, Notice
from service.jobs.base import JobRequest, Kind, Plan
from service.jobs.checks.columns import Columns, plan_weight, require_time
from service.jobs.checks.models import plan_exam, require_answerable
from service.jobs.context import Context
from service.jobs.scoring import examine, learners_of, load_predictor, rows_learned
from service.models.schemas import Model
from service.store.aliases import resolve
from service.store.database import Database
from service.store.tables import ModelRow


class EvaluateRequest(JobRequest, frozen=True):
    """Score stored models on rows that they have not seen, and say whether one is clearly best."""

    models: list[str] = Field(
        min_length=1, max_length=20, description="Ids, or aliases as they point at submission."
    )
    metric: Metric | None = Field(
        default=None, description="What they are ranked by. By default `log_loss`, or `rmse`."
    )
    weight: str | None = Field(
        default=None,
        description="A column of row weights; null for none. Left out, the one that training used.",
    )
    positive_class: Label | None = Field(
        default=None, description="Of two classes. By default the first model's."
    )
    intervals: Independence | None = Field(
        default=None, description="By default by group or by time, if a model was validated so."
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="One seed gives the same intervals.")


class _Entrant(BaseModel):
    ref: str = Field(description="What the request called it.")
    algorithm: str


class EvaluatePlan(Plan):
    models: dict[str, _Entrant]
    exam: Exam
    seed: int
    warnings: list[Notice]

    def needs(self) -> list[str]:
        return list(self.models)


class EvaluatedModel(Evaluated, _Entrant):
    pass


class EvaluateResult(Evaluation):
    models: Sequence[EvaluatedModel] = Field(description="Best first.")

    def names(self) -> dict[str, str]:
        """By id: an alias as it was asked for, or else the end of the id, where ids differ."""
        return {
            each.model: f"{each.algorithm} (…{each.model[-6:]})"
            if each.ref == each.model
            else f"{each.ref} ({each.algorithm})"
            for each in self.models
        }


def _prepare(request: EvaluateRequest, db: Database) -> EvaluatePlan:
    columns = Columns(db, request.dataset)
    with db.read() as session:
        models = [Model.of(resolve(session, ref)) for ref in request.models]
    entrants: dict[str, _Entrant] = {}
    for ref, model in zip(request.models, models, strict=True):
        if model.id in entrants:
            both = f"{entrants[model.id].ref!r} and {ref!r}"
            raise InvalidInput("invalid_request", f"models: {both} are the same model.")
        entrants[model.id] = _Entrant(ref=ref, algorithm=model.learner.algorithm)
    if "weight" in request.model_fields_set:
        asked = request.weight
        weight = None if asked is None else plan_weight(columns.named("weight", asked))
        models = [model.model_copy(update={"weight": weight}) for model in models]
    exam, warnings = plan_exam(
        models, columns, request.metric, _intervals(request.intervals, columns)
    )
    for model in models:
        if any(each.type != columns[each.name].type for each in model.features):
            require_answerable(load_predictor(db, model.id).schema, columns)
    if request.positive_class is not None:
        classes = () if exam.positive_class is None else tuple(models[0].classes or ())
        exam.positive_class = classes[find_class(classes, request.positive_class)]
    seen = [_trained_on(model.id) for model in models if model.learned_from(columns.dataset)]
    return EvaluatePlan(models=entrants, exam=exam, seed=request.seed, warnings=seen + warnings)


def _intervals(asked: Independence | None, columns: Columns) -> Independence | None:
    if asked is None or asked.column is None:
        return asked
    column = columns.named("intervals.column", asked.column)
    if asked.by == "time":
        require_time(column, "invalid_request", "intervals.column")
    return Independence(by=asked.by, column=column.name)


def _trained_on(model: str, rows: str = "these rows") -> Notice:
    message = f"{model} was trained on {rows}, so its scores here flatter it."
    return Notice(code="trained_on_dataset", message=message)


def _perform(plan: EvaluatePlan, context: Context) -> None:
    predictors = {key: load_predictor(context.db, key) for key in plan.models}
    run = context.begin(learners_of(*predictors.values()), plan.seed)
    found, warnings = examine(context, context.job.dataset, plan.exam, predictors, run)
    for key in plan.models:
        model = Model.of(context.db.get(ModelRow, key))
        warned = _trained_on(key) in plan.warnings
        if not warned and (seen := rows_learned(context, context.job.dataset, model)):
            warnings.insert(0, _trained_on(key, f"{seen:,} of these rows"))
    models = [
        EvaluatedModel(**dict(each), **dict(plan.models[each.model])) for each in found.models
    ]
    context.end(EvaluateResult(**dict(found) | {"models": models}), plan.warnings + warnings)


EVALUATE = Kind("evaluate", EvaluateRequest, EvaluatePlan, EvaluateResult, _prepare, _perform)

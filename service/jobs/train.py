"""The `train` job."""

from typing import Any

from core.data.schema import Feature, plain_number
from core.data.table import Roles
from core.run import Run
from core.training import train
from service.datasets.schemas import Dataset
from service.engine.attempts import Attempt
from service.jobs.plan import TrainPlan
from service.models.schemas import Model, ModelFeature, ValidationUsed
from service.store.blobs import open_blob, storing
from service.store.database import Database, patiently
from service.store.tables import DatasetRow, ModelRow, new_id, now
from service.tables import ColumnProfile, read_parquet


def run_training(db: Database, attempt: Attempt, dataset: str, plan: TrainPlan, run: Run) -> None:
    """Train, then store the model and end the job in one transaction."""
    row = patiently(lambda: db.get(DatasetRow, dataset))
    columns = {column.name: column for column in Dataset.of(row).columns}
    features = [columns[name] for name in plan.features]
    needed = dict.fromkeys([*plan.features, plan.target, plan.weight or plan.target])
    table = patiently(lambda: read_parquet(open_blob(db, row.blob), list(needed)))
    spellings = {each.name: each.spelling for each in features}
    roles = Roles(plan.target, plan.task, spellings, plan.weight, plan.bounds or (None, None))

    trained = train(table, roles, plan.learner, plan.validation, plan.positive_class, run)

    schema = trained.predictor.schema
    model = Model(
        id=new_id("mdl"),
        created_at=now(),
        dataset=dataset,
        job=attempt.job,
        task=plan.task,
        task_reason=plan.task_reason,
        target=plan.target,
        classes=list(schema.classes) or None,
        positive_class=trained.positive_class,
        features=[ModelFeature(name=each.name, type=each.type) for each in features],
        ignored=plan.ignored,
        weight=plan.weight,
        bounds=plan.bounds,
        rows=trained.rows,
        learner=trained.predictor.learner,
        seed=plan.seed,
        validation=ValidationUsed(**plan.validation.model_dump(), reason=plan.validation_reason),
        warnings=trained.warnings,
        example_request={"rows": [{f.name: _typical(columns[f.name], f) for f in schema.features}]},
        **dict(trained.assessment),
    )
    card = model.model_dump(mode="json", by_alias=True)
    outcome = {
        "result": {"model": model.id},
        "warnings": card["warnings"],
        "timings": {"fit": round(trained.fit_seconds, 6)},
    }
    packed = trained.predictor.to_bytes()

    def store() -> None:
        with storing(db, packed) as (session, blob):
            attempt.succeed(session, outcome)
            session.add(ModelRow(id=model.id, dataset=dataset, blob=blob, card=card))

    patiently(store)


def _typical(column: ColumnProfile, feature: Feature) -> Any:
    """The commonest value that training saw, or the median."""
    if column.commonest:
        return next((each.value for each in column.commonest if each.value in feature.codes), None)
    median = column.quantiles["p50"] if column.quantiles else None
    return plain_number(float(f"{median:.12g}")) if isinstance(median, float) else median

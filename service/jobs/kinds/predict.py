"""The `predict` job: a dataset in, a dataset out, never held in memory whole."""

import hashlib
from collections.abc import Collection, Iterable
from io import BufferedRandom
from typing import IO, cast

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from core.answers import Answers, Asking
from core.assess.rule import Rule
from core.data.rows import require_features
from core.data.spelling import ColumnType, Spelling
from core.errors import Notice
from core.predictor import Predictor
from core.run import Run
from service.datasets.schemas import MAX_NAME, Dataset, Name
from service.jobs.base import JobRequest, Kind, Plan
from service.jobs.checks.columns import Columns
from service.jobs.checks.models import require_answerable
from service.jobs.context import Context, outcome_of
from service.jobs.scoring import Answering, learners_of, load_predictor
from service.store.aliases import model_id
from service.store.blobs import scratch
from service.store.database import Database
from service.store.tables import DatasetRow, Json, new_id, now
from service.tables import ColumnProfile, ReadAs
from service.tables.profile import profile
from service.tables.stored import read_columns, write_parquet

_TYPES: dict[pa.DataType, ColumnType] = {pa.float64(): "number", pa.bool_(): "boolean"}


class PredictJobRequest(Asking, JobRequest, frozen=True):
    """Answer every row of a dataset. The answers are a new dataset, in the same order."""

    model: str = Field(description="An id, or an alias as it points at submission.")
    keep: list[str] = Field(
        default=[], description="Columns to carry over, such as an id. They come first."
    )
    name: Name | None = Field(
        default=None, description="The new dataset's name. By default, made from the old one's."
    )


class PredictPlan(Plan):
    model: str
    keep: list[str]
    name: str | None
    asking: Asking

    def needs(self) -> list[str]:
        return [self.model]


class PredictResult(BaseModel):
    dataset: str = Field(description="The predictions.")
    model: str
    rows: int
    rule: Rule | None = Field(description="How `value` was chosen; null for the likeliest class.")


def _prepare(request: PredictJobRequest, db: Database) -> PredictPlan:
    columns = Columns(db, request.dataset)
    with db.read() as session:
        model = model_id(session, request.model)
    predictor = load_predictor(db, model)
    asking = Asking(**request.model_dump(include=set(Asking.model_fields)))
    predictor.check(asking)
    require_features(predictor.schema, columns, asking.allow_absent, "The dataset")
    require_answerable(predictor.schema, columns)
    keep = dict.fromkeys(columns.named("keep", name).name for name in request.keep)
    return PredictPlan(model=model, keep=list(keep), name=request.name, asking=asking)


def _perform(plan: PredictPlan, context: Context) -> None:
    predictor = load_predictor(context.db, plan.model)
    predicting, profiling = context.begin(learners_of(predictor)).split(
        [4, 1], ["predicting", "profiling"]
    )
    source, layout = context.columns().dataset, _layout(predictor, plan.asking)
    cells = f"A result of {source.rows:,} rows and {len(layout):,} columns, at 8 bytes a cell,"
    context.settings.enforce("max_expanded_bytes", 8 * source.rows * len(layout), cells)
    kept = _kept_names(plan.keep, layout.names)
    answering = Answering(context, source.id, predictor, plan.asking, predicting, plan.keep)

    def joined(batch: pa.Table, answers: list[Answers]) -> pa.Table:
        answered = pa.concat_tables(map(_flat, answers))
        carried = [batch[name] for name in kept]
        return pa.table([*carried, *answered.columns], names=[*kept.values(), *layout.names])

    with scratch(context.settings.home) as file:
        write_parquet((joined(*each) for each in answering), file)
        file.seek(0)
        digest = hashlib.file_digest(cast(BufferedRandom, file), "sha256").hexdigest()
        made = Dataset(
            id=new_id("ds"),
            name=plan.name or f"predictions for {source.name}"[:MAX_NAME],
            created_at=now(),
            rows=source.rows,
            read_as=ReadAs(format="parquet"),
            columns=[
                context.columns()[old].model_copy(update={"name": new}) for old, new in kept.items()
            ]
            + _profiles(file, layout.names, profiling),
            warnings=[*_renamings(kept), *answering.warnings()],
            digest=digest,
        )
        card = made.model_dump(mode="json", exclude={"id", "name", "created_at"})
        rule = predictor.post.rule_for(plan.asking.threshold)

        def add(session: Session, blob: str) -> Json:
            session.add(DatasetRow(id=made.id, name=made.name, blob=blob, card=card))
            result = PredictResult(dataset=made.id, model=plan.model, rows=made.rows, rule=rule)
            return outcome_of(result, made.warnings)

        context.end_storing(file, add)


def _layout(predictor: Predictor, asking: Asking) -> pa.Schema:
    """The columns of an answer, found by asking about a row of which nothing is known."""
    blank = {name: [None] for name in predictor.schema.by_name}
    return _flat(predictor.answer_table(blank, asking.model_copy(update={"strict": False}))).schema


def _flat(answers: Answers) -> pa.Table:
    """A row's warnings are given by code, so that the column can be counted and filtered."""
    codes: list[str | None] = [None] * len(answers.outputs)
    for index, notices in answers.warnings.items():
        codes[index] = "; ".join(
            f"{each.code} ({each.column})" if each.column else each.code for each in notices
        )
    columns = {"value": _values(answers), **answers.columns()}
    columns["warnings"] = pa.array(codes, pa.string()).dictionary_encode()
    if "labels" in columns:
        columns["labels"] = pa.array(columns["labels"], pa.string()).dictionary_encode()
    return pa.table(columns)


def _values(answers: Answers) -> pa.Array:
    """Typed as a dataset types the target."""
    classes, chosen = answers.schema.classes, answers.chosen
    if chosen is None:
        return pa.array(answers.outputs[:, 0])
    if isinstance(classes[0], str):
        return pa.DictionaryArray.from_arrays(chosen.astype(np.int32), pa.array(classes))
    return pa.array(np.array(classes, bool if isinstance(classes[0], bool) else float)[chosen])


def _kept_names(keep: list[str], answered: Collection[str]) -> dict[str, str]:
    """Each kept column's new name. The answer's columns are called the same in every result."""
    names, taken = {name: name for name in keep}, {*keep, *answered}
    for name in keep:
        if name in answered:
            while names[name] in taken:
                names[name] += "_input"
            taken.add(names[name])
    return names


def _renamings(kept: dict[str, str]) -> Iterable[Notice]:
    for old, new in kept.items():
        if old != new:
            message = f"The kept column {old!r} is called {new!r}, since the answers use its name."
            yield Notice(code="column_renamed", column=new, message=message)


def _profiles(file: IO[bytes], names: list[str], run: Run) -> list[ColumnProfile]:
    found = []
    for name, values in zip(names, read_columns(file, names), strict=True):
        spelling = Spelling(type=_TYPES.get(values.type, "category"))
        found.append(profile(name, values, spelling).model_copy(update={"identifier": False}))
        run.report(len(found) / len(names))
    return found


PREDICT = Kind("predict", PredictJobRequest, PredictPlan, PredictResult, _prepare, _perform)

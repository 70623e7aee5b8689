"""A stored model's answers to a stored dataset, a batch at a time, for the jobs that need them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from core.answers import Answers, Asking
from core.data.cells import Unreadable, read_cells, read_column
from core.data.schema import Feature, Schema
from core.data.spelling import parse
from core.errors import InvalidInput, Notice
from core.learner import Learner
from core.predictor import Predictor
from core.run import Run
from service.jobs.roles import Columns
from service.jobs.work import Work
from service.store.blobs import open_blob
from service.store.database import Database, patiently
from service.store.tables import DatasetRow, ModelRow
from service.tables import ColumnProfile
from service.tables.stored import read_batches

_BATCH_CELLS = 2_000_000
_PIECE_ROWS = 4096
_MOST_WARNINGS = 20


def load_predictor(db: Database, model: str) -> Predictor:
    return Predictor.from_bytes(open_blob(db, db.get(ModelRow, model).blob).read())


def learners_of(*predictors: Predictor) -> list[type[Learner]]:
    """Those whose kernels the predictors run."""
    nested = (each.learner.nested(each.schema.shape.task) for each in predictors)
    return [type(learner) for learners in nested for learner in learners]


def require_answerable(schema: Schema, columns: Columns) -> None:
    for feature in schema.features:
        if feature.name in columns:
            require_readable(feature, columns[feature.name])


def require_readable(feature: Feature, column: ColumnProfile) -> None:
    """Refuse a column whose profile shows that it holds something else than the feature takes."""
    if not column.distinct:
        return
    trained, found = feature.spelling.unit, column.spelling.unit
    if trained and found not in ("", trained):
        raise InvalidInput(
            "invalid_cell",
            f"The column {column.name!r} is in {found}, and the model takes {trained} there.",
        )
    if (label := _lost_label(feature, column)) is not None:
        raise InvalidInput(
            "invalid_cell",
            f"The column {column.name!r} was uploaded as a {column.type}, which loses the spelling "
            f"of the model's labels, such as {label[:100]!r}. Upload the file again with "
            f"category={column.name}.",
        )
    known = [each.value for each in column.commonest] if column.commonest else [column.min]
    if column.type == feature.spelling.type or column.type == "number":
        return
    for cell in known:
        try:
            read_cells(feature, [cell])
        except Unreadable:
            continue
        return
    raise InvalidInput(
        "invalid_cell",
        f"The column {column.name!r} holds values such as {str(known[0])[:100]!r}, and the model "
        f"takes a {feature.spelling.type} there.",
    )


def _lost_label(feature: Feature, column: ColumnProfile) -> str | None:
    """A label that the upload may have made a value of, which does not lead back to it."""
    if feature.spelling.type != "category" or column.type == "category":
        return None
    labels = [str(label) for label in feature.categories]
    values = parse(pa.array(labels, pa.string()), column.spelling).values
    lost = read_column(feature, values).values != np.arange(len(labels))
    for label, value, is_lost in zip(labels, values.to_pylist(), lost, strict=True):
        if is_lost and value is not None:
            is_code = re.fullmatch(r"0\d+", label)  # which an upload keeps as text
            if column.type != "number" or (not is_code and column.min <= value <= column.max):
                return label
    return None


class Answering:
    """Iterating gives each batch of rows, with the answers to its consecutive pieces."""

    def __init__(
        self,
        work: Work,
        dataset: str,
        predictor: Predictor,
        asking: Asking,
        run: Run,
        also: Iterable[str] = (),
    ) -> None:
        self._db, self._predictor, self._asking, self._run = work.db, predictor, asking, run
        self._dataset = patiently(lambda: work.db.get(DatasetRow, dataset))
        present = patiently(lambda: Columns(work.db, dataset))
        require_answerable(predictor.schema, present)
        self.rows = present.rows
        wanted = dict.fromkeys([*(feature.name for feature in predictor.schema.features), *also])
        self._columns = [name for name in wanted if name in present]
        self._flagged: dict[tuple[str, str | None], tuple[int, str]] = {}

    def __iter__(self) -> Iterator[tuple[pa.Table, list[Answers]]]:
        shape, explained = self._predictor.schema.shape, self._asking.explain
        width = len(self._columns) + shape.outputs * (1 + explained * shape.inputs)
        explainer = self._predictor.explainer if explained else None
        size = min(explainer.most_rows // 8 + 1, _PIECE_ROWS) if explainer else _PIECE_ROWS
        stored, done = open_blob(self._db, self._dataset.blob), 0
        for batch in read_batches(stored, self._columns, max(_BATCH_CELLS // width, 1)):
            starts = range(0, batch.num_rows, size)
            pieces = [(done + start, batch.slice(start, size)) for start in starts]
            answers = self._run.map(self._answer, pieces)
            for (first, _), each in zip(pieces, answers, strict=True):
                self._count(first, each)
            done += batch.num_rows
            yield batch, answers

    def _answer(self, piece: tuple[int, pa.Table]) -> Answers:
        first, table = piece
        answers = self._predictor.answer_table(table, self._asking, partial(_row_name, first))
        self._run.report((first + table.num_rows) / self.rows)
        return answers

    def _count(self, first: int, answers: Answers) -> None:
        for index, notices in sorted(answers.warnings.items()):
            for notice in notices:
                kind = notice.code, notice.column
                count, example = self._flagged.get(kind) or (
                    0,
                    f"{_row_name(first, index)}: {notice.message}",
                )
                self._flagged[kind] = count + 1, example

    def warnings(self) -> Sequence[Notice]:
        """The rows' warnings so far: the commonest kinds, each counted, with its first case."""
        commonest = sorted(self._flagged.items(), key=lambda item: -item[1][0])[:_MOST_WARNINGS]
        return [
            Notice(
                code=code,
                column=column,
                message=f"{count:,} of {self.rows:,} rows have this warning"
                + (f" for {column!r}" if column else "")
                + f". {example}",
            )
            for (code, column), (count, example) in commonest
        ]


def _row_name(first: int, index: int) -> str:
    return f"Row {first + index + 1} of the dataset"

"""Stored models' answers to a stored dataset, a batch at a time, and their scores there."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa

from core.answers import Answers, Asking
from core.assess.duplicates import rows_seen
from core.assess.evaluation import Entry, Evaluation, Exam, evaluate
from core.errors import Notice
from core.learner import Learner
from core.predictor import Predictor
from core.run import Run
from service.errors import NotFound
from service.jobs.checks.models import require_answerable
from service.jobs.context import Context
from service.models.schemas import Model
from service.store.blobs import open_blob
from service.store.database import Database
from service.store.tables import ModelRow
from service.tables.stored import read_batches

_BATCH_CELLS = 2_000_000
_PIECE_ROWS = 4096
_MOST_WARNINGS = 20
_MOST_COMPARED = 50  # columns


def load_predictor(db: Database, model: str) -> Predictor:
    return Predictor.from_bytes(open_blob(db, db.get(ModelRow, model).blob).read())


def learners_of(*predictors: Predictor) -> list[Learner]:
    """Those whose kernels the predictors run."""
    return [it for each in predictors for it in each.learner.nested(each.schema.shape.task)]


class Answering:
    """Iterating gives each batch of rows, with the answers to its consecutive pieces."""

    def __init__(
        self,
        context: Context,
        dataset: str,
        predictor: Predictor,
        asking: Asking,
        run: Run,
        also: Iterable[str] = (),
    ) -> None:
        self._db, self._predictor, self._asking, self._run = context.db, predictor, asking, run
        present = context.columns(dataset)
        require_answerable(predictor.schema, present)
        self.rows, self._blob = present.rows, present.blob
        wanted = dict.fromkeys([*(feature.name for feature in predictor.schema.features), *also])
        self._columns = [name for name in wanted if name in present]
        self._counts: Counter[tuple[str, str | None]] = Counter()
        self._examples: dict[tuple[str, str | None], str] = {}

    def __iter__(self) -> Iterator[tuple[pa.Table, list[Answers]]]:
        shape, explained = self._predictor.schema.shape, self._asking.explain
        width = len(self._columns) + shape.outputs * (1 + explained * shape.inputs)
        explainer = self._predictor.explainer if explained else None
        size = min(explainer.most_rows // 8 + 1, _PIECE_ROWS) if explainer else _PIECE_ROWS
        stored, done = open_blob(self._db, self._blob), 0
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
                self._counts[kind] += 1
                if kind not in self._examples:
                    self._examples[kind] = f"{_row_name(first, index)}: {notice.message}"

    def warnings(self) -> Sequence[Notice]:
        """The rows' warnings so far: the commonest kinds, each counted, with its first case."""
        return [
            Notice(
                code=code,
                column=column,
                message=f"{count:,} of {self.rows:,} rows have this warning"
                + (f" for {column!r}" if column else "")
                + f". {self._examples[code, column]}",
            )
            for (code, column), count in self._counts.most_common(_MOST_WARNINGS)
        ]


def _row_name(first: int, index: int) -> str:
    return f"Row {first + index + 1} of the dataset"


def rows_learned(context: Context, dataset: str, model: Model) -> int:
    """How many of a dataset's rows the model learned from, as far as its own dataset can tell."""
    names = [model.target, *(feature.name for feature in model.features)][:_MOST_COMPARED]
    with suppress(NotFound):
        if context.columns(model.dataset).keys() >= set(names):
            return rows_seen(context.table(names, dataset), context.table(names, model.dataset))
    return 0


def examine(
    context: Context, dataset: str, exam: Exam, predictors: Mapping[str, Predictor], run: Run
) -> tuple[Evaluation, list[Notice]]:
    """Each model answers as `/predict` would, by its own calibration and rule."""
    count = len(predictors)
    *parts, scoring = run.split([1] * count + [count], ["predicting"] * count + ["scoring"])
    entries: dict[str, Entry] = {}
    flagged: dict[tuple[str, str | None], Notice] = {}
    for (key, predictor), part in zip(predictors.items(), parts, strict=True):
        answering, outputs, chosen = Answering(context, dataset, predictor, Asking(), part), [], []
        for _, answers in answering:
            outputs += [each.outputs for each in answers]
            chosen += [each.chosen for each in answers if each.chosen is not None]
        labels = np.concatenate(chosen) if chosen else None
        entries[key] = Entry(predictor.schema.classes, np.concatenate(outputs), labels)
        for notice in answering.warnings():
            flagged.setdefault((notice.code, notice.column), notice)
    evaluation, warnings = evaluate(context.table(exam.columns(), dataset), exam, entries, scoring)
    return evaluation, [*warnings, *flagged.values()]

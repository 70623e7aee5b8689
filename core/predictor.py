"""A model with its schema: what is saved, loaded and served. Raw rows in, original labels out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import orjson
from pydantic import BaseModel, ValidationError

from core.answers import Answers, Asking, Explanation
from core.arrays import Floats
from core.assess.postprocess import Postprocessor
from core.data.encoded import Encoded, RowName
from core.data.rows import Columns, Row, encode_columns, encode_rows, json_row
from core.data.schema import Schema
from core.errors import InvalidInput, Notice
from core.explain.explainer import Explainer
from core.learner import Learner, Model, outputs_of
from core.learners import AnyLearner
from core.run import Run
from core.saved import Saved, damaged, pack, require, unpack

_NEGATIVE = Notice(
    code="negative_prediction",
    message='The target was never negative in training. Training with "bounds": [0, null] would '
    "clip such a prediction.",
)


class _Manifest(BaseModel):
    columns: Schema
    learner: AnyLearner


@dataclass(frozen=True)
class Predictor:
    schema: Schema
    learner: Learner
    model: Model
    post: Postprocessor
    explainer: Explainer | None = None

    def check(self, asking: Asking) -> None:
        """Refuse what this model cannot give, whatever the rows."""
        if asking.threshold is not None:
            if len(self.schema.classes) == 2 and self.post.positive is None:
                raise InvalidInput(
                    "invalid_threshold",
                    "threshold needs the positive class, which this model was stored without. "
                    "Train it again.",
                )
            self.post.rule_for(asking.threshold)
        if asking.interval is not None:
            self.post.require_level(asking.interval)
        if asking.explain and self.explainer is None:
            raise InvalidInput(
                "not_explainable",
                "explain needs a summary of the training columns, which this model was stored "
                "without. Train it again.",
            )

    def predict(self, rows: Sequence[Row], **options: Any) -> list[dict[str, Any]]:
        """One answer for each JSON row. The options are those of `Asking`."""
        asking = Asking(**options)
        answers = self.answer(encode_rows(self.schema, rows, asking.allow_absent), asking)
        return list(orjson.loads(b"[%b]" % answers.json()))

    def answer_table(self, table: Columns, asking: Asking, row_name: RowName = json_row) -> Answers:
        """The columns may have other types than they had in training."""
        encoded = encode_columns(self.schema, table, asking.allow_absent, row_name)
        return self.answer(encoded, asking)

    def answer(self, encoded: Encoded, asking: Asking, threads: int = 1) -> Answers:
        """The one path under every route. With `strict`, a row with a warning is refused."""
        self.check(asking)
        inputs, warnings = encoded.inputs, encoded.warnings
        outputs = self._outputs(inputs, threads)
        if self.schema.never_negative:
            for index in (outputs[:, 0] < 0).nonzero()[0].tolist():
                warnings[index].append(_NEGATIVE)
        if asking.strict and warnings:
            index = min(warnings)
            first = warnings[index][0]
            where = encoded.row_name(index) + (f", {first.column!r}" if first.column else "")
            raise InvalidInput(
                first.code, f"{where}: {first.message} With strict, that is refused."
            )
        post, threshold, level = self.post, asking.threshold, asking.interval
        chosen = post.labels(outputs, threshold) if self.schema.classes else None
        answers = Answers(self.schema, outputs, chosen, warnings, post.rule_for(threshold))
        if level is not None and self.schema.classes:
            answers.sets = post.label_sets(outputs, level, threshold)
        elif level is not None:
            answers.limits = post.interval(inputs, outputs, level)
        if asking.explain and (explainer := self.explainer):
            shares = explainer.shares(inputs, chosen)
            answers.explanation = Explanation(shares, explainer.scale, explainer.method)
        return answers

    def _outputs(self, inputs: Floats, threads: int) -> Floats:
        if threads == 1:
            return self.post.calibrated(outputs_of(self.model, inputs))
        parts = np.array_split(inputs, min(threads, inputs.shape[1]) or 1, axis=1)
        return np.vstack(Run(threads).map(lambda part: self._outputs(part.copy(), 1), parts))

    def structure(self, brief: bool = False) -> dict[str, Any]:
        return {"algorithm": self.learner.algorithm, **self.model.structure(self.schema, brief)}

    def to_bytes(self) -> bytes:
        return pack(self.save())

    def save(self) -> Saved:
        manifest = _Manifest(columns=self.schema, learner=self.learner)
        parts = [
            each.save() for each in (self.model, self.post, self.explainer) if each is not None
        ]
        return Saved(values=manifest.model_dump(mode="json"), parts=parts)

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        """Raises `CorruptModel` unless every check passes; no kernel runs before that."""
        saved = unpack(packed)
        try:
            manifest = _Manifest.model_validate(saved.values)
        except ValidationError as error:
            raise damaged("its manifest is not valid") from error
        schema, learner = manifest.columns, manifest.learner
        task = schema.shape.task
        able = all(task in each.tasks and not each.conflict(task) for each in learner.nested(task))
        whole = len(saved.parts) in (1, 2, 3) and schema.features
        require(whole and able, "its parts do not fit together")
        first, *optional = saved.parts
        model = learner.load(first, schema.shape)
        post = Postprocessor.load(optional[0], schema) if optional else Postprocessor(schema)
        explainer = Explainer.load(optional[1], schema, model) if optional[1:] else None
        return cls(schema, learner, model, post, explainer)

"""A model with its schema: what is saved, loaded and served. Raw rows in, original labels out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from core.arrays import Floats
from core.data.rows import Row, encode_rows
from core.data.schema import Schema, label_text
from core.errors import InvalidInput, Notice
from core.learner import Learner, Model, outputs_of
from core.learners import AnyLearner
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

    def predict(
        self, rows: Sequence[Row], allow_absent: bool = False, strict: bool = False
    ) -> list[dict[str, Any]]:
        """One answer for each row. With `strict`, a row that would get a warning is refused."""
        inputs, warnings = encode_rows(self.schema, rows, allow_absent)
        outputs = self.schema.clip(outputs_of(self.model, inputs))
        if self.schema.never_negative:
            for index in np.flatnonzero(outputs < 0).tolist():
                warnings[index].append(_NEGATIVE)
        if strict and warnings:
            index = min(warnings)
            first = warnings[index][0]
            where = f"rows[{index}]" + (f", {first.column!r}" if first.column else "")
            raise InvalidInput(
                first.code, f"{where}: {first.message} With strict, that is refused."
            )
        answers = self._answers(outputs)
        for index, notices in warnings.items():
            answers[index]["warnings"] = [notice.model_dump() for notice in notices]
        return answers

    def _answers(self, outputs: Floats) -> list[dict[str, Any]]:
        classes = self.schema.classes
        if not classes:
            return [{"value": value} for value in outputs[:, 0].tolist()]
        names = [label_text(label) for label in classes]
        return [
            {"value": classes[best], "probabilities": dict(zip(names, shares, strict=True))}
            for best, shares in zip(np.argmax(outputs, 1).tolist(), outputs.tolist(), strict=True)
        ]

    def structure(self) -> dict[str, Any]:
        return {"algorithm": self.learner.algorithm, **self.model.structure(self.schema)}

    def to_bytes(self) -> bytes:
        manifest = _Manifest(columns=self.schema, learner=self.learner)
        return pack(Saved(values=manifest.model_dump(mode="json"), parts=[self.model.save()]))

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
        require(len(saved.parts) == 1 and schema.features and able, "its parts do not fit together")
        return cls(schema, learner, learner.load(saved.parts[0], schema.shape))

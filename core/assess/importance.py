"""Permutation importance: how much worse held-out rows are predicted with one feature shuffled."""

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats
from core.assess.metrics import squared_errors
from core.assess.validation import Fold
from core.data.data import Data
from core.data.schema import Schema
from core.run import Run

_PREDICTIONS = 200_000
"""Over all folds and features. A wide table is measured on fewer rows."""
_FEWEST_ROWS, _MOST_ROWS = 200, 10_000
_MOST_REPEATS = 5


class Importance(BaseModel, frozen=True):
    feature: str
    value: float = Field(
        description="The rise in held-out Brier score, or RMSE, when the feature is shuffled."
    )


def permutation_importance(
    schema: Schema, data: Data, folds: list[Fold], run: Run
) -> list[Importance]:
    """Most important first. A date's calendar parts are shuffled with it."""
    wanted = min(max(_PREDICTIONS // len(schema.features), _FEWEST_ROWS), _MOST_ROWS) // len(folds)
    tasks = zip(folds, run.split([1] * len(folds)), strict=True)
    sums = np.sum(run.map(lambda task: _shuffled(schema, data, wanted, *task), tasks), axis=0)
    losses = sums[1:] / sums[0]
    if not schema.classes:
        losses = np.sqrt(losses)
    found = [
        Importance(feature=feature.name, value=loss - losses[0])
        for feature, loss in zip(schema.features, losses[1:], strict=True)
    ]
    return sorted(found, key=lambda each: -each.value)


def _shuffled(schema: Schema, data: Data, wanted: int, fold: Fold, run: Run) -> Floats:
    """The weight of some of a fold's rows, their summed loss, and that with each shuffle."""
    rng, size = run.rng(), len(fold.rows)
    count = min(max(wanted, 2), size * _MOST_REPEATS)
    taken = np.resize(rng.permutation(size), count)
    donors = rng.permutation(count)
    inputs = fold.inputs.take(taken, axis=1)
    y, weights = data.y[fold.rows[taken]], data.weights[fold.rows[taken]]

    sums = [weights.sum(), weights @ squared_errors(y, fold.model.predict(inputs))]
    for done, span in enumerate(schema.spans, 1):
        kept = inputs[span].copy()
        inputs[span] = kept[:, donors]
        sums.append(weights @ squared_errors(y, fold.model.predict(inputs)))
        inputs[span] = kept
        run.report(done / len(schema.spans))
    return np.array(sums)

"""Partial dependence: how the mean prediction moves with each of the most important features."""

from typing import Literal

import numpy as np

from core.arrays import Floats
from core.data.data import Data
from core.data.schema import Feature, Schema
from core.explain.background import typical_rows
from core.explain.cost import answer_seconds
from core.explain.results import Curve, Dependence, Importance
from core.explain.what_if import answers_to
from core.learner import Model
from core.run import Run

_FEATURES = 6
_POINTS = 16
_MOST_CURVES = 10
_FEWEST_ROWS, _MOST_ROWS = 16, 128
_GRID_ROWS = 4096
_NOTABLE = 0.2
"""A part of a date is shown if it moves the prediction by this share of what the most does."""


def partial_dependence(
    schema: Schema,
    data: Data,
    model: Model,
    importance: list[Importance],
    positive: int | None,
    run: Run,
    seconds: float = 0.5,
) -> list[Dependence]:
    """In the order of `importance`, for the features that did better than nothing."""
    places = {each.name: place for place, each in enumerate(schema.features)}
    best = [places[each.feature] for each in importance[:_FEATURES] if each.value > 0]
    chosen = [(schema.features[place], schema.spans[place]) for place in best]
    if not chosen:
        return []
    rng, varied = run.rng(), sum(span.stop - span.start for _, span in chosen)
    affordable = seconds / (answer_seconds(model, data.shape.inputs) * varied * _POINTS)
    rows = rng.permutation(typical_rows(data, _GRID_ROWS, rng))
    inputs = data.dense(rows[: int(min(max(affordable, _FEWEST_ROWS), _MOST_ROWS))])

    def of_feature(task: tuple[tuple[Feature, slice], Run]) -> list[Dependence]:
        (feature, span), own = task
        found = []
        for column, part in enumerate([None, *feature.date_parts], span.start):
            grid = _grid(data.columns[column][rows], feature, part)
            changes = [(slice(column, column + 1), value) for value in grid.tolist()]
            blocks = []
            for outputs in answers_to(model, inputs, changes):
                blocks.append((schema.clip(outputs) / inputs.shape[1]).sum(axis=1))
                own.report((column - span.start) / (span.stop - span.start))
            if len(grid) > 1 and np.isfinite(means := np.concatenate(blocks)).all():
                values = list(map(feature.inputs[column - span.start].show, grid.tolist()))
                curves, moved = _curves(schema, means, positive)
                kind = _kind(feature, part)
                shown = Dependence(
                    feature=feature.name, part=part, type=kind, values=values, curves=curves
                )
                found.append((moved, shown))
        own.report(1.0)
        return [shown for moved, shown in found if moved >= _NOTABLE * max(m for m, _ in found)]

    tasks = zip(chosen, run.split([1] * len(chosen)), strict=True)
    return [each for found in run.map(of_feature, tasks) for each in found]


def _kind(feature: Feature, part: str | None) -> Literal["number", "category", "date"]:
    if feature.categories:
        return "category"
    return "date" if feature.date_parts and not part else "number"


def _grid(values: Floats, feature: Feature, part: str | None) -> Floats:
    """Values that occur: the commonest categories, all of a few numbers, or evenly many apart."""
    known = np.sort(values[values == values])
    starts = np.flatnonzero(np.append(len(known) > 0, known[1:] != known[:-1]))
    distinct, counts = known[starts], np.diff(starts, append=len(known))
    if feature.categories:
        return distinct[np.argsort(-counts, kind="stable")[:_POINTS]]
    if part or len(distinct) <= _POINTS:
        return distinct
    usual = distinct[counts > len(known) / 2].tolist()  # it would take most of the points
    rest = known[known != usual[0]] if usual else known
    shares = 0.02 + 0.96 * np.arange(_POINTS - len(usual)) / (_POINTS - len(usual) - 1)
    return np.array(sorted({*usual, *rest[np.rint(shares * (len(rest) - 1)).astype(int)].tolist()}))


def _curves(schema: Schema, means: Floats, positive: int | None) -> tuple[list[Curve], float]:
    """The curves worth showing, and half of how far the liveliest moves."""
    moves = np.ptp(means / 2, axis=0)
    shown = np.sort(np.argsort(-moves, kind="stable")[:_MOST_CURVES]).tolist()
    curves = [
        Curve(label=schema.classes[each] if schema.classes else None, means=means[:, each].tolist())
        for each in (shown if positive is None else [positive])
    ]
    return curves, float(moves.max())

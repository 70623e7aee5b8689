"""Permutation importance: how much worse held-out rows are predicted with one feature shuffled."""

import math

import numpy as np
from scipy.special import stdtrit

from core.arrays import Floats, Ints
from core.assess.folds import Fold, Pool
from core.assess.metrics import squared_errors
from core.data.data import Data
from core.data.schema import Schema
from core.explain.cost import answer_seconds
from core.explain.results import Importance
from core.explain.what_if import answers_to
from core.run import Run

_MOST_PREDICTIONS = 200_000
"""Over all folds and features. A wide table, or a slow model, is measured on fewer rows."""
_MOST_CELLS = 50_000_000
"""Predictions times inputs, which would otherwise grow with the square of a table's width."""
_FEWEST_ROWS, _MOST_ROWS = 100, 5000
_FEWEST_FEATURES = 64
_ENOUGH_ROWS, _MOST_REPEATS = 2000, 5
"""Fewer rows than enough are shuffled more than once."""


def permutation_importance(
    schema: Schema, pool: Pool, run: Run, seconds: float = 2.0
) -> list[Importance]:
    """Most important first. A date's calendar parts are shuffled with it.

    `seconds` is planned for by the model's size. If that is too little for every feature, only
    those that move the predictions most are measured and listed.
    """
    data, sample = pool.data, pool.sample
    folds = [each for each in pool.held if isinstance(each, Fold)]
    inputs = data.shape.inputs
    affordable = min(seconds / answer_seconds(folds[0].model, inputs), _MOST_CELLS / inputs)
    screening, *runs = run.split([0.2 * len(folds)] + [1] * len(folds))
    features = _screened(schema, folds[0], affordable, screening)
    screening.report(1)
    wanted = int(rows_to_shuffle(affordable, len(features), len(sample.y)) / len(folds))
    parts = np.split(sample.part, np.cumsum([len(fold.rows) for fold in folds[:-1]]))
    spans = [schema.spans[each] for each in features]

    def of_fold(task: tuple[Fold, Ints, Run]) -> Floats:
        fold, part, own = task
        return _shuffled(data, spans, wanted, fold, part, sample.parts, own)

    with np.errstate(all="ignore"):
        sums = np.sum(run.map(of_fold, zip(folds, parts, runs, strict=True)), axis=0)
        losses = sums[1:] / sums[0] if schema.classes else np.sqrt(sums[1:] / sums[0])
        rises = losses[1:] - losses[0]
        errors = rises[:, 1:].std(axis=1) * math.sqrt(sample.parts - 1)
    reaches = errors * stdtrit(sample.parts - 1, 0.975)
    found = [
        Importance(
            feature=schema.features[feature].name,
            value=value,
            low=value - reach if math.isfinite(reach) else None,
            high=value + reach if math.isfinite(reach) else None,
        )
        for feature, value, reach in zip(features, np.nan_to_num(rises[:, 0]), reaches, strict=True)
    ]
    return sorted(found, key=lambda each: -each.value)


def rows_to_shuffle(affordable: float, features: int, held_out: int) -> float:
    """For each feature, over all folds, if `affordable` predictions can be made in all."""
    useful = min(max(held_out, _ENOUGH_ROWS), _MOST_ROWS)
    return min(max(min(affordable, _MOST_PREDICTIONS) / features, _FEWEST_ROWS), useful)


def _shuffled(
    data: Data, spans: list[slice], wanted: int, fold: Fold, part: Ints, parts: int, run: Run
) -> Floats:
    """`[sum, replicate]`: some of a fold's weight, its loss, and its loss after each shuffle.

    Replicate 0 has all rows. Each of the others leaves out one part, both its rows and the rows
    that took their values from it, so that the jackknife sees both sources of chance.
    """
    rng, size = run.rng(), len(fold.rows)
    count = min(max(wanted, 2), size * _MOST_REPEATS)
    rounds = [rng.choice(size, min(count, size), replace=False) for _ in range(-(-count // size))]
    taken = np.concatenate(rounds)[:count]
    donors = np.concatenate([np.roll(each, 1) for each in rounds])[:count]
    inputs, given = fold.inputs.take(taken, axis=1), fold.inputs.take(donors, axis=1)
    y, weights = data.y[fold.rows[taken]], data.weights[fold.rows[taken]]
    weights = weights * (data.weights[fold.rows[donors]] / data.weights[fold.rows].mean())
    counted = np.repeat(weights[:, None] * (size / count), 1 + parts, axis=1)
    for each in (taken, donors):
        counted[np.arange(count), 1 + part[each]] = 0.0

    sums = [counted.sum(axis=0, keepdims=True)]
    changes = [(span, given[span]) for span in [slice(0), *spans]]
    for outputs in answers_to(fold.model, inputs, changes):
        errors = squared_errors(y, outputs)
        sums.append(errors @ counted)
        run.report(len(sums) * len(outputs) / len(changes))
    run.report(1.0)
    return np.concatenate(sums)


def _screened(schema: Schema, fold: Fold, affordable: float, run: Run) -> list[int]:
    """All features, or else those left as blocks are shuffled and the quieter half is dropped.

    The target plays no part, so the choice does not flatter those that are then measured.
    """
    kept = np.arange(len(schema.features))
    if len(kept) <= affordable / (2 * _FEWEST_ROWS):
        return list(range(len(kept)))
    most = max(int(affordable / (4 * _FEWEST_ROWS)), _FEWEST_FEATURES)
    rng, rows = run.rng(), int(min(max(affordable / 750, 16), 32))
    owned = [np.arange(span.start, span.stop) for span in schema.spans]
    while len(kept) > most:
        taken = rng.permutation(len(fold.rows))[:rows]
        inputs = fold.inputs.take(taken, axis=1)
        given = np.roll(inputs, 1, axis=1)
        # A rare flag is mostly the same in so few rows, so two of them get another of its values.
        differs = fold.inputs.view(np.int64) != inputs[:, :1].view(np.int64)
        still = np.flatnonzero(~differs[:, taken].any(axis=1))
        given[still, :2] = fold.inputs[still, differs.argmax(axis=1)[still], None]
        blocks = np.array_split(rng.permutation(kept), min(2 * most, len(kept)))
        lines = [np.concatenate([owned[each] for each in block]) for block in blocks]
        moves: list[float] = []
        for outputs in answers_to(fold.model, inputs, [(each, given[each]) for each in lines]):
            moves += (-np.abs(outputs - fold.outputs[taken]).sum(axis=(1, 2))).tolist()
            run.report(most / len(kept))
        kept = np.concatenate([blocks[at] for at in np.argsort(moves, kind="stable")[:most]])
    return sorted(kept.tolist())

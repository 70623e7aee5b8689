"""What held-out answers tell about a model: its figures, its calibration and its intervals."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats, Ints
from core.assess.calibration import Calibration, calibrate
from core.assess.charts import Charts, charts
from core.assess.conformal import Nonconformity
from core.assess.error_scale import fit_error_scale, rows_needed
from core.assess.folds import Pool
from core.assess.intervals import Score, intervals, scores
from core.assess.kernels import likeliest
from core.assess.metrics import Predictions, Replicates, of_truth, replicates
from core.assess.postprocess import Postprocessor
from core.assess.rule import Rule
from core.assess.sample import Sample
from core.assess.widening import measure_widening
from core.data.data import Data
from core.data.splits import some_rows
from core.learner import Model, outputs_of
from core.run import Run

_PROBE, _APPARENT, _BY_CHANCE = 500, 20_000, 5000
"""The most rows that show overfitting, and that give a bootstrap's two other scores."""


class _Scores(BaseModel):
    held_out_rows: int = 0
    metrics: dict[str, Score] = {}
    baseline: dict[str, Score] = Field(
        default={},
        description="The metrics of always answering the class frequencies, or the mean.",
    )
    calibration: Calibration | None = Field(
        default=None, description="Whether the probabilities are calibrated, and why."
    )
    rule: Rule | None = Field(
        default=None, description="How the label is chosen; null means the likeliest class."
    )


class Figures(Charts, _Scores):
    """From rows that the scored models did not see. Empty without validation."""


def assess(
    post: Postprocessor, model: Model, pool: Pool, resampled: bool, calibrated: bool, run: Run
) -> tuple[Postprocessor, Figures]:
    """`post` with its calibration and intervals, and the figures. `resampled` asks for .632+."""
    data, sample, rng = pool.data, pool.sample, run.rng()
    raw = post.calibrated(pool.outputs)
    probe = some_rows(len(pool.rows), _PROBE, rng)
    seen = post.calibrated(outputs_of(model, data.dense(pool.rows[probe])))
    outputs, calibration = raw, None
    if data.shape.classes and calibrated:
        calibrator, outputs, calibration = calibrate(sample, raw, run, certain=not seen.all())
        post = replace(post, calibrator=calibrator)
    run.report(0.3)

    # Calibration keeps two classes' ranking, which its several fits would only blur.
    predictions = post.predictions(outputs, None if post.positive is None else raw)
    unranked = np.broadcast_to(0.0, raw.shape)  # though each fold has its own frequencies
    steps: list[Callable[[], Any]] = [
        lambda: _with_nonconformity(post, pool, probe, seen, run),
        lambda: measure_widening(post, model, pool, probe, seen, run),
        lambda: replicates(sample, predictions),
        lambda: scores(sample, Predictions(pool.baselines, post.positive, ranked=unranked)),
        lambda: charts(sample, predictions),
    ]
    post, widening, found, baseline, drawn = run.map(operator.call, steps)
    metrics = intervals(sample, predictions, found, widening)
    if resampled:  # .632+ flatters a model that memorises, so the plain estimate stays in reach
        found = _plus_632(found, *_apparent(post, data, model, run.rng()))
        blended = intervals(sample, predictions, found, widening)
        metrics = {name: score.spanning(metrics[name]) for name, score in blended.items()}
    run.report(1)
    return post, Figures(
        held_out_rows=np.count_nonzero(np.bincount(pool.rows)),
        metrics=metrics,
        baseline=baseline,
        calibration=calibration,
        rule=post.rule,
        **dict(drawn),
    )


def _plus_632(left_out: Replicates, seen: Replicates, by_chance: Replicates) -> Replicates:
    """The .632+ estimate (Efron and Tibshirani 1997), for every metric.

    It lies between the score on rows left out and that on rows seen, and the nearer to the first
    the more the model overfits: that is, the nearer the first is to the score by chance.
    """
    found = {}
    for name, values in left_out.items():
        outside, inside, chance = values[0], seen[name][0], by_chance[name][0]
        found[name] = values
        if np.isfinite([outside, inside, chance]).all() and chance != inside:
            rate = min(max((outside - inside) / (chance - inside), 0), 1)
            blend = inside + 0.632 * (outside - inside)
            more = rate * (chance - inside) * 0.368 * 0.632 * rate / (1 - 0.368 * rate)
            found[name] = values + (blend + more - outside)
    return found


def _apparent(
    post: Postprocessor, data: Data, model: Model, rng: np.random.Generator
) -> tuple[Replicates, Replicates]:
    """The stored model's scores on its own rows, and with its answers dealt to other rows."""
    rows = some_rows(data.rows, _APPARENT, rng)
    outputs = post.calibrated(outputs_of(model, data.dense(rows)))

    def scored(truths: Ints, answered: Ints) -> Replicates:
        sample = Sample.of(data.y[rows[truths]], data.weights[rows[truths]], rng)
        return replicates(sample, post.predictions(outputs[answered]))

    own = np.arange(len(rows))
    again = np.tile(own, -(-_BY_CHANCE // len(rows)))
    return scored(own, own), scored(again, rng.permutation(again))


def _with_nonconformity(
    post: Postprocessor, pool: Pool, probe: Ints, seen: Floats, run: Run
) -> Postprocessor:
    data, sample = pool.data, pool.sample
    if not data.shape.classes:
        predicted = post.calibrated(pool.outputs)[:, 0]
        errors = np.abs(sample.y - predicted)
        some = some_rows(len(errors), rows_needed(data.shape.inputs), run.rng())
        inputs, worth = data.dense(pool.rows[some]), min(sample.worth(errors), len(some))
        error_scale = fit_error_scale(
            inputs, data.shape.categories, predicted[some], errors[some], worth
        )
        post = replace(post, error_scale=error_scale)

    def measure(places: Ints | slice, raw: Floats) -> Floats:
        y = sample.y[places]
        if data.shape.classes:  # as `label_scores`; calibration keeps the likeliest class
            found, wrong = np.full(len(y), -1.0), np.flatnonzero(likeliest(raw) != y)
            found[wrong] = -of_truth(y[wrong], post.calibrated(raw[wrong]))
            return found
        rows, predicted = pool.rows[places], post.calibrated(raw)[:, 0]
        used = {source: data.columns[source][rows] for source, *_ in post.error_scale.curves}
        return np.abs(y - predicted) / post.error_scale(used, predicted)

    found = Nonconformity.of(sample, measure(slice(None), pool.outputs))
    own, share = measure(probe, seen), len(probe) / len(pool.rows)
    return replace(post, nonconformity=found.at_least(own, sample.weights[probe], share))

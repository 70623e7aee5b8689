"""What held-out answers tell about a model: its figures, its calibration and its intervals."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats, Ints
from core.assess.calibration import Calibration, calibrate
from core.assess.charts import Charts, charts
from core.assess.conformal import Nonconformity, label_scores
from core.assess.error_scale import fit_error_scale, rows_needed
from core.assess.folds import Held, Pool, some_rows
from core.assess.intervals import Score, claimed_share, intervals, sample_of, scores
from core.assess.metrics import Predictions, Replicates, replicates
from core.assess.postprocess import Postprocessor
from core.assess.rule import Rule
from core.assess.widening import measure_widening
from core.data.data import Data
from core.learner import Model, outputs_of
from core.run import Run

_PROBE, _APPARENT, _BY_CHANCE = 500, 20_000, 5000
"""The most rows that show overfitting, and that give a bootstrap's two other scores."""
_CELLS_AT_ONCE = 1 << 20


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
    post: Postprocessor,
    data: Data,
    model: Model,
    held: Sequence[Held],
    unseen: float,
    resampled: bool,
    calibrated: bool,
    run: Run,
) -> tuple[Postprocessor, Figures]:
    """`unseen` is the share of rows that a fold's model lacked; `resampled` asks for .632+."""
    rng, positive = run.rng(), post.positive
    pool = Pool.of(data, held, rng)
    sample, raw = pool.sample, post.calibrated(pool.outputs)
    probe = some_rows(len(pool.rows), _PROBE, rng)
    seen = post.calibrated(outputs_of(model, data.dense(pool.rows[probe])))
    outputs, calibration = raw, None
    if data.shape.classes and calibrated:
        calibrator, outputs, calibration = calibrate(sample, raw, run, certain=not seen.all())
        post = replace(post, calibrator=calibrator)
    run.report(0.3)

    # Calibration keeps two classes' ranking, which its several fits would only blur.
    predictions = post.predictions(outputs, None if positive is None else raw)
    # The baseline ranks no row above another, though each fold has its own frequencies.
    nothing = Predictions(pool.baseline, ranked=np.zeros_like(pool.baseline))

    steps: list[Callable[[], Any]] = [
        lambda: measure_widening(post, data, model, held, pool, probe, seen, unseen, run.rng()),
        lambda: replicates(sample, predictions, positive),
        lambda: scores(sample, nothing, positive),
        lambda: charts(sample, predictions, positive),
        lambda: _with_nonconformity(post, data, pool, probe, seen, run),
    ]
    widening, found, baseline, drawn, post = run.map(operator.call, steps)
    claimed = claimed_share(sample, predictions, positive)
    metrics = intervals(sample, found, widening, claimed)
    if resampled:  # .632+ flatters a model that memorises, so the plain estimate stays in reach
        found = _plus_632(found, *_apparent(post, data, model, run.rng()))
        blended = intervals(sample, found, widening, claimed)
        metrics = {name: score.spanning(metrics[name]) for name, score in blended.items()}
    run.report(1)
    return post, Figures(
        held_out_rows=pool.distinct,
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
        sample = sample_of(data.y[rows[truths]], data.weights[rows[truths]], rng)
        return replicates(sample, post.predictions(outputs[answered]), post.positive)

    own = np.arange(len(rows))
    again = np.tile(own, -(-_BY_CHANCE // len(rows)))
    return scored(own, own), scored(again, rng.permutation(again))


def _with_nonconformity(
    post: Postprocessor, data: Data, pool: Pool, probe: Ints, seen: Floats, run: Run
) -> Postprocessor:
    sample = pool.sample
    if not data.shape.classes:
        predicted = post.calibrated(pool.outputs)[:, 0]
        errors = np.abs(sample.y - predicted)
        some = some_rows(len(errors), rows_needed(data.shape.inputs), run.rng())
        inputs, worth = data.dense(pool.rows[some]), min(sample.worth(errors), len(some))
        error_scale = fit_error_scale(
            inputs, data.shape.categories, predicted[some], errors[some], worth
        )
        post = replace(post, error_scale=error_scale)

    def surprise(rows: Ints, raw: Floats) -> Floats:
        run.report(0)
        outputs = post.calibrated(raw)
        if data.shape.classes:
            return label_scores(outputs)[np.arange(len(rows)), data.labels[rows]]
        used = {source: data.columns[source][rows] for source, *_ in post.error_scale.curves}
        return np.abs(data.y[rows] - outputs[:, 0]) / post.error_scale(used, outputs[:, 0])

    count = 1 + pool.outputs.size // _CELLS_AT_ONCE
    chunks = map(surprise, np.array_split(pool.rows, count), np.array_split(pool.outputs, count))
    found = Nonconformity.of(sample, np.concatenate(list(chunks))).at_least(
        surprise(pool.rows[probe], seen), sample.weights[probe], len(probe) / len(pool.rows)
    )
    return replace(post, nonconformity=found)

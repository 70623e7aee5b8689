"""All that is learned about a model from held-out answers: its doubt, and its figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from core.arrays import Floats, Ints
from core.assess.calibration import calibrate
from core.assess.conformal import Surprises, label_scores
from core.assess.doubt import Doubt
from core.assess.figures import Figures, charts
from core.assess.metrics import Guesses, Replicates, replicates
from core.assess.pooling import Pool, overfit, plus_632, slack
from core.assess.scores import intervals, sample_of, scores
from core.assess.spread import fit_spread, rows_to_fit
from core.assess.validation import Held
from core.data.data import Data
from core.learner import Model, outputs_of
from core.run import Run

_PROBE, _APPARENT, _BY_CHANCE = 500, 20_000, 5000
"""The most rows that measure overfitting, and that give a bootstrap's two other scores."""


def judge(
    doubt: Doubt,
    data: Data,
    model: Model,
    held: Sequence[Held],
    unseen: float,
    resampled: bool,
    calibrated: bool,
    run: Run,
) -> tuple[Doubt, Figures]:
    """`unseen` is the share of rows that a fold's model lacked; `resampled` asks for .632+."""
    rng, positive = run.rng(), doubt.positive
    pool = Pool.of(data, held, rng)
    sample, raw = pool.sample, doubt.calibrated(pool.outputs)
    outputs, calibration = raw, None
    if data.shape.classes and calibrated:
        calibrator, outputs, calibration = calibrate(sample, raw, run)
        doubt = replace(doubt, calibrator=calibrator)
    run.report(0.3)

    probe = _some(len(pool.rows), _PROBE, rng)
    seen = doubt.schema.clip(outputs_of(model, data.dense(pool.rows[probe])))
    excess = overfit(sample.y[probe], sample.weights[probe], seen, raw[probe])
    # Calibration keeps two classes' ranking, which its several fits would only blur.
    guesses = _guesses(doubt, outputs, None if positive is None else raw)

    def metrics() -> dict[str, Any]:
        found = replicates(sample, guesses, positive)
        if resampled:
            found = plus_632(found, *_apparent(doubt, data, model, run.rng()))
        return {"metrics": intervals(sample, found, slack(excess, unseen))}

    def others() -> dict[str, Any]:
        nothing = Guesses(pool.baseline)
        return {
            "baseline": scores(sample, nothing, positive),
            **dict(charts(sample, guesses, positive)),
        }

    def conformal() -> dict[str, Any]:
        return {"doubt": _with_surprises(doubt, data, pool, run.rng())}

    found: dict[str, Any] = {"held_out_rows": pool.distinct, "calibration": calibration}
    for part in run.map(lambda work: work(), [metrics, others, conformal]):
        found |= part
    run.report(1)
    return found.pop("doubt"), Figures(**found, rule=doubt.rule)


def _guesses(doubt: Doubt, outputs: Floats, ranked: Floats | None = None) -> Guesses:
    return Guesses(outputs, doubt.labels(outputs) if doubt.rule else None, ranked)


def _some(rows: int, most: int, rng: np.random.Generator) -> Ints:
    return rng.choice(rows, min(most, rows), replace=False)


def _apparent(
    doubt: Doubt, data: Data, model: Model, rng: np.random.Generator
) -> tuple[Replicates, Replicates]:
    """The stored model's scores on its own rows, and with its answers dealt to other rows."""
    rows = _some(data.rows, _APPARENT, rng)
    outputs = doubt.calibrated(outputs_of(model, data.dense(rows)))

    def scored(truths: Ints, answered: Ints) -> Replicates:
        sample = sample_of(data.y[rows[truths]], data.weights[rows[truths]], rng)
        return replicates(sample, _guesses(doubt, outputs[answered]), doubt.positive)

    own = np.arange(len(rows))
    again = np.tile(own, -(-_BY_CHANCE // len(rows)))
    return scored(own, own), scored(again, rng.permutation(again))


def _with_surprises(doubt: Doubt, data: Data, pool: Pool, rng: np.random.Generator) -> Doubt:
    sample, outputs = pool.sample, doubt.calibrated(pool.outputs)
    if data.shape.classes:
        surprises = label_scores(outputs)[np.arange(len(outputs)), sample.y.astype(np.int64)]
        return replace(doubt, surprises=Surprises.of(sample, surprises))
    predicted = outputs[:, 0]
    errors = np.abs(sample.y - predicted)
    some = rows_to_fit(len(errors), data.shape.inputs, rng)
    inputs, worth = data.dense(pool.rows[some]), min(sample.worth(errors), len(some))
    spread = fit_spread(inputs, data.shape.categories, predicted[some], errors[some], worth)
    used = {c.source: data.columns[c.source][pool.rows] for c in spread.curves if c.source >= 0}
    surprises = errors / spread(used, predicted)
    return replace(doubt, spread=spread, surprises=Surprises.of(sample, surprises))

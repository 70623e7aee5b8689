"""All that is learned about a model from held-out answers: its doubt, and its figures."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from core.arrays import Floats, Ints
from core.assess.calibration import calibrate
from core.assess.conformal import Surprises, label_scores
from core.assess.doubt import Doubt
from core.assess.figures import Figures, charts
from core.assess.metrics import Guesses, Replicates, replicates
from core.assess.pooling import Pool, plus_632, some_rows
from core.assess.scores import claimed_share, intervals, sample_of, scores
from core.assess.slack import measure_slack
from core.assess.spread import fit_spread, rows_needed
from core.assess.validation import Held
from core.data.data import Data
from core.learner import Model, outputs_of
from core.run import Run

_PROBE, _APPARENT, _BY_CHANCE = 500, 20_000, 5000
"""The most rows that show overfitting, and that give a bootstrap's two other scores."""
_CELLS_AT_ONCE = 1 << 20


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
    probe = some_rows(len(pool.rows), _PROBE, rng)
    seen = doubt.calibrated(outputs_of(model, data.dense(pool.rows[probe])))
    outputs, calibration = raw, None
    if data.shape.classes and calibrated:
        calibrator, outputs, calibration = calibrate(sample, raw, run, certain=not seen.all())
        doubt = replace(doubt, calibrator=calibrator)
    run.report(0.3)

    # Calibration keeps two classes' ranking, which its several fits would only blur.
    guesses = doubt.guesses(outputs, None if positive is None else raw)
    # The baseline ranks no row above another, though each fold has its own frequencies.
    nothing = Guesses(pool.baseline, ranked=np.zeros_like(pool.baseline))

    steps: list[Callable[[], Any]] = [
        lambda: measure_slack(doubt, data, model, held, pool, probe, seen, unseen, run.rng()),
        lambda: replicates(sample, guesses, positive),
        lambda: scores(sample, nothing, positive),
        lambda: charts(sample, guesses, positive),
        lambda: _with_surprises(doubt, data, pool, probe, seen, run),
    ]
    slack, found, baseline, drawn, doubt = run.map(operator.call, steps)
    claimed = claimed_share(sample, guesses, positive)
    metrics = intervals(sample, found, slack, claimed)
    if resampled:  # .632+ flatters a model that memorises, so the plain estimate stays in reach
        found = plus_632(found, *_apparent(doubt, data, model, run.rng()))
        blended = intervals(sample, found, slack, claimed)
        metrics = {name: score.spanning(metrics[name]) for name, score in blended.items()}
    run.report(1)
    return doubt, Figures(
        held_out_rows=pool.distinct,
        metrics=metrics,
        baseline=baseline,
        calibration=calibration,
        rule=doubt.rule,
        **dict(drawn),
    )


def _apparent(
    doubt: Doubt, data: Data, model: Model, rng: np.random.Generator
) -> tuple[Replicates, Replicates]:
    """The stored model's scores on its own rows, and with its answers dealt to other rows."""
    rows = some_rows(data.rows, _APPARENT, rng)
    outputs = doubt.calibrated(outputs_of(model, data.dense(rows)))

    def scored(truths: Ints, answered: Ints) -> Replicates:
        sample = sample_of(data.y[rows[truths]], data.weights[rows[truths]], rng)
        return replicates(sample, doubt.guesses(outputs[answered]), doubt.positive)

    own = np.arange(len(rows))
    again = np.tile(own, -(-_BY_CHANCE // len(rows)))
    return scored(own, own), scored(again, rng.permutation(again))


def _with_surprises(
    doubt: Doubt, data: Data, pool: Pool, probe: Ints, seen: Floats, run: Run
) -> Doubt:
    sample = pool.sample
    if not data.shape.classes:
        predicted = doubt.calibrated(pool.outputs)[:, 0]
        errors = np.abs(sample.y - predicted)
        some = some_rows(len(errors), rows_needed(data.shape.inputs), run.rng())
        inputs, worth = data.dense(pool.rows[some]), min(sample.worth(errors), len(some))
        spread = fit_spread(inputs, data.shape.categories, predicted[some], errors[some], worth)
        doubt = replace(doubt, spread=spread)

    def surprise(rows: Ints, raw: Floats) -> Floats:
        run.report(0)
        outputs = doubt.calibrated(raw)
        if data.shape.classes:
            return label_scores(outputs)[np.arange(len(rows)), data.labels[rows]]
        used = {source: data.columns[source][rows] for source, *_ in doubt.spread.curves}
        return np.abs(data.y[rows] - outputs[:, 0]) / doubt.spread(used, outputs[:, 0])

    count = 1 + pool.outputs.size // _CELLS_AT_ONCE
    chunks = map(surprise, np.array_split(pool.rows, count), np.array_split(pool.outputs, count))
    found = Surprises.of(sample, np.concatenate(list(chunks))).at_least(
        surprise(pool.rows[probe], seen), sample.weights[probe], len(probe) / len(pool.rows)
    )
    return replace(doubt, surprises=found)

"""How far the stored model may differ from the folds' models, whose scores stand in for its own.

Each allowance is measured on the job's own models. benchmarks/simulations.py checks their sum.
"""

import math

import numpy as np

from core.arrays import Floats, Ints
from core.assess.folds import Fold, Pool, answer
from core.assess.intervals import Widening, estimate
from core.assess.metrics import Replicates, replicates, squared_errors
from core.assess.postprocess import Postprocessor
from core.assess.sample import Sample
from core.data.data import Data
from core.data.splits import some_rows
from core.learner import Model
from core.run import Run

_COMPARED_ROWS = 2000

_MARGIN = 2
"""The multiple of a drift that is allowed for on new rows."""
_LEARNING_RATE = 0.4
"""The loss of a model that fits its own rows perfectly falls about as rows to this power."""


def measure_widening(
    post: Postprocessor,
    model: Model,
    pool: Pool,
    probe: Ints,
    seen: Floats,
    run: Run,
) -> Widening:
    """`seen` is the stored model's answer to the pool's rows `probe`.

    Two rows' errors are linked when each row helped to predict the other, which at worst doubles
    the variance of their mean. The link is as strong as predictions follow their own rows' noise,
    and that is half of what the squared error gains from a row's being seen (Efron 2004).
    """
    data, held = pool.data, pool.held
    y, shares = pool.sample.y[probe], pool.sample.weights[probe] / pool.sample.weights[probe].sum()
    inside, outside = (
        float(shares @ squared_errors(y, each))
        for each in (seen, post.schema.clip(pool.outputs[probe]))
    )
    spread = float(shares @ ((seen - shares @ seen) ** 2).sum(axis=1))
    spread /= 2 if data.shape.classes == 2 else 1  # as the Brier score is
    gap = max(outside - inside, 0)
    linked = gap / max(2 * spread, gap) if gap else 0.0
    learned = sum(len(each.train) for each in held) / len(held) / data.rows
    gain = 1 - learned ** (_LEARNING_RATE * gap / outside) if gap else 0.0
    folds = [each for each in held if isinstance(each, Fold)]
    return Widening(1 + linked, gain, _drifts(post, data, model, folds, run) if folds else {})


def _drifts(
    post: Postprocessor, data: Data, model: Model, folds: list[Fold], run: Run
) -> dict[str, float]:
    """By metric: how far the stored model is from the folds', on rows that both learned from.

    An unstable learner, such as a pruned tree, may end at another size or lean to another class.
    """
    rng = run.rng()
    most = max(_COMPARED_ROWS, data.rows // 8) // len(folds)
    taken = [fold.train[some_rows(len(fold.train), most, rng)] for fold in folds]
    rows, inputs = np.concatenate(taken), [data.dense(each) for each in taken]
    sample = Sample.of(data.y[rows], data.weights[rows], rng)

    def scored(models: list[Model]) -> Replicates:
        outputs = np.concatenate([answer(*each, run) for each in zip(models, inputs, strict=True)])
        return replicates(sample, post.predictions(post.calibrated(outputs)))

    ours, theirs = scored([model] * len(folds)), scored([fold.model for fold in folds])
    drifts = {}
    for name in ours:
        drift, error = estimate(ours[name] - theirs[name])
        if drift is not None and error is not None:  # less what the choice of rows explains
            drifts[name] = _MARGIN * math.sqrt(max(drift**2 - error**2, 0))
    return drifts

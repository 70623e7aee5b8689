"""What explanations add to a `train` job, and what one row's contributions cost."""

from argparse import Namespace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.page import heading, line, title
from benchmarks.race import best_of, cases
from benchmarks.tables import Case
from core.assess.folds import Pool
from core.assess.goal import Goal
from core.explain.dependence import partial_dependence
from core.explain.explainer import Explainer
from core.explain.importance import permutation_importance
from core.learner import Learner
from core.learners.linear.regression import Linear
from core.learners.mlp import Mlp
from core.learners.svm import Svm
from core.learners.tree.cart import Cart
from core.learners.tree.forest import Forest
from core.learners.tree.gbdt import Gbdt
from core.run import Run
from core.training import fit_folds, prepare
from core.warmup import warm_up

_LEARNERS = [Linear(), Cart(), Forest(), Gbdt(), Mlp(), Svm()]


def run(options: Namespace) -> None:
    title("Explanations", "Milliseconds. Contributions run on one thread.")
    times = ["Folds and final fit", "Importance", "Dependence", "Contributions of a row"]
    heading(["Table", "Learner", *times, "Method", "Rows allowed"])
    with threadpool_limits(1, "blas"):
        for case in cases("concrete churn spam", options):
            for learner in _LEARNERS:
                warm_up(type(learner))
                line([case.name, learner.algorithm, *_measured(case, learner, options.threads)])


def _measured(case: Case, learner: Learner, threads: int) -> list[str]:
    new_run = partial(Run, threads=threads)
    prepared = prepare(case.table, case.roles, Goal(), new_run())
    schema, data = prepared.schema, prepared.data
    fitting, (model, folds) = best_of(
        lambda: (learner.fit(data, new_run()), fit_folds(prepared, learner, new_run())), 0
    )
    pool = Pool.of(data, folds, new_run().rng())
    shuffling, found = best_of(lambda: permutation_importance(schema, pool, new_run()), 0.05)
    varying, _ = best_of(
        lambda: partial_dependence(schema, data, model, found, prepared.post.positive, new_run()),
        0.05,
    )
    explainer = Explainer.of(schema, data, model, np.random.default_rng(0))
    inputs = data.dense(np.arange(min(explainer.most_rows // 20 + 1, data.rows)))
    sharing, _ = best_of(lambda: explainer.shares(inputs), 0.05)
    times = (fitting, shuffling, varying, sharing / inputs.shape[1])
    return [
        *(f"{1000 * each:,.3g}" if each < 0.1 else f"{1000 * each:,.0f}" for each in times),
        explainer.method,
        f"{explainer.most_rows:,}",
    ]

"""A whole `train` job beside the same steps in scikit-learn: five folds, the final fit, the
metrics, and permutation importance from as many predictions.

The peer's folds run in warm processes, one for each thread, on a table that is already coded.
Only our time includes intervals, calibration, conformal scores, charts and partial dependence
and, through HTTP, reading the stored table and storing the model.
"""

import io
import statistics
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from joblib import Parallel, delayed
from sklearn import ensemble, linear_model, metrics, neural_network, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.race import best_of, heading, line
from benchmarks.service import Server, serving
from benchmarks.suites import forest, gbdt, linear, mlp, tree
from benchmarks.tables import Case, load
from core.assess import validation
from core.assess.goal import Goal
from core.explain.cost import answer_seconds
from core.explain.importance import rows_to_shuffle
from core.learner import Learner
from core.learners.linear.regression import Linear
from core.learners.svm import Svm
from core.learners.tree.cart import Cart
from core.run import Run
from core.training import train
from core.warmup import warm_up

TABLES = "credit-g spam magic letter california adult"
SVM_TABLES = "credit-g concrete satellite churn spam"
GOAL = Goal(validation=validation.KFold())
Pair = tuple[Learner, Any, np.ndarray]
"""Our learner, the peer's with the same settings, and the table as the peer wants it."""


def _of_task(case: Case, classifier: Any, regressor: Any) -> Any:
    return classifier if case.train.shape.classes else regressor


def _tree(case: Case) -> Pair:
    return Cart(), tree.peer_tree(case), tree.matrix(case.train)


def _forest(case: Case) -> Pair:
    return forest.ours(case), forest.peer_forest("sklearn", case, 1), tree.matrix(case.train)


def _gbdt(case: Case) -> Pair:
    kind = _of_task(
        case, ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor
    )
    return gbdt.OURS, kind(l2_regularization=1, early_stopping=False), tree.matrix(case.train)


def _linear(case: Case) -> Pair:
    peer = _of_task(case, linear_model.LogisticRegression, linear_model.Ridge)()
    return Linear(ridge=1), peer, linear.matrix(case.train, case.train)


def _mlp(case: Case) -> Pair:
    ours = mlp.learner_for((100,), case)
    kind = _of_task(case, neural_network.MLPClassifier, neural_network.MLPRegressor)
    peer = kind(alpha=0, max_iter=ours.max_epochs, n_iter_no_change=ours.max_epochs, random_state=0)
    return ours, peer, linear.matrix(case.train, case.train).astype(np.float32)


def _svm(case: Case) -> Pair:
    gamma = 1 / case.train.shape.inputs
    classifier = CalibratedClassifierCV(
        svm.SVC(gamma=gamma), ensemble=False, cv=KFold(shuffle=True)
    )
    peer = _of_task(case, classifier, svm.SVR(gamma=gamma))
    return Svm(), peer, linear.matrix(case.train, case.train)


PAIRS: dict[str, Callable[[Case], Pair]] = {
    "tree": _tree,
    "forest": _forest,
    "gbdt": _gbdt,
    "linear": _linear,
    "mlp": _mlp,
    "svm": _svm,
}


def _fold(peer: Any, x: np.ndarray, y: np.ndarray, split: Any, shuffled: int) -> np.ndarray:
    rows, test = split
    is_classifier = y.dtype.kind == "i"
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        model = clone(peer).fit(x[rows], y[rows])

        def answer(model: Any, x: np.ndarray) -> np.ndarray:
            return model.predict_proba(x) if is_classifier else model.predict(x)[:, None]

        def score(model: Any, x: np.ndarray, y: np.ndarray) -> float:
            truth = y[:, None] == model.classes_ if is_classifier else y[:, None]
            return -float(np.mean((answer(model, x) - truth) ** 2))

        if len(test):
            some, repeats = test[:shuffled], min(max(shuffled // len(test), 1), 5)
            permutation_importance(model, x[some], y[some], scoring=score, n_repeats=repeats)
        outputs = answer(model, x[test] if len(test) else x[:1])
    if not is_classifier:
        return outputs
    every_class = np.zeros((len(outputs), y.max() + 1))
    every_class[:, model.classes_] = outputs
    return every_class


def peer_job(case: Case, peer: Any, x: np.ndarray, predictions: float, pool: Parallel) -> float:
    """Importance makes so many `predictions`. Gives the held-out accuracy, or R²."""
    data = case.train
    y = data.y.astype(np.int64) if data.shape.classes else (data.y - data.y.mean()) / data.y.std()
    splits = list(_of_task(case, StratifiedKFold, KFold)(shuffle=True, random_state=0).split(x, y))
    shuffled = int(predictions / x.shape[1] / len(splits))
    final = (np.arange(len(y)), np.arange(0))
    _, *found = pool(delayed(_fold)(peer, x, y, split, shuffled) for split in [final, *splits])
    outputs, y = np.concatenate(found), y[np.concatenate([test for _, test in splits])]
    if not data.shape.classes:
        metrics.root_mean_squared_error(y, outputs), metrics.mean_absolute_error(y, outputs)
        return float(metrics.r2_score(y, outputs))
    labels, truth = outputs.argmax(axis=1), np.eye(data.shape.classes)[y]
    ranked = (truth[:, 1], outputs[:, 1]) if data.shape.classes == 2 else (truth, outputs)
    metrics.roc_auc_score(*ranked), metrics.average_precision_score(*ranked)
    metrics.log_loss(y, outputs), metrics.brier_score_loss(y, outputs)
    metrics.precision_recall_fscore_support(y, labels), metrics.confusion_matrix(y, labels)
    return float(metrics.accuracy_score(y, labels))


def through_http(server: Server, case: Case, learner: Learner, options: Namespace) -> float:
    """The least `timings.total`."""
    file = io.BytesIO()
    pq.write_table(case.train_table, file)
    body = {
        "dataset": server.upload(file.getvalue()),
        "target": case.roles.target,
        "task": case.roles.task,
        "features": list(case.roles.features),
        "learner": learner.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        | {"algorithm": learner.algorithm},
        "validation": {"method": "kfold"},
    }
    totals = []

    def submit() -> None:
        job = server.call("POST", "/v1/jobs/train?wait=300", json=body)
        if job["status"] != "succeeded":
            raise RuntimeError(job)
        totals.append(job["timings"]["total"])

    submit()  # the child may have had to load its kernels
    best_of(submit, options.seconds)
    return float(min(totals))


def race(name: str, server: Server, pool: Parallel, options: Namespace) -> None:
    print(f"\n### A whole `train` job: {name}\n\nSeconds (held-out accuracy, or R²).\n")
    heading(["Table", "Rows", "In process", "Through HTTP", "scikit-learn", "Ratio", "HTTP ratio"])
    ratios = []
    for table in options.tables or (SVM_TABLES if name == "svm" else TABLES).split():
        if (case := load(table, options.data)) is None:
            line([table, "absent: see --data"])
            continue
        learner, peer, x = PAIRS[name](case)
        with threadpool_limits(1, "blas"):
            warm_up(type(learner))
            job = partial(train, case.train_table, case.roles, learner, GOAL)
            ours, trained = best_of(lambda job=job: job(Run(options.threads)), options.seconds)
        features = len(trained.assessment.importance)
        affordable = 2 / answer_seconds(trained.predictor.model, case.train.shape.inputs)
        predictions = features * rows_to_shuffle(affordable, features, case.train.rows)
        served = through_http(server, case, learner, options)
        with warnings.catch_warnings(action="ignore"):
            theirs, score = best_of(
                partial(peer_job, case, peer, x, predictions, pool), options.seconds
            )
        own = trained.assessment.metrics[_of_task(case, "accuracy", "r2")].value
        ratios.append((theirs / ours, theirs / served))
        times = [f"{ours:.3g} ({own:.3f})", f"{served:.3g}", f"{theirs:.3g} ({score:.3f})"]
        line([table, f"{case.train.rows:,}", *times, *(f"{each:.1f}x" for each in ratios[-1])])
    for where, found in zip(
        ("In process", "Through HTTP"), zip(*ratios, strict=True), strict=False
    ):
        print(
            f"\n{where}: geometric mean {statistics.geometric_mean(found):.1f}x (target 4x); "
            f"lowest {min(found):.1f}x (floor 2x)."
        )


def run(options: Namespace) -> None:
    """`--peers` picks learners."""
    with serving() as server, Parallel(options.threads) as pool:
        server.wait_until_compiled()
        pool(delayed(_fold)(svm.SVR(), np.eye(3), np.ones(3), ([0, 1], []), 0) for _ in range(8))
        for name in PAIRS:
            if name in (options.peers or PAIRS):
                race(name, server, pool, options)

"""A whole `train` job beside the same steps in scikit-learn, with as many predictions made."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor
from sklearn import ensemble, linear_model, metrics, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.page import Verdict, heading, line, title
from benchmarks.race import Result, Tally, best_of, cases, cell, peak_of, wanted
from benchmarks.service import Server, parquet_of, serving, training
from benchmarks.suites import forest, gbdt, linear, mlp, tree
from benchmarks.tables import Case
from core.assess import validation
from core.assess.goal import Goal
from core.explain.cost import answer_seconds
from core.explain.importance import rows_to_shuffle
from core.learner import Learner
from core.learners.linear.regression import Linear
from core.learners.svm import Svm
from core.learners.tree.cart import Cart
from core.run import Run
from core.training import Trained, train
from core.warmup import warm_up

TABLES = "credit-g spam magic letter california adult"
SVM_TABLES = "credit-g concrete satellite churn spam"
GOAL = Goal(validation=validation.KFold())
Pair = tuple[Learner, Any, np.ndarray]
"""Our learner, the peer's with the same settings, and the table as the peer wants it."""


class Timed(NamedTuple):
    in_process: float
    ours: Result
    theirs: Result
    peak: int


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
    x = linear.matrix(case.train, case.train).astype(np.float32)
    return mlp.learner_for((100,), case), mlp.peer_mlp((100,), case), x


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
    """Importance makes so many `predictions`. Gives the held-out accuracy, or RMSE."""
    data = case.train
    y = data.y.astype(np.int64) if data.shape.classes else (data.y - data.y.mean()) / data.y.std()
    splits = list(_of_task(case, StratifiedKFold, KFold)(shuffle=True, random_state=0).split(x, y))
    shuffled = int(predictions / x.shape[1] / len(splits))
    final = (np.arange(len(y)), np.arange(0))
    _, *found = pool(delayed(_fold)(peer, x, y, split, shuffled) for split in [final, *splits])
    outputs, y = np.concatenate(found), y[np.concatenate([test for _, test in splits])]
    if not data.shape.classes:
        metrics.r2_score(y, outputs), metrics.mean_absolute_error(y, outputs)
        return float(metrics.root_mean_squared_error(y, outputs) * data.y.std())
    labels, truth = outputs.argmax(axis=1), np.eye(data.shape.classes)[y]
    ranked = (truth[:, 1], outputs[:, 1]) if data.shape.classes == 2 else (truth, outputs)
    metrics.roc_auc_score(*ranked), metrics.average_precision_score(*ranked)
    metrics.log_loss(y, outputs), metrics.brier_score_loss(y, outputs)
    metrics.precision_recall_fscore_support(y, labels), metrics.confusion_matrix(y, labels)
    return float(metrics.accuracy_score(y, labels))


def _timed(name: str, case: Case, server: Server, pool: Parallel, options: Namespace) -> Timed:
    learner, peer, x = PAIRS[name](case)

    def in_process() -> Trained:
        return train(case.train_table, case.roles, learner, GOAL, Run(options.threads))

    with threadpool_limits(1, "blas"):
        warm_up(type(learner))
        peak = peak_of(in_process)
        inside, trained = best_of(in_process, options.seconds / 2)

    body = training(server.upload(parquet_of(case.train_table)), case, learner)
    submit = partial(server.job, "train", body | {"validation": {"method": "kfold"}})
    submit()  # the child may have to load its kernels
    served, _ = best_of(submit, options.seconds)

    features = len(trained.assessment.importance)
    affordable = 2 / answer_seconds(trained.predictor.model, case.train.shape.inputs)
    predictions = features * rows_to_shuffle(affordable, features, case.train.rows)
    with warnings.catch_warnings(action="ignore"):
        theirs = best_of(partial(peer_job, case, peer, x, predictions, pool), options.seconds)
    score = trained.assessment.metrics[_of_task(case, "accuracy", "rmse")].value
    return Timed(inside, Result(served, score), Result(*theirs), peak)


def run(options: Namespace) -> Iterator[Verdict]:
    title(
        "A whole `train` job",
        "Seconds (held-out accuracy, or RMSE) for five folds, the final fit, the metrics and "
        "permutation importance. The ratio is of the client's time, from its request to the "
        "answer. scikit-learn's folds run in warm processes, on a table that is already coded. "
        "Only our time includes intervals, calibration, charts and partial dependence and, "
        "through HTTP, reading the table and storing the model.",
    )
    timed = ["In process", "Through HTTP", "scikit-learn"]
    heading(["Learner", "Table", "Rows", *timed, "Ratio", "Peak"])
    with serving() as server, Parallel(options.threads) as pool:
        server.wait_until_compiled()
        pool(delayed(_fold)(svm.SVR(), np.eye(3), np.ones(3), ([0, 1], []), 0) for _ in range(8))
        for name in filter(partial(wanted, options=options), PAIRS):
            tally = Tally()
            for case in cases(SVM_TABLES if name == "svm" else TABLES, options):
                inside, mine, theirs, peak = _timed(name, case, server, pool, options)
                rows, inputs = case.train.rows, case.train.shape.inputs
                cells = [f"{rows:,}", f"{inside:.3g}", cell(mine), cell(theirs)]
                cells += [tally.beside(case, mine, theirs), tally.peak(peak, rows, inputs)]
                line([f"`{name}`", case.name, *cells])
            yield tally.verdict(f"A `train` job through HTTP: `{name}`", "scikit-learn", 4, 2)
    get_reusable_executor(reuse=True).shutdown()  # or its idle processes hold this one for minutes

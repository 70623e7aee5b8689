"""`svm` beside libsvm, scikit-learn-intelex and liblinear: the same C, gamma and epsilon."""

import importlib.util
import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from benchmarks.coded import coded, score
from benchmarks.page import Verdict, heading, line, megabytes, title
from benchmarks.race import Result, best_of, cell, ours, race
from benchmarks.tables import Case, load
from core.learners.svm import Svm

KERNEL = "spam churn satellite magic letter shuttle adult bike california diamonds mixed-100k"
LINEAR = "spam churn magic adult bike california diamonds mixed-100k numbers-200k numbers-1m"
LARGE = [("numbers-200k", "none"), ("numbers-200k", "nystrom"), ("numbers-1m", "nystrom")]
TOO_SLOW_FOR_LIBSVM = {"adult", "mixed-100k"}  # where it is many times slower than intelex


def _kernel_fit(library: Any, dtype: type, case: Case, options: Namespace) -> Result:
    x, y, test = (each.astype(dtype) for each in coded(case))
    kind = library.SVC if case.train.shape.classes else library.SVR
    model = kind(gamma=1 / case.train.shape.inputs, cache_size=2000)
    seconds, _ = best_of(lambda: model.fit(x, y, **case.weighting), options.seconds)
    return Result(seconds, score(case, model.predict(test)))


def libsvm(case: Case, options: Namespace) -> Result | str:
    if case.name in TOO_SLOW_FOR_LIBSVM:
        return "skipped"
    return _kernel_fit(svm, np.float64, case, options)


def intelex(case: Case, options: Namespace) -> Result | None:
    if not importlib.util.find_spec("sklearnex"):
        return None
    return _kernel_fit(importlib.import_module("sklearnex.svm"), np.float32, case, options)


def liblinear(case: Case, options: Namespace) -> Result:
    """At its own loose tolerance, 0.1, unless a tighter one gains over 0.1% of the objective."""
    dense, y, test = coded(case)
    x, classes = sparse.csr_matrix(dense, dtype=np.float64), case.train.shape.classes
    kept, least = None, np.inf
    for tolerance in (0.1, 0.01, 0.001):
        given = {"tol": tolerance, "dual": True, "random_state": 0}
        model = (
            svm.LinearSVC(loss="hinge", **given) if classes else svm.LinearSVR(epsilon=0.1, **given)
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            seconds, _ = best_of(partial(model.fit, x, y, **case.weighting), options.seconds)
        weights = model.coef_.ravel()
        fitted = x @ weights + model.intercept_
        excess = 1 - (2 * y - 1) * fitted if classes else np.abs(y - fitted) - 0.1
        objective = weights @ weights / 2 + case.train.weights @ excess.clip(0)
        if objective > 0.999 * least:
            break
        kept, least = Result(seconds, score(case, model.predict(test))), objective
        if model.n_iter_ == model.max_iter:  # a tighter tolerance would stop at the same place
            break
    return kept


def run(options: Namespace) -> Iterator[Verdict]:
    """Nobody calibrates probabilities here: `train_job` includes that."""
    kernel, peers = Svm(probability=False), {"libsvm": libsvm, "intelex": intelex}
    if set(options.peers or peers) & set(peers):
        yield race("`svm`, RBF", kernel, peers, KERNEL, options, target=4, floor=1.5)
    linear, peers = Svm(kernel="linear", probability=False), {"liblinear": liblinear}
    if set(options.peers or peers) & set(peers):
        yield race("`svm`, linear", linear, peers, LINEAR, options, target=2, floor=1)
    if not (options.peers or options.tables):
        low_rank(options)


def low_rank(options: Namespace) -> None:
    title("`svm`, RBF, exact and low-rank", "On tables too large for the peers.")
    heading(["Table", "Rows", "`approximation`", "Fityard", "Peak"])
    for name, approximation in LARGE:
        case = load(name, None)
        mine, peak = ours(Svm(approximation=approximation, probability=False), case, options)
        line([name, f"{case.train.rows:,}", f"`{approximation}`", cell(mine), megabytes(peak)])

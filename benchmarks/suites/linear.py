"""`linear` and `lda`, beside scikit-learn's solvers for the same problems.

The peer gets its numbers standardised and its categories as indicators, outside its time.
"""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from benchmarks.page import Verdict
from benchmarks.race import Peer, Result, best_of, race, wanted
from benchmarks.tables import Case
from core.data.data import Data
from core.learners.linear.lda import Lda
from core.learners.linear.regression import Linear

CLASSES = "spam satellite magic letter adult shuttle mixed-100k numbers-200k"
VALUES = "bike california diamonds values-20k values-200k"


def matrix(data: Data, train: Data) -> Any:
    """Sparse if it has more than a thousand indicators."""
    parts = []
    for column, known, count in zip(
        data.columns, train.columns, data.shape.categories, strict=True
    ):
        if count:
            rows = np.flatnonzero(column == column)
            ones = np.ones(len(rows)), (rows, column[rows].astype(int))
            parts.append(sparse.coo_array(ones, (data.rows, count)))
        else:
            scaled = np.nan_to_num((column - np.nanmean(known)) / (np.nanstd(known) or 1))
            parts.append(sparse.coo_array(scaled[:, None]))
    whole = sparse.hstack(parts, "csr")
    return whole if sum(data.shape.categories) > 1000 else whole.toarray()


def timed(peer: Any) -> Peer:
    """With one BLAS thread or with all, whichever is faster."""

    def fit(case: Case, options: Namespace) -> Result:
        x, times = matrix(case.train, case.train), []
        work = partial(peer.fit, x, case.train.y, **case.weighting)
        for threads in {1, options.threads}:
            with threadpool_limits(threads), warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                times.append(best_of(work, options.seconds / 2)[0])
        return Result(min(times), case.score(peer.predict(matrix(case.test, case.train))))

    return fit


def run(options: Namespace) -> Iterator[Verdict]:
    logistic = {name: LogisticRegression(solver=name) for name in ("lbfgs", "newton-cholesky")}
    races = [
        ("`linear`, ridge", Linear(ridge=1), VALUES, {"cholesky": Ridge(solver="cholesky")}),
        ("`linear`, logistic", Linear(ridge=1), CLASSES, logistic),
        ("`lda`", Lda(), CLASSES, {"lsqr": LinearDiscriminantAnalysis(solver="lsqr")}),
    ]
    for title, learner, tables, solvers in races:
        names = [name for name in tables.split() if name in (options.tables or tables.split())]
        peers = {f"scikit-learn {name}": timed(peer) for name, peer in solvers.items()}
        own = Namespace(**vars(options) | {"tables": None})
        if wanted(learner.algorithm, options):
            yield race(title, learner, peers, " ".join(names), own, target=2, floor=1)

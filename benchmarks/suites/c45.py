"""`c45`, pruned, beside scikit-learn's tree, C5.0 and Weka's J48."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks.outside import in_r, in_weka
from benchmarks.page import Verdict
from benchmarks.race import Result, best_of, race
from benchmarks.tables import Case
from core.learners.tree.c45 import C45

TABLES = "spam churn satellite magic letter adult shuttle mixed-100k numbers-200k"


def peer_c45() -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)


def scikit_learn(case: Case, options: Namespace) -> Result:
    """Its fastest form: float32, and categories as plain numbers rather than one-hot columns."""
    x, y = case.train.dense().T.astype(np.float32, order="F"), case.train.labels
    tree = peer_c45()
    seconds, _ = best_of(lambda: tree.fit(x, y, **case.weighting), options.seconds)
    return Result(seconds, case.score(tree.predict(case.test.dense().T)))


def run(options: Namespace) -> Iterator[Verdict]:
    peers = {"scikit-learn": scikit_learn, "C5.0": in_r("C50", 1), "J48": in_weka("alone", 1)}
    yield race("`c45`", C45(), peers, TABLES, options, target=6, floor=1.5)

"""`tree` beside scikit-learn's, with the same criterion and the same least leaf."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.page import Verdict
from benchmarks.race import Result, best_of, race
from benchmarks.tables import Case
from core.data.data import Data
from core.learners.tree.cart import Cart

TABLES = "spam satellite magic letter california adult diamonds mixed-100k numbers-200k"


def matrix(data: Data) -> np.ndarray:
    """The peers' fastest form: float32, with categories as codes and not as one-hot columns."""
    return data.dense().T.astype(np.float32, order="C")


def time_fit(peer: Any, case: Case, options: Namespace, **settings: Any) -> Result:
    x, y = matrix(case.train), case.train.labels if case.train.shape.classes else case.train.y
    seconds, _ = best_of(lambda: peer.fit(x, y, **case.weighting, **settings), options.seconds)
    return Result(seconds, case.score(peer.predict(matrix(case.test))))


def peer_tree(case: Case) -> Any:
    if case.train.shape.classes:
        return DecisionTreeClassifier(random_state=0)
    return DecisionTreeRegressor(min_samples_leaf=5, random_state=0)


def run(options: Namespace) -> Iterator[Verdict]:
    peers = {"scikit-learn": lambda case, options: time_fit(peer_tree(case), case, options)}
    yield race("`tree`", Cart(), peers, TABLES, options, target=6, floor=1.5)

"""`forest` beside scikit-learn's and Intel's: 100 trees, the same inputs a test and least leaf.

Only our time includes the out-of-bag error.
"""

import importlib
import math
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.page import Verdict
from benchmarks.race import Result, race
from benchmarks.suites.tree import time_fit
from benchmarks.tables import Case
from core.learners.tree.forest import Forest

TABLES = "spam satellite magic letter california adult diamonds mixed-100k"


def ours(case: Case) -> Forest:
    shape = case.train.shape
    if shape.classes:
        return Forest(inputs_per_split=math.isqrt(shape.inputs), min_leaf=1)
    return Forest(inputs_per_split=(2 * shape.inputs + 1) // 3, min_leaf=2)


def peer_forest(package: str, case: Case, threads: int) -> Any:
    module, same = importlib.import_module(f"{package}.ensemble"), ours(case)
    kind = "Classifier" if case.train.shape.classes else "Regressor"
    return getattr(module, f"RandomForest{kind}")(
        max_features=same.inputs_per_split,
        min_samples_leaf=same.min_leaf,
        n_jobs=threads,
        random_state=0,
    )


def peer(package: str, case: Case, options: Namespace) -> Result | None:
    try:
        forest = peer_forest(package, case, options.threads)
    except ImportError:
        return None
    return time_fit(forest, case, options)


def run(options: Namespace) -> Iterator[Verdict]:
    peers = {"intelex": partial(peer, "sklearnex"), "scikit-learn": partial(peer, "sklearn")}
    yield race("`forest`", ours, peers, TABLES, options, target=2.5, floor=1.5)

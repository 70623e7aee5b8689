"""`gbdt` beside LightGBM and XGBoost: 100 rounds of 31 leaves, on every row and input."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.page import Verdict
from benchmarks.race import Result, race
from benchmarks.suites.tree import time_fit
from benchmarks.tables import Case
from core.learners.tree.gbdt import Gbdt

TABLES = "spam satellite magic letter california adult diamonds mixed-100k numbers-200k"
OURS = Gbdt(
    members=100,
    learning_rate=0.1,
    max_leaves=31,
    min_leaf=20,
    l2=1,
    row_share=1,
    input_share=1,
    early_stopping=False,
)
_SAME = {"n_estimators": 100, "learning_rate": 0.1, "reg_lambda": 1}


def peer_lightgbm(case: Case, threads: int) -> tuple[Any, dict[str, Any]]:
    """The estimator, and what its `fit` must be told."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    shape = case.train.shape
    kind = LGBMClassifier if shape.classes else LGBMRegressor
    categories = {"categorical_feature": np.flatnonzero(shape.categories).tolist()}
    return kind(num_leaves=31, n_jobs=threads, verbose=-1, **_SAME), categories


def peer_xgboost(case: Case, threads: int) -> tuple[Any, dict[str, Any]]:
    from xgboost import XGBClassifier, XGBRegressor

    shape = case.train.shape
    return (XGBClassifier if shape.classes else XGBRegressor)(
        grow_policy="lossguide",
        max_leaves=31,
        max_depth=0,
        enable_categorical=True,
        feature_types=["c" if count else "q" for count in shape.categories],
        n_jobs=threads,
        **_SAME,
    ), {}


PEERS = {"LightGBM": peer_lightgbm, "XGBoost": peer_xgboost}


def peer(name: str, case: Case, options: Namespace) -> Result | None:
    try:
        estimator, settings = PEERS[name](case, options.threads)
    except ImportError:
        return None
    return time_fit(estimator, case, options, **settings)


def run(options: Namespace) -> Iterator[Verdict]:
    peers = {name: partial(peer, name) for name in PEERS}
    yield race("`gbdt`", OURS, peers, TABLES, options, target=4, floor=2)

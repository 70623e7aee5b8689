"""`bagging` and `adaboost` of trees, beside scikit-learn's, Weka's, and C5.0 with trials."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from benchmarks.outside import in_r, in_weka, up_to
from benchmarks.page import Verdict
from benchmarks.race import Result, race, wanted
from benchmarks.suites.c45 import peer_c45
from benchmarks.suites.tree import time_fit
from benchmarks.tables import Case
from core.learners import C45, AdaBoost, Bagging, Cart

TABLES = "spam churn satellite magic letter adult mixed-100k"
MEMBERS = 10
_WEKA_CELLS = 200_000


def bagged(tree: DecisionTreeClassifier, case: Case, options: Namespace) -> Result:
    """On threads, which its trees can use and which spare it copying the rows to processes."""
    peer = BaggingClassifier(tree, MEMBERS, n_jobs=options.threads, random_state=0)
    with parallel_config("threading"):
        return time_fit(peer, case, options)


def boosted(case: Case, options: Namespace) -> Result:
    peer = AdaBoostClassifier(peer_c45(), n_estimators=MEMBERS, random_state=0)
    if np.isnan(case.train.dense()).any():  # which it refuses
        peer = make_pipeline(SimpleImputer(strategy="constant", fill_value=-1), peer)
    return time_fit(peer, case, options)


def run(options: Namespace) -> Iterator[Verdict]:
    weka = {how: up_to(_WEKA_CELLS, in_weka(how, MEMBERS)) for how in ("bagging", "adaboost")}
    for kind, base, own, others in [
        (Bagging, Cart(), partial(bagged, DecisionTreeClassifier()), {}),
        (Bagging, C45(), partial(bagged, peer_c45()), {"Weka": weka["bagging"]}),
        (AdaBoost, C45(), boosted, {"C5.0": in_r("C50", MEMBERS), "Weka": weka["adaboost"]}),
    ]:
        learner, peers = kind(base=base, members=MEMBERS), {"scikit-learn": own, **others}
        if wanted(learner.algorithm, options):
            work = f"`{learner.algorithm}` of {MEMBERS} `{base.algorithm}`"
            yield race(work, learner, peers, TABLES, options, target=4, floor=2)

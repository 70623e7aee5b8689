"""`adaboost` of C4.5 trees, beside scikit-learn's, C5.0 with trials, and Weka's."""

from argparse import Namespace

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from benchmarks.outside import in_r, in_weka, up_to
from benchmarks.race import Result, race
from benchmarks.suites.ensembles_bagging import MEMBERS, TABLES, peer_c45
from benchmarks.suites.tree import time_fit
from benchmarks.tables import Case
from core.learners.ensemble.adaboost import AdaBoost
from core.learners.tree.c45 import C45


def scikit_learn(case: Case, options: Namespace) -> Result:
    peer = AdaBoostClassifier(peer_c45(), n_estimators=MEMBERS, random_state=0)
    if np.isnan(case.train.dense()).any():  # which it refuses
        peer = make_pipeline(SimpleImputer(strategy="constant", fill_value=-1), peer)
    return time_fit(peer, case, options)


def run(options: Namespace) -> None:
    peers = {
        "scikit-learn": scikit_learn,
        "C5.0": in_r("C50", MEMBERS),
        "Weka": up_to(200_000, in_weka("adaboost", MEMBERS)),
    }
    learner, title = AdaBoost(base=C45(), members=MEMBERS), f"adaboost of {MEMBERS} c45"
    race(title, learner, peers, TABLES.split(), options, target=4, floor=2)

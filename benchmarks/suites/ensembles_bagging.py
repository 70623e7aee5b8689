"""`bagging` of trees, beside scikit-learn's and Weka's. Only ours finds the out-of-bag error."""

from argparse import Namespace
from functools import partial

from joblib import parallel_config
from sklearn.ensemble import BaggingClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.outside import in_weka, up_to
from benchmarks.race import Result, race
from benchmarks.suites.tree import time_fit
from benchmarks.tables import Case
from core.learners.ensemble.bagging import Bagging
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart

TABLES = "spam churn satellite magic letter adult mixed-100k"
MEMBERS = 10


def peer_c45() -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2)


def scikit_learn(tree: DecisionTreeClassifier, case: Case, options: Namespace) -> Result:
    """On threads, which its trees can use and which spare it copying the rows to processes."""
    peer = BaggingClassifier(tree, MEMBERS, n_jobs=options.threads, random_state=0)
    with parallel_config("threading"):
        return time_fit(peer, case, options)


def run(options: Namespace) -> None:
    weka = {"Weka": up_to(200_000, in_weka("bagging", MEMBERS))}
    for base, tree, others in ((Cart(), DecisionTreeClassifier(), {}), (C45(), peer_c45(), weka)):
        peers = {"scikit-learn": partial(scikit_learn, tree), **others}
        learner, title = (
            Bagging(base=base, members=MEMBERS),
            f"bagging of {MEMBERS} {base.algorithm}",
        )
        race(title, learner, peers, TABLES.split(), options, target=4, floor=2)

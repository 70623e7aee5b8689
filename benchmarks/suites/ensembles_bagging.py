"""`bagging` of trees, beside scikit-learn's and Weka's. Only ours finds the out-of-bag error."""

from argparse import Namespace

from joblib import parallel_config
from sklearn.ensemble import BaggingClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.outside import in_weka, up_to
from benchmarks.race import Result, race
from benchmarks.suites.tree import time_fit
from benchmarks.tables import Case
from core.learners.ensemble.bagging import Bagging
from core.learners.tree.c45 import C45

TABLES = "spam churn satellite magic letter adult mixed-100k"
MEMBERS = 10


def peer_c45() -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2)


def scikit_learn(case: Case, options: Namespace) -> Result:
    """On threads, which its trees can use and which spare it copying the rows to processes."""
    peer = BaggingClassifier(peer_c45(), MEMBERS, n_jobs=options.threads, random_state=0)
    with parallel_config("threading"):
        return time_fit(peer, case, options)


def run(options: Namespace) -> None:
    peers = {"scikit-learn": scikit_learn, "Weka": up_to(200_000, in_weka("bagging", MEMBERS))}
    learner, title = Bagging(base=C45(), members=MEMBERS), f"bagging of {MEMBERS} c45"
    race(title, learner, peers, TABLES.split(), options, target=4, floor=2)

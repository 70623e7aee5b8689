"""Bagged and boosted C4.5 against Weka's, on its folds of public tables."""

import json

import numpy as np
import pytest

from core.learner import outputs_of
from core.learners.ensemble.adaboost import AdaBoost
from core.learners.ensemble.bagging import Bagging
from core.learners.tree.c45 import C45
from core.run import Run
from tests.core.support import public_data
from tests.core.test_c45_weka import reference, weka_predictions


def accuracy(learner, shared, name):
    data = public_data(shared, name)[1]
    fold = np.array([int(row["cv_fold"]) for row in weka_predictions(shared, name)])

    def right(each):
        test = np.flatnonzero(fold == each)
        model = learner.fit(data.subset(np.flatnonzero(fold != each)), Run(seed=(each,)))
        return np.sum(outputs_of(model, data.dense(test)).argmax(axis=1) == data.labels[test])

    return sum(Run(threads=2).map(right, range(10))) / data.rows


@pytest.mark.parametrize("kind", [Bagging, AdaBoost])
def test_mean_accuracy_is_within_a_point_of_wekas(shared, kind):
    weka = json.loads(reference(shared, "ensembles.json").read_text())
    learner = kind(base=C45(), members=30)
    ours = np.mean([accuracy(learner, shared, name) for name in weka["results"]])
    print(f"{learner.algorithm}: {ours:.4f}; Weka: {weka['mean'][learner.algorithm]:.4f}")
    assert ours == pytest.approx(weka["mean"][learner.algorithm], abs=0.01)

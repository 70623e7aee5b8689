"""Bagged and boosted C4.5 against Weka's, on its folds of public tables."""

import json

import numpy as np
import pytest

from benchmarks.suites.quality import ENSEMBLES, accuracy


@pytest.mark.parametrize("learner", ENSEMBLES, ids=lambda learner: learner.algorithm)
def test_mean_accuracy_is_within_a_point_of_wekas(shared, learner):
    weka = json.loads((shared / "data/reference/ensembles.json").read_text())
    ours = np.mean([accuracy(learner, name, shared / "data", 2) for name in weka["results"]])
    assert ours == pytest.approx(weka["mean"][learner.algorithm], abs=0.01)

"""`forest` against scikit-learn's, and its out-of-bag error against unseen rows."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from core.errors import InvalidInput
from core.learners import Forest
from core.run import Run
from tests.core.support import data_of
from tests.core.test_tree import noisy


def error(predicted, y, classes):
    return np.mean(predicted != y) if classes else np.sqrt(np.mean((predicted - y) ** 2))


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_is_as_good_as_scikit_learn_and_knows_how_good(classes):
    x, y, _ = noisy(0, classes, rows=9003, missing=0.05)
    train, test = slice(3003), slice(3003, None)
    learner = Forest(inputs_per_split=2, min_leaf=1)
    model = learner.fit(data_of(x[train], y[train], classes=classes), Run(threads=2))
    outputs = model.predict(x[test].T.copy())
    ours = error(outputs.argmax(axis=1) if classes else outputs[:, 0], y[test], classes)
    kind = RandomForestClassifier if classes else RandomForestRegressor
    peer = kind(max_features=2, random_state=0).fit(x[train], y[train])
    assert ours == pytest.approx(error(peer.predict(x[test]), y[test], classes), rel=0.04)
    assert model.error == pytest.approx(ours, rel=0.1)


def test_out_of_bag_rows_are_really_unseen():
    rng = np.random.default_rng(0)
    data = data_of(rng.normal(size=(2000, 4)), rng.integers(2, size=2000))
    model = Forest().fit(data, Run())
    assert np.mean(model.predict(data.dense()).argmax(axis=1) == data.y) > 0.99
    assert model.error == pytest.approx(0.5, abs=0.04)


def test_each_input_is_drawn_equally_often():
    x = np.arange(50.0)[:, None].repeat(5, axis=1)
    learner = Forest(members=1000, inputs_per_split=1, max_depth=1)
    nodes = learner.fit(data_of(x, x[:, 0] > 25), Run()).trees.nodes
    assert np.bincount(nodes.column[nodes.roots]) == pytest.approx([200] * 5, abs=45)


def test_draws_on_until_some_input_can_split():
    x = np.column_stack([np.zeros((100, 30)), np.arange(100)])
    model = Forest(members=20, inputs_per_split=1).fit(data_of(x, x[:, 30] >= 50), Run())
    np.testing.assert_allclose(model.predict(x[[0, 99]].T.copy()), np.eye(2))


def test_says_what_it_chose():
    x, y, _ = noisy(0, classes=2, rows=100)
    learner = Forest(members=2)
    chosen = learner.resolved(learner.fit(data_of(x, y), Run()))
    assert (chosen.inputs_per_split, chosen.min_leaf) == (2, 1)


def test_a_forest_past_the_limit_is_refused_early(monkeypatch):
    monkeypatch.setattr("core.learners.tree.model.MAX_LEAVES", 10_000)
    x, y, _ = noisy(0, classes=0)
    done = []
    with pytest.raises(InvalidInput, match="min_leaf"):
        Forest().fit(data_of(x, y, classes=0), Run(on_progress=lambda x, _: done.append(x)))
    assert sum(done) < 0.05


def test_a_node_is_stored_in_25_bytes():
    x, y, _ = noisy(0, classes=0)
    model = Forest(members=5).fit(data_of(x, y, classes=0), Run())
    stored = sum(array.nbytes for array in model.save().arrays.values())
    assert stored == pytest.approx(25 * len(model.trees.nodes.column), abs=100)

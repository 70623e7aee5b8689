"""Bagging: what it does to a tree's variance and to a linear fit, and its out-of-bag error."""

import numpy as np
import pytest

from core.learners.ensemble.bagging import Bagging
from core.learners.linear.regression import Linear
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart
from core.run import Run
from tests.core.support import data_of


def waves(seed, rows=200, classes=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] / 2 + 0.5 * rng.normal(size=rows)
    return data_of(x, y > 0 if classes else y, classes=classes)


@pytest.mark.parametrize(("tree", "classes"), [(Cart(min_leaf=1), 0), (C45(), 2)])
def test_it_lowers_a_trees_variance(tree, classes):
    probes = waves(99).dense()

    def variance(learner):
        fits = (learner.fit(waves(seed, classes=classes), Run()) for seed in range(20))
        return np.var([model.predict(probes) for model in fits], axis=0).mean()

    assert variance(Bagging(base=tree, members=25)) < 0.6 * variance(tree)


def test_it_tends_to_the_plain_fit_of_a_linear_model():
    data = waves(0)
    plain = Linear().fit(data, Run()).predict(data.dense())

    def gap(members):
        learner = Bagging(base=Linear(), members=members)
        fits = (learner.fit(data, Run(seed=(seed,))) for seed in range(3))
        return np.sqrt(np.mean([(model.predict(data.dense()) - plain) ** 2 for model in fits]))

    few, some, many = gap(4), gap(40), gap(400)
    assert few > 2 * some > 4 * many
    assert many < 0.02 * data.y.std()


class Spy(Cart, frozen=True):
    """A tree that keeps what it was fitted on."""

    def fit(self, data, run):
        model = super().fit(data, run)
        object.__setattr__(model, "data", data)
        return model


def bagged(data, **settings):
    return Bagging(members=7, **settings).model_copy(update={"base": Spy()}).fit(data, Run(2))


@pytest.mark.parametrize(("classes", "combine"), [(0, "average"), (2, "average"), (2, "vote")])
def test_answers_and_out_of_bag_error_equal_those_worked_from_the_members(classes, combine):
    data = waves(0, classes=classes)
    model = bagged(data, combine=combine)
    answers = np.array([member.predict(data.dense()) for member in model.members])
    answers = np.eye(2)[answers.argmax(axis=2)] if combine == "vote" else answers
    np.testing.assert_allclose(model.predict(data.dense()), answers.mean(axis=0), atol=1e-12)

    unseen = np.array([member.data.weights == 0 for member in model.members])
    rows = [row for row in range(data.rows) if unseen[:, row].any()]
    means, y = np.array([answers[unseen[:, r], r].mean(axis=0) for r in rows]), data.y[rows]
    error = np.mean(means.argmax(1) != y) if classes else np.sqrt(np.mean((means[:, 0] - y) ** 2))
    assert model.facts["out_of_bag_error"] == pytest.approx(error)


def test_the_out_of_bag_error_foretells_the_error_on_new_rows():
    model, new = Bagging().fit(waves(0, 2000), Run(2)), waves(1, 5000)
    error = np.sqrt(np.mean((model.predict(new.dense())[:, 0] - new.y) ** 2))
    assert model.facts["out_of_bag_error"] == pytest.approx(error, rel=0.06)


def test_members_are_samples_of_the_size_asked_over_the_same_columns_and_views():
    data = waves(0)
    samples = [member.data for member in bagged(data, sample_size=0.3).members]
    assert {each.weights.sum() for each in samples} == {60}
    assert len({each.weights.tobytes() for each in samples}) == 7
    assert all(each.columns is data.columns and each._views is data._views for each in samples)

"""AdaBoost against runs worked on paper and against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from core.learners.ensemble.adaboost import AdaBoost
from core.learners.linear.regression import Linear
from core.learners.tree.cart import Cart
from core.run import Run
from tests.core.support import data_of

STUMP = Cart(max_depth=1, min_leaf=1)


def line(y, **more):
    return data_of(np.arange(len(y))[:, None], y, **more)


def test_m1_equals_a_run_worked_on_paper():
    """The classes along x are 1 1 1 0 0 0 1 1 1 0, each x with 1/10 of the weight.

    Round 1 says 1 up to x = 2, and misses 6, 7 and 8: 3/10. They now weigh 1/6, the rest 1/14.
    Round 2 says 1 up to x = 8, and misses 3, 4 and 5: 3/14. They now weigh 1/6; 6, 7 and 8
    weigh 7/66, and the rest 1/22. Round 3 says 1 from x = 6, and misses 0, 1, 2 and 9: 4/22.
    """
    data = line([1, 1, 1, 0, 0, 0, 1, 1, 1, 0], weights=[10] * 10)  # so that one x can fill a leaf
    model = AdaBoost(base=STUMP, members=3).fit(data, Run())
    assert model.facts["errors"] == pytest.approx([3 / 10, 3 / 14, 4 / 22])
    assert model.facts["training_errors"] == pytest.approx([0.3, 0.3, 0])
    a, b, c = np.log([7 / 3, 11 / 3, 9 / 2])
    assert model.weights == pytest.approx([a, b, c])
    votes = np.array([a + b] * 3 + [b] * 3 + [b + c] * 3 + [c]) / (a + b + c)
    assert model.predict(data.dense())[:, 1] == pytest.approx(votes)


@pytest.mark.parametrize(
    ("loss", "losses"),
    [
        ("linear", np.array([1, 1, 1, 1, 4]) / 4),
        ("square", np.array([1, 1, 1, 1, 16]) / 16),
        ("exponential", 1 - np.exp(-np.array([1, 1, 1, 1, 4]) / 4)),
    ],
)
def test_r2_equals_a_run_worked_on_paper(loss, losses):
    """With a constant input each member is a weighted mean. The first, 1, is off by 1 or by 4."""
    data = data_of(np.zeros((5, 1)), [0, 0, 0, 0, 5], classes=0)
    model = AdaBoost(base=Linear(), members=2, loss=loss, learning_rate=0.1).fit(data, Run())
    beta = losses.mean() / (1 - losses.mean())
    assert model.facts["errors"][0] == pytest.approx(losses.mean())
    assert model.weights[0] == pytest.approx(-0.1 * np.log(beta))
    second = np.average(data.y, weights=beta ** (0.1 * (1 - losses)))
    assert [m.predict(data.dense())[0, 0] for m in model.members] == pytest.approx([1, second])


@pytest.mark.parametrize("resample", [False, True])
def test_r2_answers_the_weighted_median_and_beats_its_base(resample):
    x = np.random.default_rng(0).uniform(-3, 3, (400, 2))
    data, base = data_of(x, np.sin(x[:, 0]) + x[:, 1], classes=0), Cart(max_depth=3)
    model = AdaBoost(base=base, members=20, resample=resample).fit(data, Run())
    answers = np.hstack([member.predict(data.dense()) for member in model.members])
    medians = np.quantile(answers, 0.5, axis=1, weights=model.weights, method="inverted_cdf")
    np.testing.assert_array_equal(model.predict(data.dense())[:, 0], medians)
    alone = base.fit(data, Run()).predict(data.dense())[:, 0]
    assert np.std(medians - data.y) < 0.7 * np.std(alone - data.y)


@pytest.mark.parametrize(("classes", "rate"), [(2, 1), (4, 1), (4, 0.5)])
def test_samme_equals_scikit_learn(classes, rate):
    rng = np.random.default_rng(0)
    x = rng.integers(20, size=(2000, 4))
    signal = x @ [1, 0.7, 0.5, 0] + 3 * rng.normal(size=2000)
    y = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
    stump = DecisionTreeClassifier(max_depth=1)
    peer = AdaBoostClassifier(stump, n_estimators=25, learning_rate=rate).fit(x, y)
    data = data_of(x, y)
    model = AdaBoost(base=STUMP, members=25, learning_rate=rate).fit(data, Run())
    assert model.facts["errors"] == pytest.approx(peer.estimator_errors_)
    assert model.weights == pytest.approx(peer.estimator_weights_)
    assert model.facts["training_errors"] == pytest.approx(1 - np.array([*peer.staged_score(x, y)]))
    np.testing.assert_array_equal(model.predict(data.dense()).argmax(axis=1), peer.predict(x))


@pytest.mark.parametrize(
    ("data", "learner", "reason"),
    [
        (line([0] * 5 + [1] * 5), AdaBoost(base=STUMP), "perfect_member"),
        (line(np.arange(10) / 3, classes=0), AdaBoost(base=Linear()), "perfect_member"),
        (data_of(np.zeros((4, 1)), [0, 1, 0, 1]), AdaBoost(), "useless_member"),
        (data_of(np.zeros((4, 1)), [0, 1, 1, 1]), AdaBoost(), "useless_member"),
        (line(np.arange(50) // 10), AdaBoost(base=STUMP, variant="m1"), "useless_member"),
    ],
)
def test_a_perfect_or_useless_member_ends_the_fit_with_a_usable_model(data, learner, reason):
    run = Run()
    model = learner.fit(data, run)
    assert (len(model.members), model.facts["stopped"]) == (1, reason)
    assert "1 of 50 members" in run.warnings[0].message
    ours, alone = model.predict(data.dense()), model.members[0].predict(data.dense())
    expected = np.eye(data.shape.classes)[alone.argmax(axis=1)] if data.shape.classes else alone
    np.testing.assert_array_equal(ours, expected)


def test_a_mistake_on_a_row_of_almost_no_weight_gives_a_finite_say():
    data = line([0, 0, 1, 1, 0], weights=[1, 1, 1, 1, 1e-310])
    model = AdaBoost(base=STUMP, members=5, learning_rate=2).fit(data, Run())
    assert np.isfinite(model.weights).all()
    assert model.predict(data.dense())[:4].argmax(axis=1).tolist() == [0, 0, 1, 1]


def test_samme_goes_on_where_m1_cannot():
    model = AdaBoost(base=STUMP).fit(line(np.arange(50) // 10), Run())
    assert len(model.members) == 50
    assert model.facts["training_errors"][-1] < model.facts["training_errors"][0] == 0.6


def test_a_weight_is_a_count():
    rng = np.random.default_rng(0)
    x, counts = rng.integers(30, size=(200, 2)), rng.integers(4, size=200)
    y = x.sum(axis=1) + 5 * rng.normal(size=200) > 30
    both = data_of(x, y, weights=counts), data_of(x.repeat(counts, axis=0), y.repeat(counts))
    weighted, repeated = (AdaBoost(base=STUMP, members=10).fit(each, Run()) for each in both)
    assert weighted.weights == pytest.approx(repeated.weights)

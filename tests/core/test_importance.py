"""Importance and partial dependence: against scikit-learn, known truths and pure noise."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import signal
from sklearn import inspection
from sklearn.linear_model import LinearRegression

from core.assess.folds import Pool
from core.assess.goal import Goal
from core.assess.validation import Group, Holdout, KFold, Time
from core.explain.dependence import partial_dependence
from core.explain.importance import permutation_importance
from core.explain.results import Importance
from core.learners.linear.regression import Linear
from core.learners.mars import Mars
from core.learners.tree.cart import Cart
from core.learners.tree.gbdt import Gbdt
from core.run import Run
from core.training import fit_folds, prepare, train
from tests.core.support import mixed_table, roles_of, table_of


def folded(table, learner, validation, task="regression", features=None):
    roles = roles_of(table.select([*features, "y"]) if features else table, "y", task)
    prepared = prepare(table, roles, Goal(validation=validation), Run())
    return prepared.schema, prepared.data, fit_folds(prepared, learner, Run())


def dependence_of(table, learner, task="regression"):
    found = train(table, roles_of(table, "y", task), learner, Goal(validation=Holdout()), Run())
    return {(each.feature, each.part): each for each in found.assessment.dependence}


def test_importance_is_scikit_learns():
    x = np.random.default_rng(0).normal(size=(5000, 4))
    y = x @ [3, 1, 0, 1]
    table = table_of(a=x[:, 0], b=x[:, 1], c=x[:, 2], y=y)
    schema, data, [fold] = folded(table, Linear(), Holdout())
    peer = LinearRegression().fit(np.delete(x[:, :3], fold.rows, 0), np.delete(y, fold.rows))
    held = x[fold.rows, :3], y[fold.rows]
    options = {"scoring": "neg_root_mean_squared_error", "random_state": 0}
    theirs = inspection.permutation_importance(peer, *held, **options).importances_mean
    ours = permutation_importance(schema, Pool.of(data, [fold], Run().rng()), Run())
    assert [each.value for each in ours] == pytest.approx(theirs, rel=0.04, abs=1e-3)
    assert [each.low > 0 for each in ours] == [True, True, False]
    assert ours == permutation_importance(
        schema, Pool.of(data, [fold], Run().rng()), Run(threads=3)
    )


@pytest.mark.parametrize(
    "validation", [KFold(), Holdout(), Group(column="key"), Time(column="key")]
)
def test_intervals_tell_a_real_feature_from_noise(validation):
    rng, real, false = np.random.default_rng(0), [], []
    for _ in range(25):
        values, key = rng.normal(size=(10, 300)), np.arange(300)
        if isinstance(validation, Group):
            key = key // 6
            values = 0.5 * values + rng.normal(size=(10, 50))[:, key]
        elif isinstance(validation, Time):
            values = signal.lfilter([0.7], [1, -0.7], values)
        features = {f"x{j}": each for j, each in enumerate(values[1:])}
        table = table_of(**features, key=key, y=values[0] + 1.5 * values[1])
        schema, data, folds = folded(table, Linear(), validation, features=features)
        for each in permutation_importance(
            schema, Pool.of(data, folds, Run().rng()), Run(), seconds=1e-3
        ):
            (real if each.feature == "x0" else false).append(each.low > 0)
    assert np.mean(real) >= 0.95
    assert np.mean(false) <= 0.04


class Counting:
    def __init__(self, model):
        self.model, self.save, self.rows = model, model.save, 0

    def predict(self, inputs):
        self.rows += inputs.shape[1]
        return self.model.predict(inputs)


def test_of_very_many_features_those_that_matter_are_found_within_the_budget():
    x = np.random.default_rng(0).normal(size=(2000, 500))
    y = x[7] + x[1234] * (x[7] > 0) + x[1999]
    table = table_of(**{f"x{j}": each for j, each in enumerate(x)}, y=y)
    schema, data, [fold] = folded(table, Mars(degree=2, max_terms=9), Holdout())
    counted = type(fold)(**vars(fold) | {"model": Counting(fold.model)})
    found = permutation_importance(
        schema, Pool.of(data, [counted], Run().rng()), Run(), seconds=0.01
    )
    assert {each.feature for each in found[:3]} == {"x7", "x1234", "x1999"}
    assert len(found) <= 64
    assert counted.model.rows < 20_000


def test_dependence_has_the_true_shape_in_the_users_own_terms():
    rng = np.random.default_rng(0)
    size, days = rng.uniform(-2, 2, 4000), rng.integers(730, size=4000)
    colour = rng.choice(["red", "blue", "teal"], 4000, p=[0.2, 0.5, 0.3])
    day = np.datetime64("2024-01-01", "us") + days * np.timedelta64(1, "D")  # a Monday
    rare = np.where(rng.random(4000) < 0.95, 0, rng.uniform(1, 9, 4000))
    y = size**2 + 2 * (colour == "red") + 3 * (days % 7 == 5) + 2 * (days >= 366) + rare
    table = table_of(size=size, colour=colour, day=day, rare=rare, same=np.ones(4000), y=y)
    found = dependence_of(table, Gbdt(members=60, learning_rate=0.3, early_stopping=False))
    parts = [("size", None), ("colour", None), ("day", None), ("day", "weekday"), ("rare", None)]
    assert found.keys() == set(parts)
    by_size, by_colour, trend, weekly, by_rare = (found[each] for each in parts)

    def assert_shape(each, truth):
        assert np.ptp(np.subtract(each.curves[0].means, truth)) < 0.15 * np.ptp(truth)

    assert_shape(by_size, np.square(by_size.values))
    assert (by_colour.type, by_colour.values) == ("category", ["blue", "teal", "red"])
    assert_shape(by_colour, [0, 0, 2])
    assert (trend.type, trend.values[0][:7]) == ("date", "2024-01")
    assert_shape(trend, [2 * (each >= "2025") for each in trend.values])
    assert weekly.values == [1, 2, 3, 4, 5, 6, 7]
    assert_shape(weekly, [0, 0, 0, 0, 0, 3, 0])
    assert len(by_rare.values) == 16
    assert_shape(by_rare, by_rare.values)


def test_dependence_is_the_mean_prediction_with_one_value_for_all():
    schema, data, [fold] = folded(mixed_table(100), Linear(), Holdout(), "classification")
    asked = [Importance(feature="size", value=1)]
    [found] = partial_dependence(schema, data, fold.model, asked, None, Run())
    assert [curve.label for curve in found.curves] == list(schema.classes)
    inputs = data.dense()
    for at, value in enumerate(found.values):
        inputs[0] = value
        means = fold.model.predict(inputs).mean(axis=0)
        assert [curve.means[at] for curve in found.curves] == pytest.approx(means)


def test_dependence_shows_the_positive_class_or_a_few_of_many():
    x = np.random.default_rng(0).random(2000)
    two = dependence_of(table_of(x=pa.array(x > 0.5), y=x > 0.5), Cart(), "classification")[
        "x", None
    ]
    [curve] = two.curves
    assert (curve.label, curve.means) == (True, [float(each) for each in two.values])
    many = dependence_of(table_of(x=x, y=np.floor(100 * x)), Cart(), "classification")["x", None]
    assert [max(curve.means) for curve in many.curves] == [1.0] * 10


def test_a_wide_table_keeps_its_rare_flags_that_matter():
    flags = (np.random.default_rng(0).random((600, 2000)) < 0.02).astype(float)
    table = table_of(**{f"x{j}": each for j, each in enumerate(flags)}, y=flags[::100].sum(axis=0))
    schema, data, folds = folded(table, Cart(), Holdout())
    found = permutation_importance(schema, Pool.of(data, folds, Run().rng()), Run())
    assert len(found) < 600
    assert {each.feature for each in found[:6]} == {f"x{j}" for j in range(0, 600, 100)}

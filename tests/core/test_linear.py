"""Least squares, ridge and logistic regression against scikit-learn's."""

import json
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from core.data.table import encode_table
from core.learners.linear import logistic
from core.learners.linear.lda import Lda
from core.learners.linear.regression import Linear
from core.learners.svm import Svm
from core.run import Run
from tests.core.support import data_of, public_data, roles_of, table_of


def mixed(classes, rows=600, values=4, seed=0):
    """Three numbers and two categories, with missing values and weights."""
    rng = np.random.default_rng(seed)
    x = np.column_stack(
        [rng.normal([0, 50, 0], [1, 9, 0.01], (rows, 3)), rng.integers([3, values], size=(rows, 2))]
    )
    y = x[:, 0] + x[:, 1] / 9 + (x[:, 3] == 1) + np.sin(x[:, 4]) + rng.normal(size=rows)
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    x[:, 1::2][rng.random((rows, 2)) < 0.1] = np.nan
    return data_of(x, y, [0, 0, 0, 3, values], classes, rng.integers(1, 4, size=rows))


def matrix(data):
    """The design written out in full, as a peer needs it."""
    parts = []
    for column, count in zip(data.columns, data.shape.categories, strict=True):
        known = ~np.isnan(column)
        if count:
            parts.append(column[:, None] == np.arange(count))
        else:
            gaps = column - np.average(column[known], weights=data.weights[known])
            spread = np.sqrt(np.average(gaps[known] ** 2, weights=data.weights[known]))
            parts.append(np.nan_to_num(gaps / spread))
        parts += [] if known.all() else [~known]
    return np.column_stack(parts)


def answers(learner, data):
    run = Run(threads=2)
    model = learner.fit(data, run)
    assert not run.warnings
    return model.predict(data.dense())


@pytest.mark.parametrize(("ridge", "values"), [(0, 4), (30, 4), (1, 1200)])
def test_regression_equals_scikit_learn(ridge, values):
    data = mixed(0, 2000, values)
    peer = Ridge(ridge) if ridge else LinearRegression()
    expected = peer.fit(matrix(data), data.y, data.weights).predict(matrix(data))
    np.testing.assert_allclose(answers(Linear(ridge=ridge), data)[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(("ridge", "values"), [(0.01, 4), (1, 4), (1, 1200)])
def test_logistic_regression_equals_scikit_learn(classes, ridge, values):
    data = mixed(classes, 2000, values)
    x = sparse.csr_array(matrix(data))
    peer = LogisticRegression(C=1 / ridge, solver="newton-cg", tol=1e-10)
    expected = peer.fit(x, data.labels, data.weights).predict_proba(x)
    np.testing.assert_allclose(answers(Linear(ridge=ridge), data), expected, atol=2e-3)


@pytest.mark.parametrize("numbers", [70, 150])
def test_many_numbers_give_scikit_learns_answers(numbers):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(1100, numbers)), rng.integers(3, size=1100)
    y = x[:, 0] - x[:, -1] + rng.normal(size=1100)
    values, signs = data_of(x, y, classes=0, weights=weights), data_of(x, y > 0, weights=weights)
    x, peer = matrix(values), LogisticRegression(solver="newton-cholesky", tol=1e-10)
    expected = Ridge(1).fit(x, y, weights).predict(x)
    np.testing.assert_allclose(answers(Linear(ridge=1), values)[:, 0], expected, atol=1e-9)
    expected = peer.fit(x, y > 0, weights).predict_proba(x)
    np.testing.assert_allclose(answers(Linear(), signs), expected, atol=2e-3)


def test_least_squares_equals_r(shared):
    results = json.loads((shared / "data/reference/summary.json").read_text())["earth"]["results"]
    for name in ["concrete", "diamonds", "ozone", "trees"]:  # those that R used whole
        data = public_data(shared, name)[1]
        r2 = 1 - np.mean((answers(Linear(), data)[:, 0] - data.y) ** 2) / data.y.var()
        assert r2 == pytest.approx(results[name]["linear_regression_rsq"], abs=1e-9)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_structure_gives_the_predictions_in_the_users_units(task):
    size, kind = [3.0, 5, None, 11, 2, 8, 4] * 6, ["a", "b", None] * 14
    y = np.random.default_rng(0).normal(size=42)
    table = table_of(size=size, kind=kind, y=y if task == "regression" else y > 0)
    schema, data, _ = encode_table(table, roles_of(table, "y", task))
    model = Linear().fit(data, Run())
    [score] = model.structure(schema)["scores"]
    sizes, kinds = score["coefficients"].values()
    found = score["intercept"] + np.array(
        [
            (sizes["slope"] * a if a else sizes["unknown"])
            + kinds["values"].get(b, kinds["unknown"])
            for a, b in zip(size, kind, strict=True)
        ]
    )
    found = found if task == "regression" else 1 / (1 + np.exp(-found))
    np.testing.assert_allclose(found, model.predict(data.dense())[:, -1], atol=1e-12)


def test_the_default_is_least_squares_only_where_rows_are_enough():
    x = np.random.default_rng(0).normal(size=(20, 30))
    for inputs, ridge in ((4, 0), (5, 1), (30, 1)):
        model = Linear().fit(data_of(x[:, :inputs], x[:, 0], classes=0), Run())
        assert Linear().resolved(model).ridge == ridge


@pytest.mark.parametrize(
    ("learner", "classes"), [(Linear(ridge=0), 0), (Linear(ridge=0), 3), (Lda(), 3)]
)
def test_copied_constant_and_rescaled_columns_change_nothing(learner, classes):
    data = mixed(classes)
    a, c = data.columns[0], data.columns[2]
    plain = data_of(np.column_stack([a, c]), data.y, classes=classes)
    odd = np.column_stack([a * 1e300, c * 1e-200, a + 7 * c + 1e4, np.full(data.rows, 0.1)])
    found = answers(learner, data_of(odd, data.y, classes=classes))
    np.testing.assert_allclose(found, answers(learner, plain), atol=1e-4)


@pytest.mark.parametrize("learner", [Linear(ridge=0), Linear(), Lda(), Lda(shrinkage=1)])
def test_separable_and_absent_classes_are_answered(learner):
    y = np.repeat([0, 1, 3], 20)
    data = data_of(np.column_stack([np.arange(60), y]), y, [0, 4], classes=5)
    found = answers(learner, data)
    np.testing.assert_array_equal(found.argmax(axis=1), y)
    assert not found[:, [2, 4]].any()


@pytest.mark.parametrize(("learner", "classes"), [(Linear(), 0), (Linear(), 2), (Lda(), 2)])
def test_thousands_of_categories_are_learned_in_little_memory(learner, classes):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(10_000, size=100_000), rng.normal(size=100_000)])
    y = rng.normal(size=10_000)[x[:, 0].astype(int)] + 0.3 * x[:, 1]
    data = data_of(x, y > 0 if classes else y, [10_000, 0], classes)
    answers(learner, mixed(classes, values=1200))  # imports and compiles
    tracemalloc.start()
    found = answers(learner, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # a matrix of categories by categories would take 800 MB
    assert np.corrcoef(found[:, -1], data.y)[0, 1] > 0.85


def test_stopping_short_is_warned_of(monkeypatch):
    monkeypatch.setattr(logistic, "MAX_STEPS", 2)
    run = Run()
    Linear().fit(mixed(5), run)
    assert [each.code for each in run.warnings] == ["not_converged"]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svm_regression_resists_outliers_in_the_target_better(kernel):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3))
    truth = x @ [2, -1, 0.5]
    y = truth + 0.2 * rng.normal(size=600) + 40 * (rng.random(600) < 0.05)
    data = data_of(x, y, classes=0)
    svm, line = (
        np.sqrt(np.mean((each.fit(data, Run()).predict(data.dense())[:, 0] - truth) ** 2))
        for each in (Svm(kernel=kernel), Linear())
    )
    print(f"RMSE from the true line: svm {svm:.2f}, linear {line:.2f}")
    assert svm < line / 2

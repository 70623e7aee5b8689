"""`svm` against libsvm, on the same inputs and parameters."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR

from core.data.table import encode_table
from core.learners.svm import Svm
from core.run import Run
from tests.core.support import data_of, mixed_table, public_data, roles_of

KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "rbf", "C": 10.0, "gamma": 0.03},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 3, "coef0": 1.0},
    {"kernel": "poly", "degree": 2, "coef0": 0.0},
]
every_kernel = pytest.mark.parametrize("given", KERNELS, ids=str)


def standardised(values, weights):
    known = ~np.isnan(values)
    mean = np.average(values[known], weights=weights[known])
    deviation = np.sqrt(np.average((values[known] - mean) ** 2, weights=weights[known]))
    return np.nan_to_num((values - mean) / (deviation or 1)), mean, deviation


def one_hot(data):
    """The inputs as the manual describes them, made without the product's own scaling."""
    return np.column_stack(
        [
            np.eye(count + 1)[np.nan_to_num(column, nan=count).astype(int)]
            if count
            else standardised(column, data.weights)[0]
            for column, count in zip(data.columns, data.shape.categories, strict=True)
        ]
    )


def compare(data, given):
    """The dual objectives' ratio, the share of predictions that agree, and the supports' ratio."""
    model = Svm(probability=False, **given).fit(data, Run(threads=2))
    x, answers = one_hot(data), model.predict(data.dense())
    given = {"gamma": 1 / data.shape.inputs} | given
    if data.shape.classes:
        y, peer = 2 * data.y - 1, SVC(**given).fit(x, data.y, data.weights)
        agree = answers.argmax(axis=1) == peer.predict(x)
    else:
        y, mean, deviation = standardised(data.y, data.weights)
        peer = SVR(**given).fit(x, y, data.weights)
        agree = np.abs((answers[:, 0] - mean) / deviation - peer.predict(x)) < 0.01
    ratio = None
    if data.shape.classes <= 2:
        b, used = peer.dual_coef_[0], peer.support_
        matrix = pairwise_kernels(x[used], metric=peer.kernel, filter_params=True, **given)
        tube = 0 if data.shape.classes else 0.1 * np.abs(b).sum()
        ratio = model.figures[3, 0] / (b @ y[used] - tube - b @ matrix @ b / 2)
    assert model.summary.converged
    return ratio, agree.mean(), model.summary.support_vectors / len(peer.support_)


def check(data, given):
    ratio, agreement, supports = compare(data, given)
    assert ratio is None or ratio == pytest.approx(1, abs=1e-3)
    assert agreement >= 0.995
    if given["kernel"] != "linear":  # where many sets of multipliers give the one best plane
        assert supports == pytest.approx(1, abs=0.05)


def mixed(rows, classes):
    task = "classification" if classes else "regression"
    table = mixed_table(rows, task)
    data = encode_table(table, roles_of(table, "y", task))[1]
    y = data.y > 0 if classes == 2 else data.y
    weights = np.random.default_rng(0).integers(1, 4, rows)
    return data_of(data.dense().T, y, data.shape.categories, classes, weights)


@every_kernel
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("rows", [300, 2200])
def test_agrees_on_weighted_mixed_rows(given, classes, rows):
    check(mixed(rows, classes), given)


@every_kernel
@pytest.mark.parametrize("name", ["credit-g", "spam", "satellite", "concrete"])
def test_agrees_on_public_tables(shared, given, name):
    check(public_data(shared, name)[1], given)


def test_agrees_where_coordinate_descent_is_slow(shared):
    data = public_data(shared, "california")[1]
    rows = np.sort(np.random.default_rng(0).permutation(data.rows)[:5000])
    check(data.subset(rows), {"kernel": "linear"})


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_as_good_as_the_peers(classes):
    data = mixed(3000, classes).reweighted(np.ones(3000))
    x, train, test = one_hot(data), np.arange(1000), np.arange(1000, 3000)
    ours = Svm().fit(data.subset(train), Run()).predict(data.dense(test))
    peer = CalibratedClassifierCV(SVC(gamma=1 / data.shape.inputs), ensemble=False)
    theirs = peer.fit(x[train], data.y[train]).predict_proba(x[test])
    assert log_loss(data.y[test], ours) < 1.03 * log_loss(data.y[test], theirs)
    assert ours.mean(axis=0) == pytest.approx(np.bincount(data.labels[train]) / 1000, abs=0.04)

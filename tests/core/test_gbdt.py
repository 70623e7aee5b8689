"""`gbdt` against other implementations, and each loss against what it is meant to find."""

import tracemalloc

import numpy as np
import pytest
from numba import njit
from pydantic import ValidationError
from sklearn.ensemble import HistGradientBoostingRegressor

from core.errors import InvalidInput, OutOfTime
from core.learners import Gbdt
from core.learners.tree.gbdt import members
from core.learners.tree.gbdt.losses import quantile
from core.run import Run
from core.saved import pack
from tests.core.support import data_of
from tests.core.test_tree import noisy


def plain(**changes):
    """Nothing random, and nothing held out."""
    settings = {"members": 10, "learning_rate": 0.3, "max_leaves": 8, "min_leaf": 20, "l2": 1}
    return Gbdt(**settings | {"row_share": 1, "input_share": 1, "early_stopping": False} | changes)


def fitted(learner, x, y, classes=0, run=None, **options):
    """The predictions for the training rows."""
    data = data_of(x, y, classes=classes, **options)
    return learner.fit(data, run or Run()).predict(data.dense()).squeeze()


@pytest.mark.parametrize("rows", [2000, 20_000])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_squared_loss_equals_scikit_learn(rows, missing):
    x, y, _ = noisy(0, 0, rows, missing)
    peer = HistGradientBoostingRegressor(
        max_iter=10, learning_rate=0.3, max_leaf_nodes=8, l2_regularization=1, early_stopping=False
    )
    ours = fitted(plain(), x, y, run=Run(threads=2))
    np.testing.assert_allclose(ours, peer.fit(x, y).predict(x), atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "values", "zeros"),
    [
        pytest.param(9001, [2, 3, 5, 9, 17, 30, 200] * 3, 0, id="in pairs"),
        pytest.param(9001, [2, 7, 250] * 20, 0, id="in bands"),
        pytest.param(9001, [250] * 40, 0.9, id="sparse"),
        pytest.param(700, [250] * 90, 0, id="counted again"),
    ],
)
def test_each_way_to_count_equals_scikit_learn_on_any_threads(rows, values, zeros):
    rng = np.random.default_rng(0)
    x = rng.integers(values, size=(rows, len(values))) * (rng.random((rows, len(values))) >= zeros)
    y = x / values @ rng.normal(size=len(values)) + rng.normal(size=rows) / 4
    x = np.where(rng.random(x.shape) < 0.02, np.nan, x)
    peer = HistGradientBoostingRegressor(
        max_iter=2, learning_rate=0.3, max_leaf_nodes=12, l2_regularization=1, early_stopping=False
    )
    alone, *shared = (fitted(plain(members=2, max_leaves=12), x, y, run=Run(n)) for n in (1, 2, 3))
    np.testing.assert_allclose(alone, peer.fit(x, y).predict(x), atol=1e-4)
    np.testing.assert_array_equal(shared, [alone, alone])


@pytest.mark.parametrize("compresses", {False, members._COMPRESSES})
def test_rows_are_listed_with_or_without_the_processors_help(compresses, monkeypatch):
    monkeypatch.setattr(members, "_COMPRESSES", compresses)
    bits = np.random.default_rng(0).random((2, 6400)) < np.linspace(-0.1, 1.1, 6400)
    words, rows = np.packbits(bits, 1, "little").view(np.uint64), np.empty(6464, np.uint32)
    count = njit(members.listed.py_func)(*words, slice(0, 100), rows)
    np.testing.assert_array_equal(rows[:count], np.flatnonzero(bits.all(0)))


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_equals_lightgbm(classes):
    lightgbm = pytest.importorskip("lightgbm")
    x, y, weights = noisy(1, classes, rows=3000)
    objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    settings = {"objective": objective, "num_class": classes if classes > 2 else 1, "verbose": -1}
    settings |= {"learning_rate": 0.3, "num_leaves": 6, "lambda_l2": 1, "num_threads": 1}
    settings |= {"min_data_in_leaf": 0, "min_data_in_bin": 1}
    peer = lightgbm.train(settings, lightgbm.Dataset(x, y, weight=weights), 5)
    ours = fitted(plain(members=5, max_leaves=6, min_leaf=1), x, y, classes, weights=weights)
    np.testing.assert_allclose(
        ours[:, 1] if classes == 2 else ours, peer.predict(x, num_threads=1), atol=1e-4
    )


@pytest.mark.parametrize(
    ("settings", "statistic"),
    [
        ({"loss": "squared"}, np.mean),
        ({"loss": "poisson"}, np.mean),
        ({"loss": "absolute"}, np.median),
        ({"loss": "quantile", "quantile": 0.9}, lambda y: np.quantile(y, 0.9)),
        ({"loss": "quantile", "quantile": 0.2}, lambda y: np.quantile(y, 0.2)),
    ],
)
@pytest.mark.parametrize("early_stopping", [False, True])
def test_each_loss_finds_its_statistic(settings, statistic, early_stopping):
    rng = np.random.default_rng(0)
    group = rng.integers(4, size=10_000)
    y = rng.exponential(1 + 3 * group)
    learner = plain(members=100, early_stopping=early_stopping, **settings)
    found = fitted(learner, group[:, None], y, categories=[4])
    for each in range(4):
        expected = statistic(y[group == each])
        assert found[group == each] == pytest.approx(expected, rel=0.3 if early_stopping else 0.01)


def test_huber_and_absolute_loss_resist_outliers():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, size=(3000, 1))
    truth = np.sin(x[:, 0])
    y = truth + rng.normal(size=3000) / 10 + 1e4 * (rng.random(3000) < 0.03)
    errors = {
        loss: np.abs(fitted(Gbdt(loss=loss), x, y) - truth).mean()
        for loss in ("huber", "absolute", "squared")
    }
    assert max(errors["huber"], errors["absolute"]) < 0.05
    assert errors["squared"] > 10


@pytest.mark.parametrize("seed", range(20))
def test_the_weighted_quantile_equals_numpy(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(20, size=rng.integers(1, 200)) / 4
    weights, level = rng.integers(4, size=len(values)) + (values == values[0]) * 1.0, rng.random()
    expected = np.quantile(values, level, weights=weights, method="inverted_cdf")
    assert quantile(values, weights, level) == expected


def test_fixed_point_holds_for_a_million_rows():
    rng = np.random.default_rng(0)
    group = rng.integers(8, size=1_000_000)
    y = group + rng.normal(size=len(group))
    found = fitted(plain(members=1, learning_rate=1, l2=0), group[:, None], y, run=Run(threads=3))
    means = np.bincount(group, y) / np.bincount(group)
    np.testing.assert_allclose(found, means[group], atol=1e-4)


def test_fixed_point_holds_beside_a_huge_outlier():
    group = np.r_[np.arange(10_000) % 4, np.full(20, 4)]
    y = np.where(group == 4, 1e12, group)
    found = fitted(plain(members=6, learning_rate=1, l2=0), group[:, None], y)
    np.testing.assert_allclose(found, y, atol=0.01, rtol=1e-9)


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_threads_that_share_a_tree_do_not_change_it(loss):
    x, y, weights = noisy(0, 0, rows=30_000, missing=0.1)
    data = data_of(x, y, classes=0, weights=weights)
    learner = plain(members=30, row_share=0.7, input_share=0.7, loss=loss)
    assert len({pack(learner.fit(data, Run(threads)).save()) for threads in (1, 2, 2, 4)}) == 1
    with pytest.raises(OutOfTime):  # and the helpers are let go
        learner.fit(data, Run(threads=2, deadline=0))


def test_a_weight_counts_as_that_many_rows():
    x, y, _ = noisy(0, classes=2)
    counts = np.random.default_rng(0).integers(1, 4, size=len(y))
    weighted = fitted(plain(), x, y, 2, weights=counts).repeat(counts, axis=0)
    repeated = fitted(plain(), x.repeat(counts, axis=0), y.repeat(counts), 2)
    np.testing.assert_allclose(weighted, repeated, atol=1e-4)


def test_stops_early_on_noise_and_warns_when_it_could_not():
    rng = np.random.default_rng(0)
    x, run = rng.normal(size=(300, 5)), Run()
    assert fitted(Gbdt(), x, rng.integers(2, size=300), 2, run).std() < 0.1
    assert not run.warnings
    fitted(Gbdt(members=10), x, x[:, 0], run=run)
    assert [warning.code for warning in run.warnings] == ["not_converged"]


@pytest.mark.parametrize("count", [200, 2000])
def test_many_categories_help_when_they_matter_and_do_no_harm_otherwise(count):
    rng = np.random.default_rng(0)
    codes, number = rng.integers(count, size=(2, 30_000)), rng.normal(size=30_000)
    x, y = np.column_stack([*codes, number]), number + rng.normal(size=30_000) / 2
    known = np.sqrt(0.25 + 1.25 * count / 20_000)  # the noise, and the error of a category's mean
    for effects, bound in ((rng.normal(size=count), 1.06 * known), (np.zeros(count), 0.51)):
        data = data_of(x, y + effects[codes[0]], [count, count, 0], classes=0)
        model, test = Gbdt().fit(data.subset(np.arange(20_000)), Run()), np.arange(20_000, 30_000)
        assert np.std(model.predict(data.dense(test))[:, 0] - data.y[test]) < bound


@pytest.mark.parametrize("count", [1000, 2500])
def test_the_groups_of_rare_categories_do_not_give_a_class_away(count):
    """Means of a few classes tie, so even their rounding must not depend on the row's own."""
    rng = np.random.default_rng(0)
    codes, number = rng.integers(count, size=(8000, 3)), rng.normal(size=8000)
    y, test = (number + rng.normal(size=8000) > 1.5).astype(int), np.arange(3000, 8000)

    def log_loss(data):
        model = Gbdt().fit(data.subset(np.arange(3000)), Run())
        return -np.log(model.predict(data.dense(test))[np.arange(len(test)), y[test]]).mean()

    with_codes = data_of(np.column_stack([codes, number]), y, [count] * 3 + [0])
    assert log_loss(with_codes) < 1.03 * log_loss(data_of(number[:, None], y))


def test_the_resolved_learner_gives_the_same_model_and_no_warning():
    x, y, _ = noisy(0, 0)
    data, run = data_of(x, y, classes=0), Run()
    model = Gbdt().fit(data, run)
    again = Gbdt.model_validate_json(Gbdt().resolved(model).model_dump_json()).fit(data, run)
    assert not run.warnings
    assert pack(again.save()) == pack(model.save())


def test_many_leaves_on_a_wide_table_keep_few_histograms():
    x = np.random.default_rng(0).normal(size=(300, 600))
    data, learner = data_of(x, x[:, 0], classes=0), plain(members=1, max_leaves=1024, min_leaf=1)
    learner.fit(data, Run())  # compiles
    tracemalloc.start()
    learner.fit(data, Run())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * x.nbytes


def test_too_many_leaves_are_refused(monkeypatch):
    x = np.random.default_rng(0).normal(size=(300, 6))
    monkeypatch.setattr("core.learners.tree.model.MAX_LEAVES", 50)
    with pytest.raises(InvalidInput, match="more than 50 leaves"):
        fitted(plain(), x, x[:, 0])


def test_what_cannot_work_is_refused():
    with pytest.raises(ValidationError, match="quantile applies only"):
        Gbdt(quantile=0.9)
    assert "'huber'" in Gbdt(loss="huber").conflict("classification")
    assert Gbdt(loss="log").conflict("classification") is None
    with pytest.raises(InvalidInput, match="does not suit regression"):
        fitted(Gbdt(loss="log"), [[0], [1]], [0, 1])
    with pytest.raises(InvalidInput, match="found -2"):
        fitted(Gbdt(loss="poisson"), [[0], [1]], [-2, 1])


def test_nearly_separable_classes_stop_once_the_loss_only_creeps(monkeypatch):
    x = np.random.default_rng(0).normal(size=(8000, 2))
    data, learner = data_of(x, x[:, 0] + x[:, 1] > 0), Gbdt(max_leaves=4)
    rounds, loss = learner.fit(data, Run()).curve[-1]
    monkeypatch.setattr("core.learners.tree.gbdt.boost._MOST_PROGRESS", 1e-4)
    longer, least = learner.fit(data, Run()).curve[-1]
    assert rounds < 0.75 * longer
    assert loss < least + 0.005  # of the loss before any tree

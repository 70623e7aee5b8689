"""`tree` against scikit-learn and against brute force, and the walk against a naive twin."""

import itertools

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from core.data.table import encode_table
from core.learners import C45, Cart, Forest, Gbdt, Id3
from core.learners.tree.nodes import BLENDS, MISSING_SECOND, SUBSET
from core.run import Run
from tests.core.support import data_of, mixed_table, roles_of, table_of


def noisy(seed, classes, rows=2000, missing=0.0):
    """Fewer values than bins, so that binning loses nothing; weights that leave no ties."""
    rng = np.random.default_rng(seed)
    x = rng.integers(200, size=(rows, 5)) / 8
    y = np.sin(x[:, 0] / 3) + x[:, 1] / 10 + (x[:, 2] > 9) + rng.normal(size=rows) / 2
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    x[rng.random(x.shape) < missing] = np.nan
    return x, y, 1 + rng.random(rows)


def loss(model, data):
    """Weighted squared error; for classes that is Gini impurity."""
    wanted = np.eye(data.shape.classes)[data.labels] if data.shape.classes else data.y[:, None]
    return data.weights @ ((model.predict(data.dense()) - wanted) ** 2).sum(axis=1)


def structure(table, task, learner):
    schema, data, _ = encode_table(table, roles_of(table, "y", task))
    return learner.fit(data, Run()).structure(schema)


@pytest.mark.parametrize("classes", [0, 2, 3, 11, 70])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("depth", [1, 4])
def test_equals_scikit_learn(classes, missing, depth):
    x, y, weights = noisy(classes, classes, missing=missing)
    data = data_of(x, y, classes=classes, weights=weights)
    ours = Cart(max_depth=depth, min_leaf=1).fit(data, Run())
    peer = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=depth)
    peer.fit(x, y, sample_weight=weights)
    rows = x if missing else x + 1 / 32  # between training values, where thresholds show
    theirs = peer.predict_proba(rows) if classes else peer.predict(rows)[:, None]
    np.testing.assert_allclose(ours.predict(rows.T.copy()), theirs, atol=1e-9)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("seed", range(4))
def test_finds_the_best_subset_of_categories(classes, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(8, size=400)  # 7 stands for missing
    y = rng.normal(size=8)[codes] + rng.normal(size=400)
    y = (y > 0).astype(float) if classes else y
    data = data_of(np.where(codes == 7, np.nan, codes)[:, None], y, [7], classes)
    subsets = (np.array([0, *bits])[codes] == 1 for bits in itertools.product([0, 1], repeat=7))
    best = min(y[s].var() * s.sum() + y[~s].var() * (~s).sum() for s in subsets if s.any())
    stump = Cart(max_depth=1, min_leaf=1).fit(data, Run())
    assert loss(stump, data) == pytest.approx(best * max(classes, 1))


def test_a_useless_column_of_many_categories_does_not_win_by_luck():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(200, size=1000), rng.normal(size=1000)])
    data = data_of(x, 0.3 * np.sign(x[:, 1]) + rng.normal(size=1000), [200, 0], classes=0)
    assert Cart(max_depth=1).fit(data, Run()).nodes.column[0] == 1


def test_nor_does_it_among_rows_that_an_ensemble_stresses():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(200, size=2000), rng.normal(size=2000)])
    data = data_of(x, 0.3 * np.sign(x[:, 1]) + rng.normal(size=2000), [200, 0], classes=0)
    stressed = data.reweighted(4.0 * (np.arange(2000) % 4 == 0))
    assert Cart(max_depth=1).fit(stressed, Run()).nodes.column[0] == 1


@pytest.mark.parametrize("classes", [2, 5, 300])
def test_a_full_tree_fits_its_rows(classes):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(1500, 60)), rng.integers(3000, size=1500)])
    x[rng.random(x.shape) < 0.05] = np.nan
    data = data_of(x, rng.integers(classes, size=1500), [0] * 60 + [3000], classes)
    assert loss(Cart().fit(data, Run()), data) == 0


def test_learns_xor():
    data = data_of([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert loss(Cart().fit(data, Run()), data) == 0


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_weight_counts_as_that_many_rows(task):
    table = mixed_table(600, task)
    data = encode_table(table, roles_of(table, "y", task))[1].subset(np.arange(600))
    counts = np.random.default_rng(0).integers(4, size=600)
    weighted = data_of(data.dense().T, data.y, data.shape.categories, data.shape.classes, counts)
    trees = [
        Cart(min_leaf=25).fit(each, Run())
        for each in (weighted, data.subset(np.arange(600).repeat(counts)))
    ]
    np.testing.assert_allclose(*(tree.predict(data.dense()) for tree in trees), atol=1e-9)
    assert trees[0].nodes.weight.min() >= 25


@pytest.mark.parametrize(
    "learner", [Cart(), Forest(members=5), Gbdt(members=20)], ids=lambda x: x.algorithm
)
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**1020])
def test_the_size_of_the_target_does_not_matter(learner, scale):
    x, y, _ = noisy(0, classes=0, rows=300)
    plain, scaled = (learner.fit(data_of(x, y * k, classes=0), Run()) for k in (1, scale))
    np.testing.assert_allclose(scaled.predict(x.T.copy()) / scale, plain.predict(x.T.copy()))


def test_weights_of_very_different_sizes():
    x, y, _ = noisy(0, classes=3)
    weights = 10.0 ** np.random.default_rng(0).uniform(-300, 4, len(y))
    data = data_of(x, y, weights=weights)
    assert loss(Cart().fit(data, Run()), data) < 1e-4 * weights.sum()


def test_what_training_never_saw_goes_to_the_heavier_side():
    for heavy in (0, 1):
        y = np.r_[np.full(30, heavy), np.full(10, 1 - heavy)]
        for categories, unseen in (([0], [np.nan]), ([3], [np.nan, 2])):
            tree = Cart().fit(data_of(y[:, None], y, categories), Run())
            assert np.all(tree.predict(np.array([unseen]))[:, heavy] == 1)


def test_reads_as_text_and_as_rules():
    size = [2.3] * 10 + [2.6] * 15 + [None] * 5
    colour = ["red"] * 10 + ["red", "green", "blue"] * 5 + ["red"] * 5
    y = [100.0] * 10 + [1.0, 2.5, 1.0] * 5 + [100.0] * 5
    found = structure(table_of(size=size, colour=colour, y=y), "regression", Cart())
    assert found["text"].splitlines() == [
        "(size <= 2.45 or missing): 100 (15.0)",
        "size > 2.45",
        "|   (colour in {red, blue} or missing): 1 (10.0)",
        "|   colour = green: 2.5 (5.0)",
    ]
    assert found["rules"][2]["text"] == "if size > 2.45 and colour = green then y = 2.5"
    assert (found["leaves"], found["size"], found["depth"]) == (3, 5, 2)


def test_being_missing_can_be_the_test():
    table = table_of(x=[1.0, 2.0, None, None], y=["a", "a", "b", "b"])
    text = structure(table, "classification", Cart())["text"]
    assert text == "x is missing: b (2.0)\nx is known: a (2.0)"


def test_a_large_tree_is_shown_from_the_top():
    rng = np.random.default_rng(0)
    table = table_of(**dict(zip("abcy", rng.normal(size=(4, 12_000)), strict=True)))
    found = structure(table, "regression", Cart(min_leaf=1))
    assert found["truncated"]
    assert 15_000 < len(found["nodes"]) < 20_002 < found["size"]
    assert sum(rule["weight"] for rule in found["rules"]) == 12_000


def naive_answer(nodes, lookups, node, row):
    answer, column, child = nodes.answer[node], nodes.column[node], nodes.child[node]

    def own():
        return nodes.values[answer] if answer >= 0 else np.eye(nodes.values.shape[1])[~answer]

    if column < 0:
        return own()
    value, test = row[column], nodes.test[node]
    if test & BLENDS:
        children = range(child, lookups.end[node])
        if np.isnan(value):
            blend = sum(nodes.weight[c] * naive_answer(nodes, lookups, c, row) for c in children)
            return blend / nodes.weight[node]
        taken = [c for c in children if lookups.low[c] < value <= lookups.high[c]]
        return naive_answer(nodes, lookups, taken[0], row) if taken else own()
    if test & SUBSET:
        group = 0 if np.isnan(value) else lookups.groups[lookups.first_group[column] + int(value)]
        side = np.unpackbits(nodes.sets[int(nodes.cut[node])], bitorder="little")[group]
    else:
        side = test & MISSING_SECOND if np.isnan(value) else value > nodes.cut[node]
    return naive_answer(nodes, lookups, child + int(side), row)


@pytest.mark.parametrize(
    "learner", [C45(), Id3(), Cart(), Forest(members=3)], ids=lambda x: x.algorithm
)
def test_the_walk_equals_a_naive_one(learner):
    table = mixed_table(5000)
    data = encode_table(table, roles_of(table, "y"))[1]
    model = learner.fit(data.subset(np.arange(300)), Run())
    trees, inputs = getattr(model, "trees", model), data.dense()
    expected = [
        np.mean([naive_answer(trees.nodes, trees.lookups, r, row) for r in trees.nodes.roots], 0)
        for row in inputs.T[::7]
    ]
    np.testing.assert_allclose(model.predict(inputs)[::7], expected, atol=1e-12)
    few = model.predict(inputs[:, :105:7].copy())  # which go abreast
    np.testing.assert_array_equal(few, model.predict(inputs)[:105:7])
    assert model.predict(inputs[:, :0].copy()).shape == (0, 3)

"""Per-row contributions: against Shapley's definition and LightGBM, and as a promise of all."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import logit, softmax

from core.data.table import encode_table
from core.errors import CorruptModel
from core.explain.background import make_background
from core.explain.explainer import Explainer
from core.learners import LEARNERS
from core.learners.ensemble.bagging import Bagging
from core.learners.ensemble.vote import Vote
from core.learners.linear import shapley as linear_shapley
from core.learners.linear.regression import Linear
from core.learners.mars import Mars
from core.learners.mlp import Mlp
from core.learners.svm import Svm
from core.learners.tree import shapley as tree_shapley
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart
from core.learners.tree.forest import Forest
from core.learners.tree.gbdt import Gbdt
from core.learners.tree.model import Trees
from core.learners.tree.nodes import Joiner, Lookups, Nodes
from core.learners.tree.shapley import TreeScores
from core.run import Run
from core.saved import Saved, pack, unpack
from core.warmup import warm_up
from tests.core.support import data_of, mixed_table, roles_of, table_of

GBDT, FOREST = Gbdt(members=8, early_stopping=False), Forest(members=4)


def explained(learner, table, task):
    schema, data, _ = encode_table(table, roles_of(table, "y", task))
    model = learner.fit(data, Run())
    return Explainer.of(schema, data, model, np.random.default_rng(0)), data


def table_for(kind):
    table = mixed_table(200, "classification" if kind == "three" else "regression")
    y = table["y"].to_numpy()
    y = y > 0.4 if kind == "two" else np.abs(y) if kind == "value" else None
    table = table if y is None else table.drop_columns("y").append_column("y", [y])
    return table, "regression" if kind == "value" else "classification"


def shapley(worth, players):
    """By the definition. `worth` takes a mask of the players that are known."""
    worths = {m: worth(np.array(m)) for m in itertools.product([False, True], repeat=players)}
    found = np.zeros(players)
    for mask, value in worths.items():
        for player in np.flatnonzero(~np.array(mask)):
            joined = worths[(*mask[:player], True, *mask[player + 1 :])]
            found[player] += (joined - value) / (players * math.comb(players - 1, sum(mask)))
    return found


@pytest.mark.parametrize("kind", ["value", "two", "three"])
@pytest.mark.parametrize(
    "learner",
    [
        *(each.variants()[0] for each in LEARNERS),
        Gbdt(members=5, loss="poisson"),
        Vote(learners=[Gbdt(members=5, loss="poisson"), Linear()]),
        Vote(learners=[Bagging(base=Linear(), members=2), GBDT, FOREST], weights=[1, 2, 3]),
        Vote(learners=[Svm(), GBDT, FOREST]),
    ],
    ids=lambda learner: learner.algorithm,
)
def test_contributions_add_up_to_the_score_whatever_the_batch(learner, kind):
    table, task = table_for(kind)
    if any(task not in each.tasks or each.conflict(task) for each in learner.nested(task)):
        return
    explainer, data = explained(learner, table, task)
    inputs = data.dense(np.arange(6))
    inputs[:2, 0] = inputs[:, 1] = np.nan
    outputs = explainer.model.predict(inputs)
    classes = np.arange(6) % outputs.shape[1]
    shares = explainer.shares(inputs, classes)
    totals = shares.sum(axis=1)
    if explainer.scale == "softmax_score":
        scores = [explainer.shares(inputs, np.full(6, each)).sum(axis=1) for each in range(3)]
        np.testing.assert_allclose(softmax(scores, axis=0).T, outputs, atol=1e-9)
    else:
        link = {"log_odds": logit, "log_value": np.log}.get(explainer.scale, np.asarray)
        np.testing.assert_allclose(totals, link(outputs[np.arange(6), classes]), atol=1e-9)

    loaded = Explainer.load(unpack(pack(explainer.save())), explainer.schema, explainer.model)
    np.testing.assert_array_equal(loaded.shares(inputs[:, 4:5], classes[4:5]), shares[4:5])


@pytest.mark.parametrize(
    ("learner", "kind", "scale", "method"),
    [
        (C45(), "three", "probability", "exact"),
        (Bagging(members=2), "two", "probability", "exact"),
        (Vote(learners=[GBDT, FOREST, Linear()]), "value", "value", "exact"),
        (Vote(learners=[GBDT, FOREST, Linear()]), "two", "probability", "rescaled"),
        (Vote(learners=[GBDT, Svm()], weights=[1, 0]), "two", "log_odds", "exact"),
        (Linear(), "three", "softmax_score", "exact"),
        (Bagging(members=2, combine="vote"), "two", "probability", "sampled"),
    ],
)
def test_the_answer_names_its_scale_and_method(learner, kind, scale, method):
    explainer, _ = explained(learner, *table_for(kind))
    assert (explainer.scale, explainer.method) == (scale, method)


@pytest.mark.parametrize("prune", [False, True])
def test_c45_gives_the_shapley_values_of_its_own_answers_to_missing_values(prune):
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.normal(size=(400, 3)), rng.integers(7, size=(400, 2))])
    y = (x[:, 0] * x[:, 1] > 0) * 1 + (x[:, 3] + x[:, 2] + rng.normal(size=400) > 3)
    x[rng.random(x.shape) < 0.1] = np.nan
    tree = C45(prune=prune).fit(data_of(x, y, [0, 0, 0, 8, 8]), Run())
    rows = rng.permuted(x, axis=0)[:25]
    rows[:5, 3:] = 7  # which no branch admits
    found = tree.additive().contributions(rows.T.copy(), np.tile([0.0, 1, 0], (25, 1)), None)
    for row, ours in zip(rows, found, strict=True):

        def worth(known, row=row):
            return tree.predict(np.where(known, row, np.nan)[:, None])[0, 1]

        np.testing.assert_allclose(ours, shapley(worth, 5), atol=1e-12)


def test_trees_give_lightgbms_contributions_for_lightgbms_trees():
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 9))
    y = x[:, 0] * x[:, 1] + np.sin(3 * x[:, 2]) + x[:, 3:].sum(axis=1) / 3
    x[rng.random(x.shape) < 0.1] = np.nan
    options = {"verbose": -1, "num_leaves": 60, "min_data_in_leaf": 3, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(x, y), 5)

    def converted(root):
        order, fields = [root], []
        for node in order:
            if "leaf_value" in node:
                fields.append((-1, 0, 0, 0, node["leaf_count"], node["leaf_value"]))
            else:
                test = (node["split_feature"], len(order), not node["default_left"])
                fields.append((*test, node["threshold"], node["internal_count"], 0))
                order += [node["left_child"], node["right_child"]]
        column, child, test, cut, weight, value = np.array(fields).T.copy()
        links = np.int32([0]), np.int32(column), np.int32(child), np.uint8(test)
        answers = np.arange(len(cut), dtype=np.int32), value[:, None]
        return Nodes(*links, cut, weight, *answers, np.empty((0, 0), np.uint8))

    joiner = Joiner()
    for each in booster.dump_model()["tree_info"]:
        joiner.add(converted(each["tree_structure"]))
    trees = Trees(joiner.nodes(), Lookups(np.empty(0, np.uint8), np.empty(0, np.int64)))
    scores = TreeScores(trees, 1.0, np.zeros(1), "identity")
    theirs = booster.predict(x[:50], pred_contrib=True)
    ours = scores.contributions(x[:50].T.copy(), np.ones((50, 1)), None)
    np.testing.assert_allclose(ours, theirs[:, :-1], atol=1e-12)
    assert scores.base(None) == pytest.approx(theirs[0, -1])


@pytest.mark.parametrize(
    ("learner", "error"), [(Linear(), 1e-9), (Mars(), 0.1), (Mlp(), 0.1), (Svm(), 0.1)]
)
def test_other_models_give_shapley_values_against_their_background(learner, error):
    explainer, data = explained(learner, *table_for("value"))
    background, inputs = explainer.background, data.dense(np.arange(5))
    widths = [span.stop - span.start for span in explainer.schema.spans]
    for row, ours in zip(inputs.T, explainer.shares(inputs)[:, 1:], strict=True):

        def worth(known, row=row):
            mixed = np.where(known.repeat(widths)[:, None], row[:, None], background)
            return explainer.model.predict(mixed).mean()

        true = shapley(worth, len(widths))
        assert np.abs(ours - true).max() <= error * np.abs(true).max()


@pytest.mark.parametrize("rows", [7, 40, 129, 3000])
def test_the_background_keeps_each_columns_shape_and_nobodys_values(rows):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(size=(rows, 2)), rng.random(rows) < 0.25])
    x[::4, 1] = np.nan
    background = make_background(data_of(x, np.zeros(rows), [0, 0, 2], 0), 128, rng)
    assert not np.isin(background[:2], x[:, :2]).any()
    assert len(np.unique(background[0])) <= max(rows // 5, 1)
    assert np.nanmean(background, axis=1) == pytest.approx(np.nanmean(x, axis=0), rel=0.05)
    assert np.isnan(background[1]).mean() == pytest.approx(np.isnan(x[:, 1]).mean(), abs=0.01)


def test_the_background_follows_the_weights():
    data = data_of([[0.0], [1.0]] * 50, np.zeros(100), classes=0, weights=[1, 9] * 50)
    assert make_background(data, 64, np.random.default_rng(0)).mean() == pytest.approx(0.9, 0.02)


@pytest.mark.parametrize(("line", "value"), [(0, np.inf), (1, 3.0), (1, -1.0), (1, 0.5)])
def test_a_background_that_a_kernel_could_not_take_is_refused(line, value):
    explainer, _ = explained(Cart(), *table_for("two"))
    explainer.background[line, 0] = value
    for background in (explainer.background, explainer.background[:, :0]):
        with pytest.raises(CorruptModel):
            Explainer.load(Saved({"background": background}), explainer.schema, explainer.model)


def test_a_costly_model_explains_fewer_rows_at_a_time():
    x = np.random.default_rng(0).normal(size=(300, 200))
    wide = table_of(**{f"x{j}": each for j, each in enumerate(x.T)}, y=x[:, 0])
    slow, quick = (explained(each, wide, "regression")[0] for each in (Svm(), Cart()))
    assert 10 * slow.most_rows < quick.most_rows
    assert slow.background.shape[1] < quick.background.shape[1]


def test_the_batch_changes_no_bit_of_a_wide_model_with_many_classes():
    x = np.random.default_rng(0).normal(size=(40, 300))
    wide = table_of(**{f"x{j}": each for j, each in enumerate(x)}, y=np.arange(300) % 20)
    explainer, data = explained(Vote(learners=[Linear(), GBDT]), wide, "classification")
    inputs, classes = data.dense(np.arange(40)), np.arange(40) % 20
    alone = [explainer.shares(inputs[:, [row]], classes[[row]])[0] for row in range(40)]
    np.testing.assert_array_equal(explainer.shares(inputs, classes), alone)


def test_warming_up_compiles_all_that_explaining_needs():
    kernels = (tree_shapley.survey, tree_shapley._share_out, linear_shapley._coded)
    for kind in (Cart, Linear):
        warm_up(kind)
    for learner in (C45(), Vote(learners=[GBDT, FOREST, Linear()])):
        explainer, data = explained(learner, *table_for("three"))
        explainer.shares(data.dense(np.arange(3)))
    assert [len(each.signatures) for each in kernels] == [1, 1, 1]

import itertools

import numpy as np
import pytest
from numba import njit

from core.data.table import encode_table
from core.learners.tree.c45 import C45, Id3
from core.learners.tree.c45.terms import term, whole_terms
from core.run import Run
from tests.core.naive_c45 import NaiveC45
from tests.core.support import data_of, roles_of, table_of


def random_table(seed):
    """Ties, missing values, unused and many-valued categories, and weights of three kinds."""
    rng = np.random.default_rng(seed)
    rows, classes = rng.integers(6, 160), rng.integers(2, 5)
    categories = rng.choice([0, 0, 0, 2, 3, 6, 20], size=rng.integers(1, 6)).tolist()
    x = np.column_stack(
        [rng.integers(c or rng.choice([4, 30, 9999]), size=rows) for c in categories]
    )
    signal = np.sin(x / x.std(axis=0).clip(1) * rng.normal(size=x.shape[1])).sum(axis=1)
    y = (1.5 * signal + rng.choice([0.1, 0.6]) * rng.normal(size=rows)).round() % classes
    x = np.where(rng.random(x.shape) < rng.choice([0, 0, 0.05, 0.3], x.shape[1]), np.nan, x)
    weights = [np.ones(rows), rng.integers(1, 4, rows), rng.uniform(0.2, 3, rows)][seed % 3]
    return data_of(x, y, categories, int(classes), weights), rng


def as_values(inputs):
    return [[None if np.isnan(value) else value for value in row] for row in inputs.T.tolist()]


def fitted(learner, **columns):
    table = table_of(**columns)
    schema, data, _ = encode_table(table, roles_of(table, "y"))
    tree = learner.fit(data, Run())
    return tree, tree.structure(schema), data


def test_the_naive_twin_agrees_on_random_tables():
    raisings = 0
    for seed in range(300):
        data, rng = random_table(seed)
        learner = C45(
            min_leaf=int(rng.choice([1, 2, 2, 5])),
            confidence=rng.choice([0.05, 0.25, 0.5]),
            prune=seed % 5 > 0,
        )
        rows = list(zip(as_values(data.dense()), data.labels, data.weights, strict=True))
        confidence = learner.prune and learner.confidence
        twin = NaiveC45(
            rows, data.shape.categories, data.shape.classes, learner.min_leaf, confidence
        )
        tree = learner.fit(data, Run())

        queries = np.hstack([data.dense(), rng.permuted(data.dense(), axis=1)])
        expected = [twin.root.predict(values) for values in as_values(queries)]
        np.testing.assert_allclose(tree.predict(queries), expected, atol=1e-9, err_msg=f"{seed=}")
        inner = twin.root.size() - len(twin.root.leaves())
        assert np.count_nonzero(tree.nodes.column >= 0) == inner, seed
        raisings += twin.raisings
    assert raisings > 50


@pytest.mark.parametrize("learner", [C45(min_leaf=1), Id3()], ids=["c45", "id3"])
@pytest.mark.parametrize("seed", range(1, 60, 3))
def test_a_weight_is_a_count(learner, seed):
    data, _ = random_table(seed)
    if learner.algorithm == "c45":  # J48's two rules on row counts must not come into play
        data = data.subset(np.tile(np.arange(data.rows), 12))
    repeated = data.subset(np.repeat(np.arange(data.rows), data.weights.astype(int)))
    repeated = data_of(repeated.dense().T, repeated.y, data.shape.categories, data.shape.classes)
    weighted, plain = (learner.fit(each, Run()).predict(data.dense()) for each in (data, repeated))
    np.testing.assert_allclose(weighted, plain, atol=1e-9)


@pytest.mark.parametrize("bits", [2, 3])
@pytest.mark.parametrize("kind", [bool, float])
def test_id3_learns_xor_and_parity(bits, kind):
    x = np.array(list(itertools.product([0, 1], repeat=bits)))
    columns = {f"x{j}": x[:, j].astype(kind) for j in range(bits)}
    tree, structure, data = fitted(Id3(), **columns, y=x.sum(axis=1) % 2)
    assert tree.predict(data.dense()).argmax(axis=1).tolist() == data.labels.tolist()
    assert structure["leaves"] == 2**bits


def test_id3_shows_bins_as_intervals():
    _, structure, _ = fitted(Id3(bins=3), x=np.arange(1, 10), y=list("aaabbbccc"))
    assert structure["text"] == "x <= 3: a (3.0)\n3 < x <= 6: b (3.0)\nx > 6: c (3.0)"


def test_rules_and_nodes_say_what_the_tree_does():
    x = np.arange(1.0, 31)
    _, structure, _ = fitted(C45(), x=x, y=np.where((x > 10) & (x <= 22), "in", "out"))
    assert [rule["text"] for rule in structure["rules"]] == [
        "if x <= 10 then y = out",
        "if 10 < x <= 22 then y = in",
        "if x > 22 then y = out",
    ]
    assert structure["rules"][1]["when"][0].items() >= {"above": 10, "at_most": 22}.items()
    nodes = [(node["children"], node["weight"]) for node in structure["nodes"]]
    assert nodes == [([1, 2], 30), ([], 10), ([3, 4], 20), ([], 12), ([], 8)]
    assert (structure["leaves"], structure["size"], structure["depth"]) == (3, 5, 2)


def test_an_empty_leaf_gives_its_parents_answer_and_an_unknown_value_blends():
    x = [[0]] * 6 + [[1]] * 2
    tree = C45(prune=False).fit(data_of(x, [0] * 5 + [1] * 3, categories=[3]), Run())
    answers = tree.predict(np.array([[0, 1, 2, np.nan]]))[:, 0]
    np.testing.assert_allclose(answers, [5 / 6, 0, 5 / 8, 6 / 8 * 5 / 6])


def test_dates_are_cut_in_time_and_by_calendar_part():
    days = np.arange("2023-01-01", "2024-12-31", dtype="datetime64[D]")
    late = days > np.datetime64("2024-03-01")
    _, structure, _ = fitted(C45(), day=days.astype("datetime64[us]"), y=late)
    assert structure["rules"][0]["text"] == "if day <= 2024-03-01 then y = false"
    _, structure, _ = fitted(C45(), day=days.astype("datetime64[us]"), y=np.is_busday(days))
    assert structure["rules"][0]["text"] == "if day (weekday) <= 5 then y = true"


@pytest.mark.parametrize("unit", [1e-300, 1e-9, 1.0, 1e300])
def test_the_unit_of_a_column_does_not_matter(unit):
    x = np.arange(-50, 50)
    _, structure, _ = fitted(C45(), x=x * unit, y=x > 9)
    assert [rule["weight"] for rule in structure["rules"]] == [60, 40]


def test_min_leaf_holds_above_j48s_cap_of_25():
    x = np.arange(2000)
    _, structure, _ = fitted(C45(min_leaf=60, prune=False), x=x, y=x >= 40)
    assert [rule["weight"] for rule in structure["rules"]] == [60, 1940]


def test_only_the_categories_that_reach_a_node_are_stored():
    code = np.arange(60_000) % 10_000
    table = table_of(code=code.astype(str), y=code % 2)
    schema, data, _ = encode_table(table, roles_of(table, "y"))
    half = data.subset(np.flatnonzero(code >= 5000))
    tree = C45().fit(half, Run())
    structure = tree.structure(schema)
    assert tree.predict(half.dense()).argmax(axis=1).tolist() == half.labels.tolist()
    assert (len(tree.nodes.column), structure["size"]) == (1 + 5000, 1 + 10_000)
    assert structure["text"].count("(any other)") == 1


def test_a_very_deep_tree_is_grown_and_shown_from_the_top():
    x = np.arange(30_000)
    tree, structure, data = fitted(C45(), x=x, y=x // 50 % 2)
    assert tree.predict(data.dense()).argmax(axis=1).tolist() == data.labels.tolist()
    assert (structure["leaves"], structure["depth"], structure["truncated"]) == (600, 599, True)


def test_the_entropy_term_equals_numpys():
    weights = np.concatenate([np.geomspace(1e-6, 1e15, 5000), np.arange(1.0, 1000)])
    each = njit(lambda table, weights: [term(table, weight) for weight in weights])
    expected = weights * np.log2(weights)
    assert np.all(np.abs(each(np.empty(0), weights) - expected) <= 2e-14 * weights)
    np.testing.assert_allclose(each(whole_terms(999), weights[5000:]), expected[5000:], rtol=1e-15)

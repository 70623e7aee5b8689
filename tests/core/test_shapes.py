"""Tables of unusual shapes: the right answer, and no more work or memory than the method needs."""

import tracemalloc

import numpy as np
import pytest

from core.data.binned import binned_view
from core.data.table import encode_table
from core.learners import Cart, Gbdt, Linear, Mars, Svm
from core.learners.linear import loss
from core.learners.svm import smo
from core.learners.tree.gbdt import layout
from core.run import Run
from core.saved import Saved, pack, unpack
from tests.core.support import data_of, roles_of, table_of


def calls_of(monkeypatch, module, name):
    """A list that gains the arguments of each call."""
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or real(*given))
    return calls


def mostly_zero(rows, inputs=40):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs)) * (rng.random((rows, inputs)) < 0.1)
    x[:, 1] = np.where(x[:, 1] == 0, np.nan, x[:, 1])
    x[:, 2] = rng.integers(5, size=rows) * (x[:, 2] != 0)
    y = np.nansum(x[:, [0, 1, 2, -1]], axis=1) + rng.normal(size=rows) > 0
    return data_of(x, y, [0, 0, 5] + [0] * (inputs - 3), weights=rng.integers(3, size=rows))


@pytest.mark.parametrize("rows", [300, 20_000])
def test_gbdt_counts_only_unusual_values_and_finds_the_same_trees(monkeypatch, rows):
    data, learner = mostly_zero(rows), Gbdt(members=5, early_stopping=False)
    assert 0 < len(layout.Layout.of(binned_view(data, Run())).places) < 0.2 * rows * 40
    found = pack(learner.fit(data, Run(threads=2)).save())
    monkeypatch.setattr(layout, "_WORTH", 0)
    assert not len(layout.Layout.of(binned_view(data, Run())).usual)
    assert pack(learner.fit(data, Run()).save()) == found


def test_svm_solves_each_small_pair_of_classes_in_about_one_round(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(800) % 10
    x = rng.normal(size=(10, 4))[labels] + rng.normal(size=(800, 4))
    rounds = calls_of(monkeypatch, smo, "_improve_all")
    Svm(probability=False).fit(data_of(x, labels), Run())
    assert 45 <= len(rounds) < 55


def test_logistic_regression_keeps_only_a_wide_design_and_finds_the_same_model(monkeypatch):
    data, found = mostly_zero(3000, 200), []
    Linear().fit(data, Run())
    for widest in (loss._WIDEST_REMADE, 1000):
        monkeypatch.setattr(loss, "_WIDEST_REMADE", widest)
        tracemalloc.start()
        model = Linear().fit(data, Run())
        found.append((pack(model.save()), tracemalloc.get_traced_memory()[1] / (8 * 3000 * 200)))
        tracemalloc.stop()
    (kept, more), (remade, less) = found
    assert kept == remade
    assert less < 1 < more < 2


def bent(far, y_far=None):
    """A V in `x`, and then rows with the values `far`."""
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    y = np.abs(x - 0.5) + z + 0.05 * rng.normal(size=600)
    x[: len(far)] = far
    table = table_of(x=x, z=z, y=y if y_far is None else y_far(x, z))
    return encode_table(table, roles_of(table, "y", "regression"))[:2]


@pytest.mark.parametrize("far", [[1e6], [999_999_999] * 5, [-1e12], [-1e9, 1e300], [1e5, 1e9]])
def test_a_far_value_does_not_hide_a_columns_knots_from_mars(far):
    schema, data = bent(far)
    saved = unpack(pack(Mars().fit(data, Run()).save()))
    model = Mars().load(saved, data.shape)
    errors = model.predict(data.dense())[:, 0] - data.y
    assert errors[len(far) :].std() < 0.15  # the noise is 0.05, and without its knot 0.6
    assert np.abs(errors).max() < 5
    assert max(far) < 0 or 2 < model.structure(schema)["held_within"]["x"][1] < 5


def test_mars_keeps_a_far_value_that_the_target_follows():
    schema, data = bent([1e5], lambda x, z: 2 * x)
    model = Mars().fit(data, Run())
    np.testing.assert_allclose(model.predict(data.dense())[:, 0], data.y, atol=1e-4)
    assert model.structure(schema)["held_within"] == {}


def test_a_mars_model_stored_without_limits_has_none():
    _, data = bent([])
    model = Mars().fit(data, Run())
    saved = model.save()
    arrays = {name: array for name, array in saved.arrays.items() if name != "limits"}
    old = Mars().load(Saved(arrays, saved.values, saved.parts), data.shape)
    assert np.array_equal(old.predict(1e6 * data.dense()), model.predict(1e6 * data.dense()))


def test_describing_a_tree_holds_a_bit_for_each_of_many_categories():
    rng = np.random.default_rng(0)
    town = rng.integers(20_000, size=30_000)
    table = table_of(town=town.astype(str), y=rng.random(30_000) < 0.2 + 0.6 * (town % 2))
    schema, data, _ = encode_table(table, roles_of(table, "y"))
    model = Cart(max_depth=5).fit(data, Run())
    tracemalloc.start()
    rules = model.structure(schema)["rules"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    subsets = [rule["when"][0] for rule in rules]
    assert sum(len(each["one_of"]) + each.get("more", 0) for each in subsets) == len(set(town))

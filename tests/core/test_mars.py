"""MARS against R's earth, a naive twin of its forward pass, and functions whose form is known."""

import json
import math
import re

import numpy as np
import pyarrow as pa
import pytest

from core.data.table import Roles, encode_table
from core.learners.mars import Mars, forward
from core.run import Run
from tests.core.support import data_of, public_table, roles_of, table_of

EARTH_TABLES = ["concrete", "diamonds", "airquality", "ozone", "trees", "bike", "california"]


def fitted(learner, task="regression", **columns):
    table = table_of(**columns)
    schema, data, _ = encode_table(table, roles_of(table, "y", task))
    model = learner.fit(data, Run(threads=2))
    return model.structure(schema), model.predict(data.dense())


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("name", EARTH_TABLES)
def test_fits_as_well_as_earth(shared, name, degree):
    results = json.loads((shared / "data/reference/summary.json").read_text())["earth"]["results"]
    assert set(results) == set(EARTH_TABLES)
    table, roles = public_table(shared, name)
    features = {
        k: v for k, v in roles.features.items() if k not in results[name]["dropped_columns"]
    }
    schema, data, _ = encode_table(table.drop_null(), Roles(roles.target, roles.task, features))
    assert data.rows == results[name]["rows_used"]

    model = Mars(degree=degree).fit(data, Run(threads=2))
    structure, earth = model.structure(schema), results[name][f"degree{degree}"]
    error = np.mean((model.predict(data.dense())[:, 0] - data.y) ** 2)
    cost = structure["terms"] + earth["penalty"] * (structure["terms"] - 1) / 2
    r2, gcv = 1 - error / data.y.var(), error / (1 - cost / data.rows) ** 2
    assert r2 >= earth["rsq"] - 0.01
    assert gcv <= 1.03 * earth["gcv"]
    assert (structure["r2"], structure["gcv"]) == pytest.approx((r2, gcv))


def friedman(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((10, rows))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return {f"x{j}": x[j] for j in range(10)} | {"y": y + rng.normal(size=rows)}


@pytest.mark.parametrize("seed", range(10))
def test_finds_the_five_real_inputs_of_friedmans_function(seed):
    """At degree 2, since two of them interact."""
    structure, _ = fitted(Mars(degree=2), **friedman(1000, seed))
    assert structure["inputs"] == ["x0", "x1", "x2", "x3", "x4"]


def naive_forward(x, categories, y, weights, steps):
    """Refit every candidate by least squares; return the fitted values."""
    roots = np.sqrt(weights)

    def fit(terms):
        basis = np.array([values for values, _ in terms]).T
        return basis @ np.linalg.lstsq(basis * roots[:, None], y * roots)[0]

    terms = [(np.ones(len(y)), ())]
    for _ in range(steps):
        candidates = [
            [(parent * factor, (*used, j)) for factor in factors]
            for parent, used in terms
            for j, line in enumerate(x.T)
            if len(used) < 2 and j not in used
            for t in np.unique(line[parent * weights != 0])
            for factors in [
                [line == t] if categories[j] else [np.fmax(line - t, 0), np.fmax(t - line, 0)]
            ]
        ]
        terms += min(candidates, key=lambda new: weights @ (fit(terms + new) - y) ** 2)
    return fit(terms), np.linalg.matrix_rank([values for values, _ in terms])


@pytest.mark.parametrize("seed", range(4))
def test_the_forward_pass_equals_refitting_every_candidate(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=(80, 2)).round(1), rng.integers(4, size=80)])
    y = np.abs(x[:, 0]) * (1 + 2 * (x[:, 2] == 1)) + np.abs(x[:, 1]) + 0.1 * rng.normal(size=80)
    weights = rng.integers(4, size=80) * 1.0
    expected, terms = naive_forward(x, [0, 0, 4], y, weights, steps=3)
    learner = Mars(degree=2, max_terms=terms, minspan=1, endspan=1, prune=False)
    data = data_of(x, y, [0, 0, 4], 0, weights)
    found = learner.fit(data, Run()).predict(data.dense())[:, 0]
    np.testing.assert_allclose(found[weights > 0], expected[weights > 0], atol=1e-6)


def test_a_hinge_and_a_line_are_found_exactly():
    x, z = np.tile(np.arange(-10.0, 10), 10), np.repeat(np.arange(10.0), 20)
    structure, _ = fitted(Mars(), x=x, z=z, y=1 + 3 * np.fmax(x + 2, 0) - z / 2)
    assert structure["formula"] == "y = 1\n  + 3 * max(0, x + 2)\n  - 0.5 * z"
    assert (structure["terms"], structure["r2"]) == (3, pytest.approx(1))


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_formula_gives_the_predictions(task):
    rng = np.random.default_rng(0)
    size, kind, gone = (
        rng.normal(50, 9, 900),
        rng.choice(["a", "b", "c"], 900),
        rng.random(900) < 0.2,
    )
    y = np.abs(size - 50) * (kind == "b") + 9 * gone + rng.normal(size=900)
    columns = {"size": pa.array(size, mask=gone), "kind": kind}
    structure, outputs = fitted(
        Mars(degree=2), task, **columns, y=y if task == "regression" else y > 3
    )
    assert "[size is missing]" in structure["formula"]
    assert "[kind = b]" in structure["formula"]

    code = structure["formula"].split("\n", 1)
    code = code[0].rsplit(" = ", 1)[1] + code[1].replace("\n", "").replace(
        "[size is missing]", "gone"
    )
    code = re.sub(r"\[kind = (\w)\]", r"(kind == '\1')", code)
    size = np.where(gone, structure["unknown_counts_as"]["size"], size)
    found = eval(code, {"max": np.maximum, "size": size, "kind": kind, "gone": gone})
    found = found if task == "regression" else 1 / (1 + np.exp(-found))
    np.testing.assert_allclose(found, outputs[:, -1], atol=1e-4)


def test_knots_keep_their_spans():
    x = np.arange(200.0)
    y = np.random.default_rng(0).normal(size=200) + 9 * (x > 197)
    structure, _ = fitted(Mars(minspan=7, endspan=20, prune=False, threshold=0), x=x, y=y)
    knots = sorted({int(each) for each in re.findall(r"x - (\d+)\)", structure["formula"])})
    assert len(knots) > 10
    assert 20 <= knots[0] < knots[-1] <= 179
    assert np.diff(knots).min() >= 7


def test_a_weight_is_a_count():
    columns = friedman(300, 0)
    y, x = columns.pop("y"), np.array(list(columns.values())).T
    counts = np.random.default_rng(0).integers(4, size=300)
    weighted = data_of(x, y, classes=0, weights=counts)
    repeated = data_of(x.repeat(counts, axis=0), y.repeat(counts), classes=0)
    answers = [Mars(degree=2).fit(d, Run()).predict(weighted.dense()) for d in (weighted, repeated)]
    np.testing.assert_allclose(*answers, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-150, 1e150, 1e307])
def test_the_unit_of_a_number_does_not_matter(unit):
    columns = friedman(300, 0)
    scaled = {name: line * (1 if name == "y" else unit) for name, line in columns.items()}
    structure, outputs = fitted(Mars(degree=3), **scaled)
    np.testing.assert_allclose(outputs, fitted(Mars(degree=3), **columns)[1], rtol=1e-6)
    json.dumps(structure, allow_nan=False)


def test_a_common_value_is_found_among_thousands_of_categories():
    rng = np.random.default_rng(0)
    town = np.where(rng.random(20_000) < 0.1, 77, rng.integers(5000, size=20_000))
    y = 2.0 * (town == 77) + rng.normal(size=20_000)
    structure, _ = fitted(Mars(degree=2), town=town.astype(str), x=rng.random(20_000), y=y)
    assert math.isclose(structure["scores"][0]["coefficients"]["[town = 77]"], 2, abs_tol=0.1)
    assert structure["terms"] <= 4


def test_a_wide_table_keeps_few_parents_and_still_finds_the_interaction(monkeypatch):
    monkeypatch.setattr(forward, "_PARENTS_BYTES", 0)
    structure, _ = fitted(Mars(degree=2), **friedman(1000, 0))
    assert any("x0" in name and "x1" in name for name in structure["scores"][0]["coefficients"])
    assert structure["r2"] > 0.94

"""The solvers' answers against the optimality conditions, and the kernels against naive twins."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from core.data.scaled import Scaled, Scaling
from core.learners.svm import Svm, descent, matrix
from core.learners.svm.basis import Basis
from core.learners.svm.kernels import LINEAR, Kernel, block, tiled
from core.learners.svm.matrix import Matrix
from core.learners.svm.probability import couple
from core.learners.svm.problem import Limits, Problem
from core.learners.svm.smo import smo
from core.run import Run
from tests.core.support import data_of

FUNCTIONS = [Kernel(0, 0.3, 0.0), LINEAR, Kernel(3, 0.2, 1.0), Kernel(2, 0.5, 0.0)]


def rows_of(rng, count, numbers, categories):
    """Rounded, so that some rows repeat."""
    values = rng.normal(size=(count, numbers)).round(1).astype(np.float32)
    return Scaled(values, rng.integers(3, size=(count, categories), dtype=np.int32))


def naive_matrix(function, rows):
    x = np.hstack([rows.numbers, *(np.eye(3)[codes] for codes in rows.codes.T)]).astype(float)
    if function.degree:
        return polynomial_kernel(x, None, *function)
    return rbf_kernel(x, gamma=function.gamma)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(("numbers", "categories"), [(5, 0), (0, 3), (4, 2)])
def test_codes_give_the_kernel_values_of_one_hot_columns(function, numbers, categories):
    rows, index = rows_of(np.random.default_rng(0), 150, numbers, categories), np.arange(150)
    found = block(function, rows, index, tiled(rows, index))[:, :150]
    np.testing.assert_allclose(found, naive_matrix(function, rows), rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(found, found.T)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("classes", [0, 3])
def test_a_wide_tables_kept_matrix_gives_the_machines_of_a_computed_one(
    classes, kernel, monkeypatch
):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(901, 203)), rng.integers(3, size=901)])
    y = x[:, 0] + x[:, -1]
    data = data_of(x, np.digitize(y, [0.5, 1.5]) if classes else y, [0] * 203 + [3], classes)
    learner, kept = Svm(kernel=kernel, C=0.1, tolerance=1e-5), []
    monkeypatch.setattr(
        matrix, "_keep", lambda *given, real=matrix._keep: kept.append(real(*given))
    )
    found = learner.fit(data, Run(threads=2)).predict(data.dense())
    assert len(kept) >= 15
    monkeypatch.setattr(matrix, "_MOST_BYTES", 0)
    kept.clear()
    np.testing.assert_array_equal(found, learner.fit(data, Run()).predict(data.dense()))
    assert not kept


def test_fits_side_by_side_share_one_allowance_for_kept_matrices(monkeypatch):
    rows = rows_of(np.random.default_rng(0), 200, 100, 0)
    monkeypatch.setattr(matrix, "_alive", type(matrix._alive)())
    monkeypatch.setattr(matrix, "_MOST_BYTES", 2 * 4 * 200**2)
    held = [Matrix.of(LINEAR, rows, Run()) for _ in range(3)]
    assert [len(each.kept) for each in held] == [200, 200, 0]
    del held[0]
    assert len(Matrix.of(LINEAR, rows, Run()).kept) == 200


def test_a_low_rank_kernel_that_is_zero_everywhere_gives_a_constant():
    data = data_of(np.ones((30, 2)), np.repeat([0.0, 5.0, 9.0], 10), [0, 0], 0)
    model = Svm(kernel="poly", coef0=0, approximation="nystrom", epsilon=0).fit(data, Run())
    np.testing.assert_allclose(model.predict(data.dense()), 5, atol=0.01)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([2, 7, 65, 600, 2100]),
    function=st.sampled_from(FUNCTIONS),
    cost=st.sampled_from([0.01, 1.0, 10.0]),
    epsilon=st.sampled_from([None, 0.0, 0.3]),
)
def test_smo_meets_the_kkt_conditions_with_weights(seed, count, function, cost, epsilon):
    rng = np.random.default_rng(seed)
    rows = rows_of(rng, count, 2, rng.integers(3))
    y = np.sin(2.0 * rows.numbers[:, 0]) + rng.normal(scale=0.3, size=count)
    high = cost * rng.choice([0.1, 1, 3], count)
    low = -high
    if epsilon is None:
        y, epsilon = np.where(y > np.median(y), 1.0, -1.0), 0.0
        low, high = low * (y < 0), high * (y > 0)
    problem = Problem(np.arange(count), y, low, high, epsilon)
    found = smo(Matrix.of(function, rows, Run()), problem, Limits(1e-3, 10**8), Run(threads=2))

    b, values = np.zeros(count), naive_matrix(function, rows)
    b[found.support] = found.multipliers
    assert found.converged
    assert np.all((low <= b) & (b <= high))
    assert b.sum() == pytest.approx(0, abs=1e-8)
    errors = y - values @ b - found.bias
    slack = 1e-3 + 2e-7 * np.sqrt(values**2 @ b**2).max()  # the tolerance, and float32's rounding
    assert np.all(errors[b > 0] >= epsilon - slack)
    assert np.all(errors[b < 0] <= -epsilon + slack)
    assert np.all(errors[b < high] <= epsilon + slack)
    assert np.all(errors[b > low] >= -epsilon - slack)
    dual = y @ b - epsilon * np.abs(b).sum() - b @ values @ b / 2
    assert found.objective == pytest.approx(dual, rel=1e-4)


@pytest.mark.parametrize("chunk", [descent.CHUNK, 100_000])
@pytest.mark.parametrize("cost", [1e-4, 1.0])
@pytest.mark.parametrize("classes", [0, 2])
def test_enough_landmarks_give_the_exact_machine(classes, cost, chunk, monkeypatch):
    monkeypatch.setattr(descent, "CHUNK", chunk)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 2))
    y = x[:, 0] * x[:, 1] + rng.normal(scale=0.3, size=3000)
    data = data_of(x, y > 0.3 if classes else y, classes=classes, weights=rng.integers(1, 4, 3000))
    exact, low_rank = (
        Svm(degree=2, C=cost, approximation=kind, landmarks=50, probability=False).fit(data, Run())
        for kind in ("none", "nystrom")
    )
    assert low_rank.summary.converged
    assert low_rank.margin == pytest.approx(exact.margin, rel=2e-4)
    asked = exact.scaling.rows(data), np.arange(data.rows), Run()
    decisions = [each.form.decide(*asked) + each.figures[0] for each in (exact, low_rank)]
    assert np.abs(np.subtract(*decisions)[0, :3000]).mean() < 0.01


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
@pytest.mark.parametrize("knots", [[-1, 0, 0.25, 2], [-1, -1, 0, 0, 2]])
def test_splines_are_scipys(degree, knots):
    x = np.linspace(-2, 3, 101, dtype=np.float32)
    scaling = Scaling.of(data_of(x[:, None], x > 0))
    basis = Basis("spline", degree, np.array([knots], float), scaling)
    found = basis.expand(Scaled(x.reshape(-1, 1), np.empty((101, 0), np.int32))).numbers
    expected = BSpline.design_matrix(x.clip(-1, 2), np.pad(knots, degree, "edge"), degree)
    np.testing.assert_allclose(found, expected.toarray(), atol=1e-6)


@pytest.mark.parametrize("hard", [False, True])
def test_coupling_recovers_the_probabilities_that_the_pairs_came_from(hard):
    shares = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    first, second = np.triu_indices(5, 1)
    answers = np.zeros((20, 5))
    odds, figures = np.log(shares.T[second] / shares.T[first]), np.outer([3.0, 2, -1], np.ones(10))
    couple(np.ascontiguousarray((odds + 1) / 2 - 3), figures, np.arange(5), False, hard, answers)
    np.testing.assert_allclose(answers, shares)

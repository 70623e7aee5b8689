"""The network's arithmetic, against NumPy, numerical gradients, paper and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neural_network import MLPClassifier

from core.compiled import kernel
from core.data.scaled import Scaled
from core.learners.mlp.descent import Descent, Rule
from core.learners.mlp.multiply import LANES, multiply
from core.learners.mlp.network import Network
from core.run import Run

FUNCTIONS = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(1, keepdims=True),
}


def naive_loss(matrices, activations, table, y):
    """In float64, with one-hot columns for the categories."""
    values = table.numbers.astype(float)
    extra = np.eye(len(matrices[0]))[table.codes].sum(1) @ matrices[0]
    for matrix, name in zip(matrices[1:], activations, strict=True):
        values, extra = FUNCTIONS[name](values @ matrix[:-1] + matrix[-1] + extra), 0
    wanted = y[:, None] if name == "linear" else np.eye(values.shape[1])[y.astype(int)]
    if name == "softmax":
        return -(wanted * np.log(values)).sum(1).mean()
    return ((values - wanted) ** 2).sum(1).mean() / 2


def problem(units, activations, rows, columns):
    """A random network and rows for it, with three slots for each column of categories."""
    rng = np.random.default_rng(0)
    net = Network.blank(units, activations, 3 * columns)
    for matrix in net.matrices():
        matrix[:] = rng.normal(size=matrix.shape) / np.sqrt(len(matrix) + 1)
    codes = (rng.integers(3, size=(rows, columns)) + 3 * np.arange(columns)).astype(np.int32)
    table = Scaled(rng.normal(size=(rows, units[0])).astype(np.float32), codes)
    y = rng.normal(size=rows) if units[-1] == 1 else rng.integers(units[-1], size=rows)
    return net, table, y.astype(np.float32)


@kernel
def call_multiply(out, a, steps, b, stride, size):
    multiply(out, a, steps, b, stride, size)


@given(st.integers(1, 27), st.integers(1, 40), st.integers(1, 70), st.booleans())
def test_products_match_numpy_and_write_nowhere_else(rows, depth, columns, transposed):
    rng, padded = np.random.default_rng(0), -(-columns // LANES) * LANES
    a = rng.normal(size=(rows, depth)).astype(np.float32)
    b = rng.normal(size=(depth, padded + LANES)).astype(np.float32)
    flat, steps = (a.ravel("F"), (1, rows)) if transposed else (a.ravel(), (depth, 1))
    out = np.full((rows + 1, b.shape[1]), 7, np.float32)
    expected = out.copy()
    expected[:rows, :padded] = a @ b[:, :padded]
    call_multiply(out.ravel(), flat, steps, b.ravel(), b.shape[1], (rows, depth, columns))
    np.testing.assert_allclose(out, expected, atol=1e-4)


@pytest.mark.parametrize(("output", "size"), [("softmax", 3), ("sigmoid", 3), ("linear", 1)])
@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
@pytest.mark.parametrize(("numbers", "hidden"), [(3, []), (0, [5]), (16, [33, 16, 4])])
def test_gradients_match_numerical_ones(numbers, hidden, activation, output, size):
    activations = [activation] * len(hidden) + [output]
    net, table, y = problem([numbers, *hidden, size], activations, rows=21, columns=2)
    start = [matrix.astype(float) for matrix in net.matrices()]
    loss = Descent(net, table, y, 21, Run()).epoch(np.arange(21), Rule(False, 1.0, 0.0, 0.0))
    assert loss == pytest.approx(naive_loss(start, activations, table, y), rel=1e-5)
    for before, after in zip(start, net.matrices(), strict=True):
        numerical = np.zeros_like(before)
        for at, weight in np.ndenumerate(before):
            for nudge in (1e-6, -1e-6, 0):
                before[at] = weight + nudge
                if nudge:
                    numerical[at] += naive_loss(start, activations, table, y) / (2 * nudge)
        np.testing.assert_allclose(before - after, numerical, atol=2e-6)


def test_one_backprop_step_matches_a_step_worked_on_paper():
    """x = (1, -1), the class is the first, and the rate is 1/2. With L = ln 3:

    The hidden sums are L and 0, so h = (3/4, 1/2). The output sums are 0 and L, so o = (1/2, 3/4)
    and the error is (1/4 + 9/16) / 2 = 13/32. Output deltas, (o - t) o (1 - o): -1/8 and 9/64.
    Hidden deltas: 3/16 (2 (-1/8) + 0) = -3/64, and 1/4 (-3 (-1/8) + 2 (9/64)) = 21/128.
    Each weight then falls by half of its input times its unit's delta.
    """
    log3 = np.log(3)
    net = Network.blank([2, 2, 2], ["sigmoid", "sigmoid"], 0)
    _, first, second = net.matrices()
    first[:] = [[1, 0.5], [1, 0.5], [log3, 0]]
    second[:] = [[2, 0], [-3, 2], [0, log3 - 1]]
    table = Scaled(np.float32([[1, -1]]), np.empty((1, 0), np.int32))
    descent = Descent(net, table, np.float32([0]), 1, Run())
    assert descent.epoch(np.arange(1), Rule(False, 0.5, 0.0, 0.0)) == pytest.approx(13 / 32)
    hidden = [[131 / 128, 107 / 256], [125 / 128, 149 / 256], [log3 + 3 / 128, -21 / 256]]
    output = [[131 / 64, -27 / 512], [-95 / 32, 503 / 256], [1 / 16, log3 - 137 / 128]]
    np.testing.assert_allclose(first, hidden, atol=1e-6)
    np.testing.assert_allclose(second, output, atol=1e-6)


@pytest.mark.parametrize(("solver", "batch", "momentum"), [("adam", 40, 0.9), ("sgd", 1, 0.5)])
def test_epochs_end_on_the_weights_that_scikit_learn_finds(solver, batch, momentum):
    net, table, y = problem([7, 40, 20, 3], ["tanh", "tanh", "softmax"], rows=150, columns=0)
    peer = MLPClassifier((40, 20), "tanh", solver=solver, batch_size=batch, alpha=0, shuffle=False)
    peer.set_params(learning_rate_init=0.01, momentum=momentum, nesterovs_momentum=False)
    x = table.numbers.astype(float)
    peer.partial_fit(x, y, classes=[0, 1, 2])
    del peer._optimizer  # forget that first epoch, which only made the arrays
    for matrix, weights, biases in zip(
        net.matrices()[1:], peer.coefs_, peer.intercepts_, strict=True
    ):
        weights[:], biases[:] = matrix[:-1], matrix[-1]
    descent = Descent(net, table, y, batch, Run())
    for _ in range(3):
        loss = descent.epoch(np.arange(150), Rule(solver == "adam", 0.01, momentum, 0.0))
        assert loss == pytest.approx(peer.partial_fit(x, y).loss_, rel=1e-4)
    for matrix, weights in zip(net.matrices()[1:], peer.coefs_, strict=True):
        np.testing.assert_allclose(matrix[:-1], weights, atol=1e-4)


@pytest.mark.parametrize("adam", [True, False])
def test_decay_shrinks_a_weight_that_has_no_gradient(adam):
    net, table, y = problem([2, 3, 1], ["tanh", "linear"], rows=4, columns=0)
    table.numbers[:, 0] = 0
    before = net.matrices()[1][0].copy()
    Descent(net, table, y, 1, Run()).epoch(np.arange(4), Rule(adam, 0.1, 0.9, 2.0))
    np.testing.assert_allclose(net.matrices()[1][0], before * 0.8**4, rtol=1e-5)


def test_the_padding_between_weights_stays_zero():
    net, table, y = problem([40, 24, 32, 16, 3], ["tanh"] * 3 + ["softmax"], rows=50, columns=2)
    Descent(net, table, y, 20, Run()).epoch(np.arange(50), Rule(True, 0.01, 0.9, 0.0))
    assert np.count_nonzero(net.weights) == sum(each.size for each in net.matrices())


def test_neither_threads_nor_pauses_for_progress_change_a_weight(monkeypatch):
    def learned(threads):
        net, table, y = problem([40, 200, 150, 5], ["relu", "tanh", "softmax"], 2011, columns=3)
        descent, rule = Descent(net, table, y, 300, Run(threads)), Rule(True, 0.01, 0.9, 0.1)
        return [descent.epoch(np.arange(2011), rule) for _ in range(4)], net.weights.tobytes()

    alone = learned(1)
    assert learned(2) == learned(5) == alone
    monkeypatch.setattr("core.learners.mlp.descent._CALL", 1 << 24)
    assert learned(1) == learned(3) == alone

"""The two learners that wrap others for `auto`."""

import numpy as np
import pytest
from pydantic import ValidationError

from core.errors import TooLarge
from core.learners import recode
from core.learners.blend import Blend
from core.learners.linear.lda import Lda
from core.learners.linear.regression import Linear
from core.learners.recode import Recode
from core.learners.tree.cart import Cart
from core.run import Run
from tests.core.support import data_of

X = np.random.default_rng(0).normal(size=(400, 2))


def answers(learner, data, inputs=None):
    return learner.fit(data, Run()).predict(data.dense() if inputs is None else inputs)


def test_a_blend_multiplies_probabilities_raised_to_their_weights():
    data = data_of(X, np.digitize(X[:, 0] + np.sin(9 * X[:, 1]), [-0.5, 0.5]))
    product = (answers(Linear(), data) + 1e-5) ** 0.4 * (answers(Lda(), data) + 1e-5) ** 0.9
    found = answers(Blend(learners=(Linear(), Lda()), weights=(0.4, 0.9)), data)
    np.testing.assert_allclose(found, product / product.sum(axis=1, keepdims=True))


def test_a_blend_of_values_is_their_weighted_mean():
    data = data_of(X, X[:, 0] ** 2, classes=0)
    found = answers(Blend(learners=(Linear(), Cart()), weights=(1, 3)), data)
    np.testing.assert_allclose(found, (answers(Linear(), data) + 3 * answers(Cart(), data)) / 4)


def test_a_blend_needs_a_weight_for_each_learner():
    with pytest.raises(ValidationError, match="one number for each"):
        Blend(learners=(Linear(), Cart()), weights=(1,))


def test_pieces_let_a_linear_model_join_the_dots_and_stay_level_outside():
    x, heights = np.arange(5.0), np.array([0, 3, -1, 4, 4.5])
    data = data_of(np.tile(x, 20)[:, None], np.tile(heights, 20), classes=0)
    asked = np.array([[-1e308, -1, 0, 0.25, 1.5, 2, 3.9, 4, 1e308]])
    found = answers(Recode(base=Linear(), numbers="pieces"), data, asked)
    np.testing.assert_allclose(found[:, 0], np.interp(asked[0], x, heights), atol=1e-4)


def test_ranks_undo_a_monotone_transform():
    y = X[:, 0] + X[:, 1]
    plain, skewed = (data_of(x, y, classes=0) for x in (X, np.exp(3 * X)))
    assert np.std(answers(Linear(), skewed)[:, 0] - y) > 1
    found = [answers(Recode(base=Linear(), pieces=100), each) for each in (plain, skewed)]
    np.testing.assert_allclose(*found, atol=0.03)


def test_too_many_pieces_are_refused(monkeypatch):
    monkeypatch.setattr(recode, "MAX_CELLS", 400 * 2 * 16 - 1)
    with pytest.raises(TooLarge, match="Lower pieces"):
        answers(Recode(numbers="pieces"), data_of(X, X[:, 0], classes=0))

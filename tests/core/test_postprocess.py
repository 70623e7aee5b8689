"""Calibration, decision rules and conformal intervals, as a predictor gives them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from core.assess.calibration import calibrate
from core.assess.goal import Goal
from core.assess.postprocess import Postprocessor
from core.assess.sample import Sample
from core.assess.validation import NoValidation
from core.errors import CorruptModel, InvalidInput
from core.learner import outputs_of
from core.learners import LEARNERS
from core.learners.linear.regression import Linear
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart
from core.run import Run
from core.training import train
from tests.core.support import roles_of, table_of


def rare(rows, seed=0):
    """`[input, row]`, and a class that about one row in eight has."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2, rows))
    return x, np.r_[False, rng.random(rows - 1) < expit(1.5 * x[0, 1:] - 2.6)]


def uneven(rows, seed=0):
    """The noise is five times as large where the second input is positive; the mean is the same."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2, rows))
    return x, x[0] + rng.normal(size=rows) * np.where(x[1] > 0, 1, 0.2)


def fitted(learner, x, y, bounds=(None, None), **goal):
    table = table_of(a=x[0], b=x[1], y=y)
    roles = roles_of(table, "y", "regression" if y.dtype == float else "classification")
    return train(table, replace(roles, bounds=bounds), learner, Goal(**goal), Run())


def answers(found, x):
    return found.predictor.post.calibrated(outputs_of(found.predictor.model, x))


@pytest.mark.parametrize(("classes", "heat"), [(2, 3), (2, 0.2), (5, 2.5), (5, 1), (2, 1)])
def test_a_wrong_temperature_is_undone_and_a_right_one_left_alone(classes, heat):
    rng = np.random.default_rng(0)
    odds = rng.normal(size=(8000, classes))
    y, true = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1), softmax(odds, axis=1)
    sample = Sample.of(y.astype(float), np.ones(len(y)), rng)
    calibrator, outputs, said = calibrate(sample, softmax(heat * odds, axis=1), Run())
    assert said.applied == (calibrator is not None) == (heat != 1)
    assert np.abs(outputs - true).mean() < 0.015
    np.testing.assert_array_equal(outputs.argmax(axis=1), odds.argmax(axis=1))


def test_no_row_is_scored_by_a_calibrator_that_saw_it():
    rng = np.random.default_rng(0)
    outputs, y = softmax(5 * rng.normal(size=(300, 3)), axis=1), rng.integers(3, size=300) * 1.0
    sample = Sample.of(y, np.ones(300), rng)
    own = sample.part == 0
    changed = replace(sample, y=np.where(own, outputs.argmax(axis=1), y))
    first, second = (calibrate(each, outputs, Run())[1] for each in (sample, changed))
    np.testing.assert_allclose(first[own], second[own], rtol=1e-12)
    assert not np.allclose(first, second)


@pytest.mark.parametrize("learner", [Cart(), C45()], ids=["tree", "c45"])
def test_pure_leaves_end_with_a_sane_log_loss_and_the_same_labels(learner):
    found, (x, y) = fitted(learner, *rare(2000)), rare(20_000, 1)
    outputs, score = answers(found, x), found.assessment.metrics["log_loss"]
    assert score.low < log_loss(y, outputs) < min(score.high, 0.42)
    raw = answers(fitted(learner, *rare(2000), calibrate=False), x)
    np.testing.assert_array_equal(raw, outputs_of(found.predictor.model, x))
    np.testing.assert_array_equal(raw.argmax(axis=1), outputs.argmax(axis=1))


def test_class_weights_move_the_decision_and_not_the_probabilities():
    (x, y), new = rare(3000), rare(3000, 1)[0]
    plain, balanced = fitted(Linear(), x, y), fitted(Linear(), x, y, class_weight="balanced")
    outputs = answers(balanced, new)
    np.testing.assert_array_equal(outputs, answers(plain, new))
    assert outputs[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
    assert plain.assessment.rule is None
    assert balanced.assessment.rule.threshold == pytest.approx(y.mean())
    labels = balanced.predictor.post.labels(outputs)
    np.testing.assert_array_equal(labels, (outputs / [1 - y.mean(), y.mean()]).argmax(axis=1))
    assert balanced.assessment.metrics["recall"].low > plain.assessment.metrics["recall"].high
    recall = balanced.assessment.confusion[1][1] / y.sum()
    assert recall == pytest.approx(balanced.assessment.metrics["recall"].value)


def test_a_threshold_is_a_weight_by_another_name_and_a_request_overrides_it():
    rules = [{"threshold": 0.2}, {"class_weight": {"True": 4}}]
    for goal in rules:
        post = fitted(Linear(), *rare(200), validation=NoValidation(), **goal).predictor.post
        outputs = np.array([[0.81, 0.19], [0.8, 0.2], [0.3, 0.7]])
        assert post.labels(outputs).tolist() == [0, 1, 1]
        assert post.labels(outputs, 0.75).tolist() == [0, 0, 0]
        assert "'true' when its probability is at least 0.2." in post.rule_for().text


def test_weights_of_many_classes_multiply_their_probabilities():
    x = rare(200)[0]
    y = np.array(["a", "b", "c", "d"] * 50)
    post = fitted(Linear(), x, y, class_weight={"c": 3, "a": 0.5}).predictor.post
    assert post.labels(np.array([[0.5, 0.1, 0.1, 0.3], [0.5, 0.3, 0.2, 0]])).tolist() == [2, 2]
    with pytest.raises(InvalidInput, match="'e' is not a class"):
        fitted(Linear(), x, y, class_weight={"e": 3})


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_an_intervals_width_follows_the_noise_of_its_row(level):
    found, (x, y) = fitted(Linear(), *uneven(4000)), uneven(40_000, 1)
    low, high = found.predictor.post.interval(x, answers(found, x), level).T
    quiet, loud = x[1] < -0.3, x[1] > 0.3
    assert np.mean((high - low)[loud]) / np.mean((high - low)[quiet]) == pytest.approx(5, abs=0.6)
    for rows in (quiet, loud):
        assert np.mean(((low <= y) & (y <= high))[rows]) == pytest.approx(level, abs=0.03)


@pytest.mark.parametrize(
    ("kind", "task"), [(kind, task) for kind in LEARNERS for task in kind.tasks]
)
def test_every_learner_has_intervals_or_label_sets(kind, task):
    make = uneven if task == "regression" else rare
    (x, y), learner = make(3000, 1), kind.variants()[0]
    found = fitted(learner, *make(300), validation={"method": "kfold", "folds": 3})
    post, outputs = found.predictor.post, answers(found, x)
    if task == "regression":
        low, high = post.interval(x, outputs, 0.9).T
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.06)
    else:
        assert post.label_sets(outputs, 0.95)[np.arange(len(y)), y.astype(int)].mean() > 0.91


def test_intervals_keep_to_the_bounds_and_to_what_the_rows_can_support():
    x, y = uneven(19)
    found = fitted(Linear(), x, y, bounds=(0, None))
    assert found.predictor.post.interval(x, answers(found, x), 0.95).min() == 0
    with pytest.raises(InvalidInput, match=r"for more than 0\.95"):
        found.predictor.post.require_level(0.96)
    with pytest.raises(InvalidInput, match="no held-out errors"):
        fitted(Linear(), x, y, validation=NoValidation()).predictor.post.require_level(0.5)


@pytest.mark.parametrize("make", [rare, uneven])
def test_a_damaged_doubt_is_refused(make):
    goal = {"class_weight": "balanced"} if make is rare else {}
    post = fitted(Cart(), *make(1000), **goal).predictor.post
    saved = post.save()
    assert len(saved.arrays) >= 4
    assert Postprocessor.load(saved, post.schema).save().values == saved.values
    faults = [
        replace(saved, arrays=saved.arrays | {name: wrong})
        for name, array in saved.arrays.items()
        for wrong in (array[1:], array * np.nan, array.astype(np.float32))
    ]
    wrong = [{"positive": 2}, {"floor": 0}, {"sources": [2]}, {"rule": {"text": ""}}]
    for each in faults + [replace(saved, values=saved.values | values) for values in wrong]:
        with pytest.raises(CorruptModel):
            Postprocessor.load(each, post.schema)

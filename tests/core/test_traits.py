"""The nine traits, on tables where the textbook's verdict is known."""

import time
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from core.assess.goal import Goal
from core.assess.validation import KFold
from core.errors import InvalidInput
from core.learners.linear.regression import Linear
from core.learners.svm import Svm
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart
from core.run import Run
from core.studies.results import TraitName
from core.studies.trait_scores import scalability
from core.studies.traits import measure_traits
from tests.core.support import mixed_table, roles_of, table_of


def measured(table, learners, task="classification", run=None, **options):
    goal = Goal(validation=KFold(folds=3), metric=options.pop("metric", None))
    found = measure_traits(
        table, roles_of(table, "y", task), learners, goal, run or Run(), **options
    )
    return found, [each.traits for each in found.learners]


def normal_table(target, rows=600):
    x = np.random.default_rng(0).normal(size=(4, rows))
    return table_of(a=x[0], b=x[1], c=x[2], y=target(*x))


def test_trees_ignore_monotone_transforms_and_noise_hurts_an_rbf_svm():
    table = normal_table(lambda a, b, c, e: (np.abs(a) < 1) & (np.abs(b) < 1))
    found, (c45, tree, svm) = measured(table, [C45(), Cart(), Svm()])
    assert (found.metric, found.higher_is_better) == ("brier", False)
    assert c45["monotone_transforms"].value == 0
    assert abs(tree["monotone_transforms"].value) < 0.005
    for name in ("monotone_transforms", "irrelevant_inputs"):
        assert (c45[name].rating, tree[name].rating, svm[name].rating) == ("good", "good", "poor")
        assert svm[name].low > 0.03
    assert (c45["linear_combinations"].rating, svm["linear_combinations"].rating) == (
        "poor",
        "good",
    )
    assert c45["interpretability"].value == 9
    assert svm["interpretability"].value > 200
    assert all(each.value is not None and each.rating for each in svm.values())
    assert list(svm) == list(get_args(TraitName))


def test_outliers_hurt_a_line_and_not_a_tree():
    table = normal_table(lambda a, b, c, e: a + b + c + e / 4)
    _, (line, tree) = measured(table, [Linear(), Cart()], "regression")
    assert line["outliers"].high < -0.5 < -0.1 < tree["outliers"].value
    assert line["linear_combinations"].value == pytest.approx(0, abs=1e-3)
    assert line["missing_values"].value == pytest.approx(-0.1, abs=0.04)
    assert line["mixed_types"].value == pytest.approx(-0.04, abs=0.03)
    assert line["predictive_power"].low < 3 / (3 + 1 / 16) < line["predictive_power"].high
    assert (line["predictive_power"].rating, tree["predictive_power"].rating) == ("good", "poor")


def test_a_treatment_that_does_not_apply_is_null_with_the_reason():
    _, [traits] = measured(
        mixed_table(task="regression").select(["colour", "flag", "y"]), [Cart()], "regression"
    )
    empty = {name for name, each in traits.items() if each.value is None}
    assert empty == {"mixed_types", "outliers", "monotone_transforms", "linear_combinations"}
    assert "needs two features" in traits["linear_combinations"].summary
    assert not any(traits[name].rating for name in empty)


def test_a_learner_without_skill_is_not_praised_for_losing_none():
    _, [traits] = measured(normal_table(lambda a, b, c, e: e > 0), [Linear()], metric="auc")
    assert (traits["outliers"].rating, traits["predictive_power"].rating) == (None, "poor")


class Broken(Cart, frozen=True):
    def fit(self, data, run):
        if data.shape.inputs > 30:
            raise MemoryError
        return super().fit(data, run)


class Endless(Cart, frozen=True):
    def fit(self, data, run):
        while True:
            run.report(0)
            time.sleep(0.01)


def test_one_failure_loses_no_other_result():
    table, hard = mixed_table(), Svm(kernel="linear", hard_margin=True)
    found, (_, broken, tree) = measured(table, [hard, Broken(), Cart()], max_rows=200)
    assert [each.name for each in found.learners] == ["svm", "tree 1", "tree 2"]
    assert [bool(each.error) for each in found.learners] == [True, False, False]
    assert "MemoryError" in broken["irrelevant_inputs"].summary
    assert found.rows == 200
    _, [alone] = measured(table, [Cart()], run=Run(threads=3), max_rows=200)
    for name in alone.keys() - {"scalability", "irrelevant_inputs"}:
        assert broken[name] == tree[name] == alone[name]
    with pytest.raises(InvalidInput, match=r"No learner could be fitted\. svm: "):
        measured(table, [hard])


def test_a_slow_learner_leaves_the_others_their_time():
    run = replace(Run(), deadline=time.monotonic() + 300)
    learners = [Endless(), Cart()]
    with pytest.MonkeyPatch.context() as patch:
        clock = [time.monotonic()]
        patch.setattr(time, "monotonic", lambda: clock[0])
        patch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + 10))
        found, _ = measured(mixed_table(), learners, run=run)
    assert "time limit" in found.learners[0].error
    assert all(each.value is not None for each in found.learners[1].traits.values())


def test_scalability_is_the_power_that_time_grows_with():
    assert scalability([1, 1.1, 0.9], [16, 16, 16]).value == pytest.approx(2, abs=0.01)
    assert [scalability([1], [each]).rating for each in (4, 8, 16)] == ["good", "fair", "poor"]

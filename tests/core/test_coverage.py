"""Intervals hold the truth as often as they say, in worlds where the truth is known."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.simulations import METHODS, World, simulate
from core.assess.validation import Bootstrap, KFold
from core.learners.linear.lda import Lda
from core.learners.linear.regression import Linear
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart

RUNS = 100
FEWEST = binom.ppf(0.001, RUNS, 0.95)
"""A true 95% interval covers fewer times than this in one test of a thousand."""
LEARNERS = [
    (Linear(), "regression"),
    (Cart(), "regression"),
    (Lda(), "classification"),
    (C45(), "classification"),
]


@pytest.mark.parametrize("rows", METHODS)
@pytest.mark.parametrize(("learner", "task"), LEARNERS, ids=["linear", "tree", "lda", "c45"])
def test_metric_and_conformal_intervals_cover_as_they_say(rows, learner, task):
    tally = simulate(World(rows, task), learner, 480, RUNS)
    counts = {name: sum(covered) for name, covered in tally.covered.items()}
    assert len(counts) == (3 if task == "regression" else 9)
    assert min(counts.values()) >= FEWEST, counts
    if learner.algorithm in ("linear", "lda"):  # an unstable learner's are wider, to be safe
        assert np.mean(list(counts.values())) < 0.98 * RUNS, counts
    whole, *thirds = np.mean(tally.held, axis=0)
    assert whole == pytest.approx(0.9, abs=0.02 if task == "classification" else 0.01)
    assert thirds == pytest.approx([0.9] * len(thirds), abs=0.03)


def test_the_interval_of_rmse_reaches_the_errors_that_a_heavy_tail_has_yet_to_show():
    tally = simulate(World("independent", "regression", skew=1.25), Linear(), 480, RUNS)
    assert min(map(sum, tally.covered.values())) >= FEWEST


def test_a_bootstraps_intervals_cover_too():
    tally = simulate(
        World("independent", "regression"), Linear(), 240, RUNS, Bootstrap(replicates=10)
    )
    assert min(map(sum, tally.covered.values())) >= FEWEST


@pytest.mark.parametrize("rows", ["grouped", "time"])
def test_random_folds_would_flatter_rows_that_depend_on_each_other(rows):
    tally = simulate(World(rows, "regression"), Cart(), 480, 60, KFold())
    assert np.mean(tally.flattered["rmse"]) > 0.1  # four times what it should be


@pytest.mark.parametrize("rows", METHODS)
def test_skill_is_seldom_claimed_on_noise(rows):
    tally = simulate(World(rows, "classification", signal=False), Lda(), 240, 60)
    assert np.mean(tally.claimed_skill) <= 0.1

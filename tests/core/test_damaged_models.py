"""Run with bounds checks on, these show that loading checks all that the kernels rely on."""

import json
from contextlib import suppress

import numpy as np
import pytest

from core.assess.goal import Goal
from core.assess.validation import Holdout
from core.errors import CorruptModel, InvalidInput
from core.learners import C45, LEARNERS, Cart, Forest
from core.run import Run
from core.training import train
from core.untrusted import load_untrusted
from tests.core import damage
from tests.core.support import data_of, mixed_table, roles_of

WAYS = [damage.in_bytes, damage.in_values, damage.in_arrays, damage.in_arrays]
ROUNDS = 60


@pytest.mark.parametrize(
    ("learner", "task"),
    [
        pytest.param(learner, task, id=f"{learner.algorithm}{number}-{task}")
        for kind in LEARNERS
        for number, learner in enumerate(kind.variants())
        for task in kind.tasks
    ],
)
def test_a_damaged_file_is_refused_or_does_all_that_a_model_does(learner, task):
    table = mixed_table(80, task)
    goal = Goal(validation=Holdout())
    packed = train(table, roles_of(table, "y", task), learner, goal, Run()).predictor.to_bytes()
    assert load_untrusted(packed).to_bytes() == packed
    rows = json.loads(json.dumps(mixed_table(20, task, seed=1).to_pylist(), default=str))
    rng, refused = np.random.default_rng(0), 0
    for turn in range(ROUNDS):
        file, how = WAYS[turn % len(WAYS)](packed, rng)
        print(how)
        try:
            predictor = load_untrusted(file)
        except CorruptModel as error:
            refused += 1
            # Only a result that overflows may be left for the trial to find.
            cause = error.__cause__
            overflows = isinstance(cause, OverflowError) or "JSON compliant" in str(cause)
            if "does not work" in error.detail and not overflows:
                raise
        else:
            use(predictor, rows)
    assert ROUNDS / 4 < refused < ROUNDS


@pytest.mark.parametrize("learner", [C45(), Cart(), Forest(members=1)])
def test_subsets_without_groups_of_categories_are_refused(learner):
    """Where there are subsets, a step down a tree looks up a group whatever its test is."""
    data = data_of(np.arange(20.0)[:, None], np.arange(20) // 10)
    saved = learner.fit(data, Run()).save()
    learner.load(saved, data.shape)
    saved.arrays["sets"] = np.zeros((1, 1), np.uint8)
    with pytest.raises(CorruptModel, match="subsets but no categories"):
        learner.load(saved, data.shape)


def use(predictor, rows):
    for some, options in ((rows, {}), (rows, {"interval": 0.8}), (rows[:2], {"explain": True})):
        with np.errstate(all="ignore"), suppress(InvalidInput):  # it may lack intervals now
            json.dumps(predictor.predict(some, allow_absent=True, **options), allow_nan=False)

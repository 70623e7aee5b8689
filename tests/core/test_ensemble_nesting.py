"""Learners inside learners: every pairing, the limits, and what is refused at submission."""

import json

import numpy as np
import pyarrow as pa
import pytest
from pydantic import TypeAdapter, ValidationError

from core.assess.goal import Goal
from core.assess.validation import NoValidation
from core.errors import CorruptModel, InvalidInput
from core.learners import LEARNERS, AnyLearner
from core.learners.ensemble.nesting import MAX_DEPTH
from core.predictor import Predictor
from core.run import Run
from core.saved import pack, unpack
from core.training import train
from service.jobs.checks.roles import RolesPlan, require_able
from service.jobs.kinds.train.schemas import TrainRequest
from tests.core.support import mixed_table, roles_of

parse = TypeAdapter(AnyLearner).validate_python

ENSEMBLES = {
    "bagging": lambda base: {"algorithm": "bagging", "members": 3, "base": base},
    "adaboost": lambda base: {"algorithm": "adaboost", "members": 3, "base": base},
    "resampled": lambda base: ENSEMBLES["adaboost"](base) | {"resample": True},
    "vote": lambda base: {"algorithm": "vote", "learners": [base, {"algorithm": "linear"}]},
}


def small(kind):
    """With few members; one that boosts then needs long steps to learn anything."""
    fields = kind.model_fields if "members" in kind.model_fields else {}
    quick = {"members": 10, "learning_rate": 0.3}
    return kind.model_validate({name: quick[name] for name in quick if name in fields})


def trained(learner, task):
    table = mixed_table(200, task)
    weights = np.random.default_rng(0).uniform(0.2, 3, 200)
    table = table.append_column("w", pa.array(weights))
    roles = roles_of(table, "y", task, "w")
    return train(table, roles, learner, Goal(validation=NoValidation()), Run(threads=2)).predictor


@pytest.mark.parametrize("ensemble", ENSEMBLES)
@pytest.mark.parametrize(
    ("base", "task"), [(kind, task) for kind in LEARNERS for task in kind.tasks]
)
def test_every_ensemble_over_every_base_learns_saves_and_loads(ensemble, base, task):
    predictor = trained(parse(ENSEMBLES[ensemble](small(base).model_dump(mode="json"))), task)
    loaded = Predictor.from_bytes(predictor.to_bytes())
    rows = json.loads(json.dumps(mixed_table(200, task, seed=1).to_pylist(), default=str))
    answers = loaded.predict(rows)
    assert answers == predictor.predict(rows)
    assert loaded.learner == predictor.learner
    assert json.dumps(loaded.structure(), allow_nan=False) == json.dumps(predictor.structure())

    found, actual = np.array([each["value"] for each in answers]), np.array([r["y"] for r in rows])
    if task == "classification":
        assert np.mean(found == actual) > 0.5  # the commonest class has 0.4
    else:
        assert np.mean((found - actual) ** 2) < 0.6 * actual.var()


def nest(depth, wrap):
    learner = {"algorithm": "c45"}
    for _ in range(depth):
        learner = wrap(learner)
    return learner


@pytest.mark.parametrize("wrap", ENSEMBLES.values())
@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 400])
def test_nesting_has_a_limit(wrap, depth):
    assert parse(nest(MAX_DEPTH, wrap)).nested("classification")[MAX_DEPTH].algorithm == "c45"
    with pytest.raises(ValidationError, match="at most 3 deep"):
        parse(nest(depth, wrap))


def test_members_are_counted_through_the_nesting():
    inner = {"algorithm": "adaboost", "members": 200}
    parse({"algorithm": "bagging", "members": 250, "base": inner})
    both = {"algorithm": "vote", "learners": [inner, {"algorithm": "c45"}]}
    with pytest.raises(ValidationError, match="50,250 members in all, and the limit is 50,000"):
        parse({"algorithm": "bagging", "members": 250, "base": both})


@pytest.mark.parametrize(
    ("learner", "task", "message"),
    [
        (nest(2, ENSEMBLES["vote"]), "regression", "c45, a member of vote, cannot .* Use .*linear"),
        (nest(1, ENSEMBLES["bagging"]), "regression", "c45, a member of bagging, cannot"),
        ({"algorithm": "lda"}, "regression", "lda cannot do that. Use one of .*linear"),
        ({"algorithm": "bagging", "combine": "vote"}, "regression", 'use "combine": "average"'),
        ({"algorithm": "adaboost", "variant": "m1"}, "regression", 'use "r2"'),
        ({"algorithm": "adaboost", "variant": "r2"}, "classification", 'use "m1" or "samme"'),
    ],
)
def test_a_task_that_a_member_cannot_do_is_refused(learner, task, message):
    with pytest.raises(InvalidInput, match=message):
        require_able(parse(learner), RolesPlan.model_construct(task=task, task_reason=""))


def test_a_saved_model_whose_member_cannot_do_the_task_is_refused():
    learner = parse(ENSEMBLES["bagging"]({"algorithm": "linear"}))
    saved = unpack(trained(learner, "regression").to_bytes())
    saved.values["learner"]["base"] = {"algorithm": "lda"}  # which saves the same arrays
    with pytest.raises(CorruptModel, match="do not fit together"):
        Predictor.from_bytes(pack(saved))


def test_the_schema_offers_every_algorithm_as_a_member():
    found = TrainRequest.model_json_schema()["$defs"]
    bagged = found["Bagging"]["properties"]["base"]["anyOf"][0]
    voting = found["Vote"]["properties"]["learners"]["anyOf"][0]["items"]
    for member in (bagged, voting):
        assert set(member["discriminator"]["mapping"]) == {kind().algorithm for kind in LEARNERS}

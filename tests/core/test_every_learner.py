"""What every learner in the list must do, for each task that it takes."""

import json
import sys

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from core.assess.goal import Goal
from core.assess.validation import KFold, NoValidation
from core.data.data import Data
from core.data.schema import label_text
from core.data.table import encode_table
from core.errors import CorruptModel, OutOfTime
from core.learners import LEARNERS
from core.predictor import Predictor
from core.run import Run
from core.saved import pack, unpack
from core.training import train
from core.warmup import warm_up
from tests.core.support import mixed_table, roles_of, table_of


def cases(*tasks):
    found = [(kind(), task) for kind in LEARNERS for task in kind.tasks if task in tasks]
    return [pytest.param(*case, id=f"{case[0].algorithm}-{case[1]}") for case in found]


every_task = pytest.mark.parametrize(("learner", "task"), cases("classification", "regression"))
every_classifier = pytest.mark.parametrize(("learner", "task"), cases("classification"))


def trained(learner, task, table=None, validation=None, run=None, weight=None):
    table = mixed_table(task=task) if table is None else table
    roles = roles_of(table, "y", task, weight)
    return train(table, roles, learner, Goal(validation=validation or NoValidation()), run or Run())


def rows_of(table):
    return json.loads(json.dumps(table.to_pylist(), default=str))


@every_task
def test_beats_the_baseline_with_no_parameter_set(learner, task):
    found = trained(learner, task, validation=KFold()).assessment
    name = "accuracy" if task == "classification" else "r2"
    assert found.metrics[name].low > found.baseline[name].value + 0.15
    assert found.importance[0].feature == "size"


@every_task
def test_a_saved_model_answers_the_same(learner, task):
    predictor = trained(learner, task).predictor
    loaded = Predictor.from_bytes(predictor.to_bytes())
    rows = rows_of(mixed_table(task=task, seed=1))
    assert loaded.predict(rows) == predictor.predict(rows)
    assert loaded.structure() == predictor.structure()
    json.dumps([loaded.structure(), loaded.predict(rows)], allow_nan=False)


@every_task
def test_one_seed_gives_one_model_whatever_the_threads(learner, task):
    table = mixed_table(3000, task)
    models = {trained(learner, task, table, run=Run(n)).predictor.to_bytes() for n in (1, 2, 3)}
    assert len(models) == 1


@every_task
def test_an_answer_does_not_depend_on_the_other_rows(learner, task):
    predictor = trained(learner, task).predictor
    rows = rows_of(mixed_table(70, task, seed=1))
    assert predictor.predict(rows) == [predictor.predict([row])[0] for row in rows]


@every_classifier
def test_the_label_is_the_likeliest_class(learner, task):
    for answer in trained(learner, task).predictor.predict(rows_of(mixed_table(seed=1))):
        shares = answer["probabilities"]
        assert answer["value"] == max(shares, key=shares.get)
        assert sum(shares.values()) == pytest.approx(1)
        assert min(shares.values()) >= 0


@every_classifier
@pytest.mark.parametrize("labels", [[True, False], [7, 3], [0.5, 1.5], ["é/ü", "<b>, no"]])
def test_labels_come_back_as_they_went_in(learner, task, labels):
    x = np.linspace(-1, 1, 100)
    table = table_of(x=x, y=[labels[int(value > 0)] for value in x])
    answers = trained(learner, task, table).predictor.predict([{"x": -0.9}, {"x": 0.9}])
    assert [(type(a["value"]), a["value"]) for a in answers] == [(type(v), v) for v in labels]
    assert list(answers[0]["probabilities"]) == [label_text(label) for label in labels]


@every_task
def test_rows_without_a_target_are_left_out_and_counted(learner, task):
    table = mixed_table(task=task)
    y = table["y"].to_pylist()
    holed = table.set_column(5, "y", table_of(y=[None] * 20 + y[20:])["y"])
    found = trained(learner, task, holed)
    assert found.rows == 280
    assert "20 of 300" in next(w.message for w in found.warnings if w.code == "missing_target")
    assert found.predictor.to_bytes() == trained(learner, task, table[20:]).predictor.to_bytes()


@every_task
def test_an_unseen_category_counts_as_unknown(learner, task):
    predictor = trained(learner, task).predictor
    row = {"size": 0.3, "flag": True, "day": "2024-03-01", "noise": 0}
    unseen, unknown = predictor.predict([row | {"colour": "mauve"}, row | {"colour": None}])
    assert [warning["code"] for warning in unseen.pop("warnings")] == ["unseen_category"]
    assert unseen == unknown


@every_task
def test_weights_decide_between_rows_that_disagree(learner, task):
    x = np.tile(np.linspace(-1, 1, 100), 2)
    y = np.concatenate([x[:100] > 0, x[:100] <= 0]).astype(float)
    for heavy, expected in ((0, [0, 1]), (1, [1, 0])):
        weights = np.where(np.arange(200) // 100 == heavy, 20, 1)
        found = trained(learner, task, table_of(x=x, w=weights, y=y), weight="w")
        answers = found.predictor.predict([{"x": -0.7}, {"x": 0.7}])
        assert [round(answer["value"]) for answer in answers] == expected


@every_task
def test_rows_of_zero_weight_teach_nothing(learner, task):
    table = mixed_table(task=task)
    data = encode_table(table, roles_of(table, "y", task))[1]
    weights = (np.arange(data.rows) % 3 > 0).astype(float)
    answers = [
        learner.fit(Data(data.shape, data.columns, y, weights), Run()).predict(data.dense())
        for y in (data.y, np.where(weights > 0, data.y, np.roll(data.y, 1)))
    ]
    np.testing.assert_array_equal(*answers)


@every_classifier
def test_a_class_with_one_row_is_warned_of(learner, task):
    x = np.linspace(0, 1, 41)
    table = table_of(x=x, y=["a"] * 20 + ["b"] * 20 + ["rare"])
    found = trained(learner, task, table, KFold())
    assert "'rare'" in next(w.message for w in found.warnings if w.code == "rare_class")
    json.dumps(found.assessment.model_dump(), allow_nan=False)


@every_task
def test_five_rows_and_useless_columns_are_enough(learner, task):
    table = table_of(
        same=[1.0] * 5, empty=[np.nan] * 5, kind=["a", "b", "c", "d", "e"], y=[0, 1, 0, 0, 0]
    )
    found = trained(learner, task, table, KFold())
    answers = found.predictor.predict([{"same": 2, "empty": 1, "kind": "a"}])
    json.dumps(
        [answers, found.assessment.model_dump(), found.predictor.structure()], allow_nan=False
    )
    assert "no_skill" in [warning.code for warning in found.warnings]


@every_task
def test_progress_adds_up_and_the_deadline_holds(learner, task):
    steps = []
    trained(learner, task, validation=KFold(), run=Run(on_progress=lambda x, _: steps.append(x)))
    assert min(steps) >= 0
    assert sum(steps) == pytest.approx(1)
    with pytest.raises(OutOfTime):
        trained(learner, task, run=Run(deadline=0))


@every_task
def test_a_damaged_model_is_refused_or_harmless(learner, task):
    """Run with bounds checks on, this shows that loading checks all that the kernels rely on."""
    packed = trained(learner, task).predictor.to_bytes()
    rows = rows_of(mixed_table(30, task, seed=1))
    rng, refused = np.random.default_rng(0), 0
    for _ in range(200 if len(unpack(packed).parts[0].arrays) > 1 else 50):
        saved = unpack(packed)
        arrays = saved.parts[0].arrays
        name = rng.choice(list(arrays))
        if rng.random() < 0.2 or not arrays[name].size:
            arrays[name] = arrays[name][1:]
        else:
            value = np.array(rng.choice([-1, 0, 1, 99, 2**30]))
            arrays[name].flat[rng.integers(arrays[name].size)] = value.astype(arrays[name].dtype)
        try:
            predictor = Predictor.from_bytes(pack(saved))
        except CorruptModel:
            refused += 1
        else:
            assert len(predictor.predict(rows)) == len(rows)
            predictor.structure()
    assert refused > 10


@every_task
def test_nothing_is_compiled_after_the_warm_up(learner, task):
    def signatures():
        modules = [module for name, module in sys.modules.items() if name.startswith("core.")]
        kernels = (x for m in modules for x in vars(m).values() if isinstance(x, Dispatcher))
        return {(kernel.__name__, str(each)) for kernel in kernels for each in kernel.signatures}

    warm_up(type(learner))
    before = signatures()
    one_column = table_of(x=np.arange(50.0), y=np.arange(50) // 25)
    for table in (mixed_table(2000, task), one_column):
        found = trained(learner, task, table, KFold(), Run(threads=2))
        Predictor.from_bytes(found.predictor.to_bytes()).predict(rows_of(table[:1]))
    assert signatures() == before

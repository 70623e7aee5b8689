"""`compare`, `tune` and `auto`, run in this process."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from scipy import optimize, special, stats

from core.assess.goal import Goal
from core.assess.validation import Bootstrap, Group, Holdout, KFold, NoValidation, Time
from core.errors import FityardError, OutOfTime
from core.learners import LEARNERS, AnyLearner
from core.learners.blend import Blend
from core.learners.linear.regression import Linear
from core.learners.mars import Mars
from core.learners.mlp import Mlp
from core.learners.svm import Svm
from core.learners.tree.cart import Cart
from core.learners.tree.forest import Forest
from core.learners.tree.gbdt import Gbdt
from core.predictor import Predictor
from core.run import Run
from core.saved import pack, unpack
from core.search.conclusion import conclude
from core.search.portfolio import portfolio
from core.search.presets import Auto, Compare, LearnerOrAuto, Tune
from core.search.schedule import next_trials
from core.search.stacking import blend_weights
from core.search.trials import TOO_SLOW, Budget, Outcome, Search, Summary, Trial
from core.training import prepare, train
from tests.core.search_driver import outcome_of, run_search
from tests.core.support import mixed_table, roles_of, table_of

AMPLE = 3600


def search_of(preset, table, task="classification", seed=0, **goal):
    prepared = prepare(table, roles_of(table, "y", task), Goal(**goal), Run(seed=(seed,)))
    return Search(preset, prepared, seed)


def searched(preset, table, task="classification", seed=0, **goal):
    return run_search(search_of(preset, table, task, seed, **goal), AMPLE, Run())


def stepped(search, workers=1, do=outcome_of):
    """As the service does it: through JSON and bytes, and with nothing kept between steps."""
    outcomes, budget = [], Budget(AMPLE, 0, workers)
    while trials := next_trials(replace(search), outcomes, budget):
        for trial in trials:
            found = do(replace(search), Trial.model_validate_json(trial.model_dump_json()), Run(2))
            if not found.error:
                packed = pack(found.load())
                summary = Summary.model_validate_json(found.summary.model_dump_json())
                found = Outcome(found.trial, summary, load=lambda packed=packed: unpack(packed))
            outcomes.append(found)
    return *conclude(replace(search), outcomes, budget, Run()), outcomes


def curved(rows, task="regression", seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    y = np.sin(2 * a) + b + noise * rng.normal(size=rows)
    return table_of(a=a, b=b, c=c, y=y if task == "regression" else y > 0)


def codes(trained):
    return [warning.code for warning in trained.warnings]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_auto_stores_a_blend_that_loads_and_can_be_submitted_again(task):
    table = curved(120, task)
    trained, board = searched(Auto(), table, task)
    assert sum(each.weight for each in board.candidates) == pytest.approx(1)
    assert {each.status for each in board.candidates} == {"scored"}
    assert [each.feature for each in trained.assessment.importance][2] == "c"
    assert trained.assessment.dependence
    assert trained.warnings == []
    json.dumps(board.model_dump(mode="json"), allow_nan=False)

    rows = curved(300, task, seed=1).to_pylist()
    loaded = Predictor.from_bytes(trained.predictor.to_bytes())
    assert loaded.predict(rows) == trained.predictor.predict(rows)
    learner = TypeAdapter(AnyLearner).validate_json(loaded.learner.model_dump_json())
    assert isinstance(learner, Blend)
    again = train(
        table, roles_of(table, "y", task), learner, Goal(validation=NoValidation()), Run()
    )
    for predictor in (loaded, again.predictor):
        values = np.array([answer["value"] for answer in predictor.predict(rows)], float)
        assert np.mean((values - [row["y"] for row in rows]) ** 2) < 0.16


def test_steps_in_any_process_give_the_model_of_one_run():
    search = search_of(Auto(), curved(40, "classification", noise=1))
    whole = run_search(search, AMPLE, Run())[0]
    assert stepped(search, workers=3)[0].predictor.to_bytes() == whole.predictor.to_bytes()


@pytest.mark.parametrize("preset", [Auto(), Tune(learner=Cart(), trials=20)], ids=["auto", "tune"])
def test_on_pure_noise_skill_is_claimed_at_most_once_in_ten(preset):
    claims = 0
    for seed in range(10):
        rng, task = np.random.default_rng(seed), ["classification", "regression"][seed % 2]
        columns = {name: rng.normal(size=60) for name in "abcy"}
        table = table_of(**columns | ({} if seed % 2 else {"y": columns["y"] > 0}))
        metric = "r2" if seed % 2 else "accuracy"
        claims += "no_skill" not in codes(searched(preset, table, task, seed, metric=metric)[0])
    assert claims <= 1


def test_the_figures_are_corrected_for_the_choice():
    """On noise the best of many scores is well above a half. The stored model's is not."""
    best, stated = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        table = table_of(**{name: rng.normal(size=100) for name in "abcd"}, y=np.arange(100) < 50)
        preset = Tune(learner=Forest(members=1), trials=25)
        trained, board = searched(preset, table, seed=seed, metric="accuracy")
        best.append(board.candidates[0].score.value)
        stated.append(trained.assessment.metrics["accuracy"].value)
    assert np.mean(best) > 0.57
    assert 0.42 < np.mean(stated) < 0.53


def test_compare_pairs_the_folds_by_the_corrected_resampled_t_test():
    search = search_of(Compare(learners=(Linear(), Mars())), curved(200), "regression")
    trained, board, outcomes = stepped(search)
    assert (board.verdict, board.best, board.tied) == ("winner", "mars", [])
    assert trained.predictor.learner.algorithm == "mars"

    y = search.prepared.data.y
    linear, mars = (each.by_fold().values() for each in outcomes[:2])
    assert [each[0].tolist() for each in linear] == [each[0].tolist() for each in mars]
    errors = [[out[:, 0] - y[rows] for rows, out, _ in each] for each in (linear, mars)]
    gaps = np.subtract(*np.sqrt(np.mean(np.square(errors), axis=2)))
    gap = np.subtract(*np.sqrt(np.mean(np.square(errors), axis=(1, 2))))
    error = np.sqrt((1 / 5 + 1 / 4) * gaps.var(ddof=1))
    found = board.candidates[1].difference
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 4, gap, error))
    assert found.p_value == pytest.approx(2 * stats.t.sf(gap / error, 4))


@pytest.mark.parametrize(("rows", "verdict"), [(120, "no_clear_winner"), (500, "winner")])
def test_a_small_holdout_names_no_winner(rows, verdict):
    preset = Compare(learners=(Linear(), Mars()))
    assert searched(preset, curved(rows), "regression", validation=Holdout())[1].verdict == verdict


def test_compare_may_find_no_clear_winner():
    preset = Compare(learners=(Forest(members=30), Forest(members=31)))
    board = searched(preset, curved(200), "regression")[1]
    assert board.verdict == "no_clear_winner"
    assert sorted([board.best, *board.tied]) == ["forest 1", "forest 2"]


@pytest.mark.parametrize(("task", "tree"), [("classification", "c45"), ("regression", "tree")])
def test_compare_has_three_learners_by_default(task, tree):
    board = searched(Compare(), mixed_table(100, task), task)[1]
    assert {each.name for each in board.candidates} == {"mlp", "svm", tree}


@pytest.mark.parametrize(("metric", "best"), [("rmse", "gbdt 1"), ("mae", "gbdt 2")])
def test_the_jobs_metric_decides(metric, best):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=1000)
    table = table_of(x=x, y=x + rng.exponential(size=1000) ** 2)
    learners = tuple(
        Gbdt(loss=loss, members=60, learning_rate=0.2) for loss in ("squared", "absolute")
    )
    assert searched(Compare(learners=learners), table, "regression", metric=metric)[1].best == best


def test_auto_leans_to_the_median_for_the_mean_absolute_error():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=300)
    table = table_of(x=x.astype(str), y=x + rng.exponential(size=300) ** 2)
    trained, board = searched(Auto(), table, "regression", metric="mae")
    answers = trained.predictor.predict([{"x": "0"}])
    assert board.metric == "mae"
    assert answers[0]["value"] < 1.2  # the median is 0.48, and the mean 2


@pytest.mark.parametrize(
    "validation",
    [
        Holdout(),
        Bootstrap(replicates=6),
        Time(column="c"),
        Group(column="c", folds=3),
        KFold(folds=2),
    ],
    ids=lambda each: each.method,
)
def test_the_jobs_validation_is_followed(validation):
    table = curved(200)
    table = table.set_column(2, "c", table_of(c=np.arange(200) // 10)["c"])
    search = search_of(
        Compare(learners=(Linear(), Mars())), table, "regression", validation=validation
    )
    trained, board, outcomes = stepped(search)
    tests = [split.test.tolist() for split in search.prepared.splits]
    assert [rows.tolist() for rows, _, _ in outcomes[0].by_fold().values()] == tests
    assert trained.assessment.validation.method == validation.method
    assert board.best == "mars"
    assert board.candidates[1].difference.value > 0


def test_without_validation_a_search_still_chooses_but_states_no_figures():
    preset = Compare(learners=(Linear(), Mars()))
    trained, board = searched(preset, curved(200), "regression", validation=NoValidation())
    assert (board.best, trained.assessment.metrics) == ("mars", {})


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 0, 0, 0]])
def test_auto_takes_a_few_useless_rows(y):
    table = table_of(same=[1.0] * len(y), kind=list("abcde")[: len(y)], y=y)
    goal = {"validation": NoValidation()} if len(y) < 4 else {}
    for task in ["regression", "classification"]:
        trained, board = searched(Auto(), table, task, **goal)
        answers = trained.predictor.predict([{"same": 2, "kind": "a"}])
        json.dumps([answers, board.model_dump(mode="json")], allow_nan=False)


@pytest.mark.parametrize("kind", ["screen", "refit"])
def test_a_candidate_that_crashes_costs_only_itself(kind):
    def do(search, trial, run):
        if (trial.name, trial.kind) == ("mars", kind):
            return Outcome(trial, error="Out of memory.")
        return outcome_of(search, trial, run)

    search = search_of(Compare(learners=(Mars(), Linear())), curved(200), "regression")
    trained, board, _ = stepped(search, do=do)
    assert [(c.name, c.status, c.error) for c in board.candidates] == [
        ("linear", "scored", None),
        ("mars", "failed", "Out of memory."),
    ]
    assert board.verdict == "only_one"
    assert trained.assessment.metrics["rmse"].value == pytest.approx(
        board.candidates[0].score.value
    )


def test_a_blend_that_loses_its_members_is_scored_as_what_is_left():
    def do(search, trial, run):
        if trial.kind == "refit" and not refitted:
            refitted.append(trial.name)
        elif trial.kind == "refit":
            return Outcome(trial, error="Out of memory.")
        return outcome_of(search, trial, run)

    refitted = []
    trained, board, _ = stepped(search_of(Auto(), curved(50), "regression"), do=do)
    [kept] = [each for each in board.candidates if each.weight]
    assert [kept.name] == refitted
    assert trained.assessment.metrics["rmse"].value == pytest.approx(kept.score.value)


def test_a_fold_that_is_too_slow_costs_only_that_fold():
    def do(search, trial, run):
        if trial.kind == "score":
            return Outcome(trial, error=TOO_SLOW)
        return outcome_of(search, trial, run)

    search = search_of(Tune(learner=Linear(), trials=2), curved(13_000), "regression")
    trained, board, _ = stepped(search, do=do)
    assert [(each.status, each.folds) for each in board.candidates] == [("scored", 1)] * 2
    assert (codes(trained), trained.assessment.held_out_rows) == (["fewer_folds"], 2600)


def test_when_every_candidate_fails_the_error_gives_the_reason():
    table = table_of(x=np.arange(40) % 2, y=np.arange(40) < 20)
    with pytest.raises(FityardError, match=r"No candidate could be fitted\. svm: .*separa"):
        searched(Compare(learners=(Svm(hard_margin=True),)), table)


@pytest.fixture
def slow(monkeypatch):
    """A made-up clock, on which a fit takes `slow.pace` seconds a row. It learns from 60 rows."""

    class Clock:
        now, pace = 0.0, 0.0

    def slowed(fit):
        def timed(learner, data, run):
            end = Clock.now + data.rows * Clock.pace
            while Clock.now < end:
                Clock.now = min(Clock.now + 0.01, end)
                run.report(0)
            return fit(learner, data.subset(np.arange(0, data.rows, -(-data.rows // 60))), run)

        return timed

    for kind in (Linear, Gbdt, Mlp, Svm, Forest, Mars):
        monkeypatch.setattr(kind, "fit", slowed(kind.fit))
    monkeypatch.setattr(time, "monotonic", lambda: Clock.now)
    return Clock


@pytest.mark.parametrize(
    ("rows", "pace", "limit", "warned"),
    [
        (400_000, 2e-5, 10, ["subsampled"]),
        (400_000, 2e-6, 1, ["subsampled"]),
        (20_000, 6e-5, 15, ["fewer_folds"]),
        (2000, 1.0, 5, ["subsampled"]),
    ],
)
def test_the_limit_holds_however_slow_the_fits(slow, rows, pace, limit, warned):
    slow.pace = pace
    trained, board = run_search(search_of(Auto(), curved(rows), "regression"), limit, Run())
    assert slow.now <= limit
    assert board.stopped == "time_limit"
    assert set(warned) <= set(codes(trained))
    assert trained.predictor.predict([{"a": 0, "b": 2, "c": 0}])[0]["value"] > 0.5


def test_under_a_short_limit_a_small_table_is_explained_on_several_folds(slow):
    slow.pace = 2e-4
    search, outcomes = search_of(Auto(), curved(300), "regression"), []
    while trials := next_trials(search, outcomes, Budget(5, slow.now, 1)):
        outcomes += [outcome_of(search, trial, Run()) for trial in trials]
    [explained] = (each for each in outcomes if each.trial.kind == "explain")
    assert len(explained.trial.folds) >= 4
    assert explained.summary.importance[0].low > 0


def test_tune_says_so_when_nothing_finishes(slow):
    slow.pace = 1.0
    with pytest.raises(OutOfTime, match="Raise time_limit"):
        run_search(search_of(Tune(learner=Linear()), curved(100), "regression"), 5, Run())


def test_on_a_larger_table_only_the_best_get_every_fold():
    board = searched(Tune(learner=Cart(), trials=8), curved(13_000), "regression")[1]
    assert [(c.status, c.folds) for c in board.candidates] == [("scored", 5)] * 3 + [
        ("dropped", 1)
    ] * 5


def test_tune_improves_on_the_learner_as_given_and_keeps_what_was_set():
    preset = Tune(learner=Svm(C=0.01), space={"C": {"low": 0.01, "high": 100}}, trials=9)
    trained, board = searched(preset, curved(200), "regression")
    given = next(each for each in board.candidates if each.name == "svm as given")
    assert len(board.candidates) == 9
    assert board.candidates[0].score.value < given.score.value / 2
    assert trained.predictor.learner.C == board.candidates[0].learner.C
    assert list(Tune(learner=Svm(kernel="linear")).space) == ["C"]
    stored = Tune(learner=Gbdt(learning_rate=0.05)).model_dump_json()
    assert "learning_rate" not in Tune.model_validate_json(stored).space


def test_tune_tries_a_small_grid_once_and_reaches_into_a_base():
    learner = {"algorithm": "bagging", "members": 2, "base": {"algorithm": "tree"}}
    space = {"base.max_depth": {"low": 1, "high": 3}, "sample_size": [0.5, 0.9]}
    board = searched(Tune(learner=learner, space=space), curved(60), "regression")[1]
    tried = [(c.learner.base.max_depth, c.learner.sample_size) for c in board.candidates]
    assert len(tried) == 7
    assert set(tried) == {(None, 1)} | {(d, s) for d in (1, 2, 3) for s in (0.5, 0.9)}


@pytest.mark.parametrize("kind", LEARNERS, ids=lambda kind: kind().algorithm)
def test_every_learner_has_a_space_that_it_accepts(kind):
    assert Tune(learner=kind()).space == kind().space() != {}
    search = search_of(Tune(learner=kind(), trials=3), curved(20, "classification"))
    trials = next_trials(search, [], Budget(AMPLE, 0, 1))
    assert len({trial.learner for trial in trials}) == 3


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"gama": [1]}, "Did you mean 'gamma'"),
        ({"algorithm": ["mlp"]}, "svm has no parameter 'algorithm'"),
        ({"base.C": [1]}, "needs the learner to name its 'base'"),
        ({"C": [1, -1]}, "C cannot be -1"),
        ({"C": {"low": 1, "high": 1e9}}, "C cannot be 1000000000"),
        ({"C": {"low": 2, "high": 1}}, "is above high"),
        ({"C": {"low": 0, "high": 1, "log": True}}, "needs low above 0"),
        ({"C": []}, "at least 1 item"),
        ({"kernel": {"low": 1, "high": 2}}, "kernel cannot be 1"),
        ({"kernel": ["linear"], "gamma": [1]}, "rule each other out"),
    ],
)
def test_a_space_that_cannot_work_is_refused(space, message):
    with pytest.raises(ValidationError, match=message):
        Tune(learner=Svm(), space=space)


def test_auto_cannot_be_nested():
    auto = {"algorithm": "auto"}
    assert TypeAdapter(LearnerOrAuto).validate_python(auto) == Auto()
    for kind, given in [
        (LearnerOrAuto, {"algorithm": "bagging", "base": auto}),
        (Compare, {"learners": [auto]}),
        (Tune, {"learner": auto}),
    ]:
        with pytest.raises(ValidationError, match="auto is a search, not a learner"):
            TypeAdapter(kind).validate_python(given)


@pytest.mark.parametrize(("classes", "rows"), [(0, 10), (2, 10**7), (1000, 10**4)])
def test_auto_declares_every_learner_that_it_may_fit(classes, rows):
    shape = replace(
        search_of(Auto(), curved(10), "regression").prepared.data.shape, classes=classes
    )
    entries = [entry for wave in portfolio(shape, rows) for entry in wave]
    used = {type(each) for entry in entries for each in entry.learner.nested(shape.task)}
    assert used <= {type(each) for each in Auto().fits(shape.task)}
    assert len({entry.name for entry in entries}) == len(entries)


@pytest.mark.parametrize("classes", [0, 3])
def test_blend_weights_are_those_of_a_general_optimiser(classes):
    rng, rows = np.random.default_rng(0), 20_000
    truth = rng.normal(size=(rows, max(classes, 1)))
    y = (truth + rng.gumbel(size=truth.shape)).argmax(1) if classes else truth[:, 0]
    members = np.array([truth + spread * rng.normal(size=truth.shape) for spread in (0.5, 0.7, 1)])
    members = np.append(members, [members[2] + 5 * rng.normal(size=truth.shape)], axis=0)

    def loss(weights):
        total = np.tensordot(weights, members, 1)
        outputs = special.softmax(total, axis=1) if classes else total / weights.sum()
        return (
            -np.log(outputs[np.arange(rows), y]).mean()
            if classes
            else np.mean((outputs[:, 0] - y) ** 2) ** 0.5
        )

    best = optimize.minimize(loss, np.full(4, 0.25), bounds=[(0, 9)] * 4).x
    found = blend_weights(members, y.astype(float), np.ones(rows))
    assert found == pytest.approx(best if classes else best / best.sum(), abs=0.01)
    assert found[3] == 0

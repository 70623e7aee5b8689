"""`svm` as users meet it: margins, searches, bases, structure, refusals and hard tables."""

import itertools
import json

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.linear_model import QuantileRegressor

from core.assess.goal import Goal
from core.assess.validation import NoValidation
from core.errors import CorruptModel, InvalidInput, OutOfTime, TooLarge
from core.learners.svm import Svm
from core.predictor import Predictor
from core.run import Run
from core.saved import Saved
from core.training import train
from tests.core.support import data_of, mixed_table, roles_of, table_of

VARIANTS = [
    {},
    {"kernel": "linear"},
    {"kernel": "poly"},
    {"degree": "auto"},
    {"sigma": "auto"},
    {"basis": "polynomial"},
    {"basis": "spline"},
    {"approximation": "nystrom", "landmarks": 100},
]
every_variant = pytest.mark.parametrize("given", VARIANTS, ids=str)
every_task = pytest.mark.parametrize("task", ["classification", "regression"])


def fitted(table, task="classification", threads=1, **given):
    """The predictor as it comes back from its saved form."""
    found = train(
        table,
        roles_of(table, "y", task),
        Svm(**given),
        Goal(validation=NoValidation()),
        Run(threads),
    )
    return Predictor.from_bytes(found.predictor.to_bytes())


def as_table(x, y):
    return table_of(**{f"x{j}": column for j, column in enumerate(np.transpose(x))}, y=y)


def values(predictor, table):
    rows = json.loads(json.dumps(table.to_pylist(), default=str))
    answers = predictor.predict(rows)
    json.dumps([answers, predictor.structure()], allow_nan=False)
    return np.array([answer["value"] for answer in answers])


def square(rows, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (rows, 2))


def disc(rows, seed=0):
    x = square(rows, seed)
    return x, np.square(x).sum(axis=1) < 0.6


def parity(bits):
    x = np.array(list(itertools.product([0.0, 1.0], repeat=bits)))
    return x, x.sum(axis=1) % 2 == 1


def test_a_hard_margin_is_the_one_worked_on_paper():
    """The deviation is √5, so the gap from -1 to 1 leaves a margin of 1/√5; the line is f = x."""
    table = table_of(x=[-3, -1, 1, 3], y=["no", "no", "yes", "yes"])
    found = fitted(table, kernel="linear", hard_margin=True).structure()
    assert found["margin"] == pytest.approx(5**-0.5)
    assert (found["support_vectors"], found["degree"], found["converged"]) == (2, 1, True)
    assert found["classes"] == ["no", "yes"]
    assert found["coefficients"] == [{"term": "x", "value": pytest.approx(1)}]
    assert found["intercept"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("given", [{}, {"degree": 2}, {"basis": "polynomial", "degree": 2}])
def test_a_hard_margin_makes_no_training_error(given):
    x, y = disc(1500)
    wide = np.abs(np.square(x).sum(axis=1) - 0.6) > 0.03
    table = as_table(x[wide], y[wide])
    assert np.array_equal(values(fitted(table, hard_margin=True, **given), table), y[wide])


@pytest.mark.parametrize("classes", [3, 8])
@pytest.mark.parametrize("seed", range(3))
def test_a_hard_margin_makes_no_training_error_among_many_classes(classes, seed):
    """Labels at random make the sigmoids flat, and unlike each other."""
    data = data_of(np.random.default_rng(seed).normal(size=(40, 3)), np.arange(40) % classes)
    answers = Svm(hard_margin=True).fit(data, Run()).predict(data.dense())
    assert np.array_equal(answers.argmax(axis=1), data.y)


@pytest.mark.parametrize(
    ("given", "x", "y"),
    [
        ({"kernel": "linear"}, *parity(2)),
        ({"kernel": "linear"}, *disc(5000)),
        ({}, square(1000), np.arange(1000) % 2),
        ({}, [[0], [1], [1], [2]], [0, 0, 1, 1]),
        ({"degree": "auto"}, [[0], [1], [1], [2]], [0, 0, 1, 1]),
        ({"sigma": "auto"}, [[0], [1], [1], [2]], [0, 0, 1, 1]),
    ],
)
def test_an_inseparable_hard_margin_is_an_error(given, x, y):
    with pytest.raises(InvalidInput, match="not separable"):
        Svm(hard_margin=True, **given).fit(data_of(x, y), Run())


def test_lambda_and_sigma_are_other_names_for_c_and_gamma():
    table = mixed_table(task="regression")
    one = fitted(table, "regression", sigma=2, **{"lambda": 0.125})
    other = fitted(table, "regression", C=4, gamma=0.125)
    assert np.array_equal(values(one, table), values(other, table))
    assert one.learner.model_dump(include={"C", "lambda_"}) == {"C": 4, "lambda": 0.125}


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_weight_is_a_count(kernel):
    x, y = disc(200)
    counts = np.arange(200) % 4
    learner, y = Svm(kernel=kernel, tolerance=1e-4), y + x[:, 0]
    weighted = learner.fit(data_of(x, y, classes=0, weights=counts), Run())
    repeated = learner.fit(data_of(x.repeat(counts, 0), y.repeat(counts), classes=0), Run())
    inputs = square(50, seed=1).T.copy()
    assert weighted.predict(inputs) == pytest.approx(repeated.predict(inputs), abs=1e-3)


@pytest.mark.parametrize(("inputs", "hard_margin"), [(2, False), (2, True), (20, False)])
@pytest.mark.parametrize("seed", range(3))
def test_the_degree_search_stays_linear_on_linear_data(seed, inputs, hard_margin):
    x = np.random.default_rng(seed).uniform(-1, 1, (800, inputs))
    x = x[np.abs(x.sum(axis=1) - 0.3) > 0.1]
    found = fitted(as_table(x, x.sum(axis=1) > 0.3), degree="auto", hard_margin=hard_margin)
    assert found.structure()["degree"] == found.learner.degree == 1
    assert [step["degree"] for step in found.structure()["search"]] == [1, 2, 3]


@pytest.mark.parametrize("hard_margin", [False, True])
@pytest.mark.parametrize(("x", "y", "least"), [(*disc(200), 2), (*parity(3), 3)])
def test_the_degree_search_rises_for_a_disc_and_for_parity(x, y, least, hard_margin):
    table = as_table(x, y)
    predictor = fitted(table, degree="auto", hard_margin=hard_margin)
    found = predictor.structure()
    assert found["degree"] >= least
    assert len(found["search"]) == min(found["degree"] + 2, 10)
    assert found["margin"] == found["search"][found["degree"] - 1]["margin"]
    assert np.mean(values(predictor, table) == y) > 0.95


@every_task
def test_the_sigma_search_narrows_for_fine_detail(task):
    def board(seed):
        x = square(1000, seed)
        wave = np.sin(7 * x[:, 0]) * np.sin(7 * x[:, 1])
        return as_table(x, wave if task == "regression" else wave > 0)

    def loss(predictor):
        return np.mean((1.0 * values(predictor, board(1)) - board(1)["y"].to_numpy()) ** 2)

    chosen, default = fitted(board(0), task, sigma="auto"), fitted(board(0), task)
    assert loss(chosen) < loss(default) / 2
    steps = [tuple(step.values()) for step in chosen.structure()["search"]]
    assert len(steps) == 11
    assert dict(steps)[chosen.learner.sigma] == min(dict(steps).values())


@every_task
@every_variant
def test_the_resolved_learner_gives_the_same_model_on_other_threads(given, task):
    table = mixed_table(2100, task)
    first = fitted(table, task, **given)
    resolved = json.loads(first.learner.model_dump_json())
    assert "auto" not in resolved.values()
    again = fitted(table, task, threads=2, **resolved)
    for name, array in first.model.save().arrays.items():
        np.testing.assert_array_equal(array, again.model.save().arrays[name])
    assert values(first, table[:70]).tolist() == [
        values(first, table[i : i + 1])[0] for i in range(70)
    ]


@pytest.mark.parametrize("rows", [300, 3000])
def test_coefficients_are_in_the_users_units(rows):
    rng = np.random.default_rng(0)
    grams, colour = rng.normal(5000, 1000, rows), rng.choice(["red", "blue"], rows)
    table = table_of(grams=grams, colour=colour, y=7 + 0.02 * grams + 30 * (colour == "red"))
    predictor = fitted(table, "regression", kernel="linear", epsilon=0)
    found = predictor.structure()
    terms = {each["term"]: each["value"] for each in found["coefficients"]}
    assert terms["grams"] == pytest.approx(0.02, rel=1e-2)
    assert terms["colour = red"] - terms["colour = blue"] == pytest.approx(30, rel=1e-2)
    by_hand = found["intercept"] + terms["grams"] * 4000 + terms["colour = red"]
    assert predictor.predict([{"grams": 4000, "colour": "red"}])[0]["value"] == pytest.approx(
        by_hand
    )


def test_a_polynomial_basis_names_the_term_that_matters():
    x = square(2100)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    found = fitted(
        as_table(x, 3 * x[:, 0] ** 2 * x[:, 1]), "regression", basis="polynomial", epsilon=0
    )
    terms = {each["term"]: each["value"] for each in found.structure()["coefficients"]}
    assert terms.pop("x0^2 * x1") == pytest.approx(3, abs=0.01)
    assert list(terms.values()) == pytest.approx([0] * 8, abs=0.01)


@pytest.mark.parametrize("given", [{"basis": "spline"}, {"approximation": "nystrom"}])
def test_curved_features_learn_a_disc(given):
    x, y = disc(1000, seed=1)
    assert np.mean(values(fitted(as_table(*disc(3000)), **given), as_table(x, y)) == y) > 0.98


def test_an_approximation_that_nobody_asked_for_is_warned_of(monkeypatch):
    monkeypatch.setattr("core.learners.svm.settings._MOST_EXACT_WORK", 1000)
    run = Run()
    assert Svm().fit(data_of(*disc(100)), run).settings.approximation == "nystrom"
    assert [warning.code for warning in run.warnings] == ["approximate_kernel"]


def test_the_approximation_is_named_and_only_for_large_tables():
    found = fitted(as_table(*disc(300)), approximation="nystrom", landmarks=40).structure()
    assert found["approximation"] == {"method": "nystrom", "landmarks": 40}
    assert fitted(as_table(*disc(300))).structure()["approximation"] is None
    assert [Svm().filled(rows, 20).approximation for rows in (300_000, 10**6)] == [
        "none",
        "nystrom",
    ]


@every_task
@every_variant
def test_awkward_columns_and_contradictions_leave_a_right_model(given, task):
    """Scales from 1e-200 to 1e200, a constant, a blank, and rows that repeat with both labels."""
    x = square(300)
    y = (x.sum(axis=1) > 0).astype(float)
    x, y = np.vstack([x, x[:15]]), np.append(y, 1 - y[:15])
    table = table_of(
        tiny=x[:, 0] * 1e-200, huge=x[:, 1] * 1e200, same=[7.0] * 315, blank=[np.nan] * 315, y=y
    )
    predictor = fitted(table, task, **given)
    assert np.mean((values(predictor, table) > 0.5) == y) > 0.8
    values(predictor, table_of(tiny=[1e308], huge=[-1e308], same=[0.0], blank=[1.0]))


@every_task
@every_variant
@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [0, 1] * 1100])
def test_rows_that_are_all_alike_give_finite_answers(given, task, y):
    table = table_of(x=[1.0] * len(y), y=y)
    answers = values(fitted(table, task, **given), table)
    assert min(y) <= answers.min() == answers.max() <= max(y)


@every_variant
def test_a_constant_target_and_a_lone_class_are_answered(given):
    x, learner = square(2100), Svm(**given)
    constant = learner.fit(data_of(x, [4.0] * 2100, classes=0), Run())
    assert constant.predict(x[:2].T.copy()).tolist() == [[4], [4]]
    lone = learner.fit(data_of(x, [1] * 2100, classes=3), Run())
    saved = learner.load(lone.save(), lone.scaling.shape)
    assert saved.predict(x[:1].T.copy()).tolist() == [[0, 1, 0]]


def test_a_class_with_one_row_and_an_absent_class():
    x = np.append(np.linspace(-1, 1, 40), 3)[:, None]
    y = np.append(np.where(x[:40, 0] > 0, 3, 0), 2)
    answers = Svm(C=100).fit(data_of(x, y), Run()).predict(x.T.copy())
    assert np.array_equal(answers.argmax(axis=1), y)
    assert not answers[:, 1].any()


def test_stopping_early_is_said():
    x, y = square(3000), np.random.default_rng(1).integers(2, size=3000)
    for kernel in ("rbf", "linear"):
        run = Run()
        model = Svm(kernel=kernel, C=1e6, max_passes=1).fit(data_of(x, y), run)
        assert not model.summary.converged
        assert [warning.code for warning in run.warnings] == ["not_converged"]


@pytest.mark.parametrize("rows", [400, 5000])
def test_a_linear_machine_converges_under_huge_weights(rows):
    """The penalty then counts for nothing, and the line is the one of least absolute error."""
    x = square(rows)
    y = x @ [1, 2] + np.random.default_rng(1).normal(size=rows)
    learner = Svm(kernel="linear", epsilon=0, max_passes=100)
    model = learner.fit(data_of(x, y, classes=0, weights=[1e9] * rows), Run())
    best = QuantileRegressor(alpha=0).fit(x, y).predict(x)
    assert model.summary.converged
    assert np.abs(model.predict(x.T.copy())[:, 0] - y).sum() < 1.001 * np.abs(best - y).sum()


@every_task
@pytest.mark.parametrize("given", VARIANTS[1:], ids=str)
def test_every_form_is_checked_on_loading(given, task):
    """Each array in turn is cut short, made NaN, or made to point far outside."""
    predictor = fitted(mixed_table(100, task), task, **given)
    saved, shape = predictor.model.save(), predictor.schema.shape
    for name, array in saved.arrays.items():
        spoilt = np.full_like(array, np.nan if array.dtype.kind == "f" else 2**30)
        for bad in [array[1:], spoilt][: 1 if name == "codes" else 2] if array.size else []:
            with pytest.raises(CorruptModel):
                Svm().load(Saved(saved.arrays | {name: bad}, saved.values), shape)


@pytest.mark.parametrize("given", [{}, {"kernel": "linear"}, {"approximation": "nystrom"}])
def test_a_solver_reports_and_can_be_stopped_while_under_way(given):
    def stop(advance, _stage):
        if advance:
            assert advance < 0.5
            raise OutOfTime("time_limit", "Stopped at the first sign of progress.")

    x = square(5000)
    with pytest.raises(OutOfTime):
        Svm(**given).fit(data_of(x, x[:, 0], classes=0), Run(on_progress=stop))


@pytest.mark.parametrize("given", [{}, {"degree": "auto"}, {"sigma": "auto"}])
def test_a_deadline_stops_the_scaling(given, monkeypatch):
    monkeypatch.setattr("core.data.scaled._fill", lambda *_: pytest.fail("rows were scaled"))
    with pytest.raises(OutOfTime):
        Svm(**given).fit(data_of(*disc(100)), Run(deadline=0))


def test_sizes_past_the_limits_are_refused():
    x = np.random.default_rng(0).normal(size=(2000, 200))
    with pytest.raises(TooLarge, match="20,300 terms"):
        Svm(basis="polynomial", degree=2).fit(data_of(x, x[:, 0] > 0), Run())
    with pytest.raises(TooLarge, match="1,000 classes"):
        Svm(kernel="linear").fit(data_of(x, np.arange(2000) % 1000), Run())
    with pytest.raises(InvalidInput, match="Lower degree"):
        Svm(degree=10, gamma=100).fit(data_of(x, x[:, 0] > 0), Run())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"C": 1, "lambda": 1}, "C and lambda disagree"),
        ({"C": 0}, "greater than or equal"),
        ({"hard_margin": True, "C": 1}, "neither C nor lambda"),
        ({"gamma": 1, "sigma": 1}, "gamma and sigma disagree"),
        ({"gamma": 1, "sigma": "auto"}, "gamma and sigma disagree"),
        ({"kernel": "linear", "gamma": 1}, "gamma needs"),
        ({"kernel": "poly", "sigma": 1}, "sigma needs"),
        ({"kernel": "rbf", "coef0": 0}, "coef0 needs"),
        ({"kernel": "rbf", "degree": 2}, "degree needs"),
        ({"basis": "spline", "degree": "auto"}, "degree 'auto' needs"),
        ({"kernel": "rbf", "basis": "spline"}, "basis needs"),
        ({"hard_margin": True, "approximation": "nystrom"}, "a soft margin"),
        ({"degree": 11}, r"or equal to 10 \(or 'auto'\), but is 11"),
        ({"lamda": 1}, "Did you mean 'lambda'"),
    ],
)
def test_a_request_that_cannot_succeed_is_refused(given, message):
    with pytest.raises(ValidationError, match=message):
        Svm(**given)


def test_very_many_pairs_share_a_sigmoid_and_lose_no_accuracy(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(960) % 12
    data = data_of(rng.normal(size=(12, 5))[y] + 0.6 * rng.normal(size=(960, 5)), y)

    def fitted():
        model = Svm().fit(data.subset(np.arange(120)), Run())
        shares = model.predict(data.dense())[120:]
        return model, (shares.argmax(axis=1) == y[120:]).mean()

    each, accuracy = fitted()
    monkeypatch.setattr("core.learners.svm.machines._MOST_CALIBRATED", 20)
    shared, shared_accuracy = fitted()
    assert [len(np.unique(model.figures[1])) for model in (each, shared)] == [66, 1]
    assert shared_accuracy > accuracy - 0.02

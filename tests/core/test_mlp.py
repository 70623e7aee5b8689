from itertools import product

import numpy as np
import pytest
from pydantic import ValidationError

from core.data.table import encode_table
from core.errors import CorruptModel, InvalidInput, TooLarge
from core.learners.mlp import Mlp
from core.learners.mlp.coding import MAX_SLOTS
from core.learners.mlp.epochs import split_rows
from core.run import Run
from core.saved import pack, unpack
from tests.core.support import data_of, mixed_table, roles_of

every_solver = pytest.mark.parametrize("solver", ["adam", "backprop"])


def waves(rows=400, classes=2, noise=0.1):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] + noise * rng.normal(size=rows)
    return data_of(x, y > 0 if classes else y, classes=classes)


def fitted(data, seed=0, **parameters):
    run = Run(seed=(seed,))
    return Mlp(**parameters).fit(data, run), [warning.code for warning in run.warnings]


@pytest.mark.parametrize("categories", [None, [2, 2]])
@pytest.mark.parametrize("seed", range(3))
def test_backprop_learns_xor_and_stops_at_the_target_error(seed, categories):
    data = data_of([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], categories)
    model, warnings = fitted(data, seed, solver="backprop", hidden=[4])
    np.testing.assert_allclose(model.predict(data.dense())[:, 1], data.y, atol=0.06)
    [curve] = model.history.curves
    assert curve[-1] <= 0.001 < curve[:-1].min()
    assert not warnings


def test_without_a_hidden_layer_xor_is_not_learned_and_it_says_so():
    data = data_of([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    model, warnings = fitted(data, solver="backprop", hidden=[], max_epochs=500)
    assert model.history.curves.shape == (1, 500)
    assert warnings == ["not_converged"]


def test_early_stopping_keeps_the_best_weights():
    data = waves(noise=1)
    model, warnings = fitted(data, patience=25)
    curve, held = model.history.curves[1], split_rows(data, True, Run().rng()).test
    given = model.predict(data.dense(held))[np.arange(40), data.labels[held]]
    assert -np.log(given).mean() == pytest.approx(curve.min(), rel=1e-5)
    assert curve.min() < curve[-1] * 0.999
    assert model.history.kept_epoch == curve.argmin() + 1 < len(curve) < 200
    assert not warnings
    assert fitted(data, max_epochs=2)[1] == ["not_converged"]


@pytest.mark.parametrize("hidden", [[], [21, 9]])
def test_answers_give_the_loss_that_training_found_with_categories_and_gaps(hidden):
    rng = np.random.default_rng(0)
    x = rng.integers([3, 50, 7, 50], size=(1500, 4))
    y = (x[:, 0] + x[:, 2] + x[:, 1] // 25) % 5
    data = data_of(np.where(rng.random(x.shape) < 0.1, np.nan, x), y, [3, 0, 7, 0], classes=5)
    model, _ = fitted(data, hidden=hidden, max_epochs=3)
    held = split_rows(data, True, Run().rng()).test
    given = model.predict(data.dense(held))[np.arange(len(held)), y[held]]
    assert -np.log(given).mean() == pytest.approx(model.history.curves[1].min(), rel=1e-5)


@every_solver
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_resolved_parameters_are_complete_and_give_the_same_model(solver, task):
    table = mixed_table(task=task)
    schema, data, _ = encode_table(table, roles_of(table, "y", task))
    learner = Mlp(solver=solver, hidden=[9, 5], max_epochs=7)
    model = learner.fit(data, Run())
    resolved = learner.resolved(model).model_dump(mode="json")
    assert None not in resolved.values()
    assert pack(Mlp(**resolved).fit(data, Run()).save()) == pack(model.save())
    structure = learner.load(unpack(pack(model.save())), data.shape).structure(schema)
    outputs = data.shape.outputs
    assert [layer["units"] for layer in structure["layers"]] == [9, 5, outputs]
    assert structure["weights"] == (6 + 4 + 3 + 1) * 9 + 10 * 5 + 6 * outputs
    assert len(structure["loss_curve"]) == structure["epochs"] == 7


def test_defaults_never_resolve_to_a_request_that_is_refused():
    learner = Mlp(learning_rate=8, hidden=[])
    resolved = learner.resolved(learner.fit(waves(), Run()))
    assert Mlp(**resolved.model_dump()) == resolved


@every_solver
def test_duplicate_rows_with_opposite_labels_get_their_weighted_share(solver):
    x, y = np.repeat([[0.0], [1.0]], 200, axis=0), np.arange(400) % 2
    weights = np.where((x[:, 0] == 1) & (y == 1), 3, 1)
    rate = {"adam": 1e-4, "backprop": 0.02}[solver]
    settings = {"solver": solver, "learning_rate": rate, "early_stopping": False, "max_epochs": 80}
    model, _ = fitted(data_of(x, y, weights=weights), **settings)
    np.testing.assert_allclose(model.predict(np.array([[0.0, 1]]))[:, 1], [0.5, 0.75], atol=0.04)


@every_solver
def test_wild_scales_and_constant_columns_change_nothing(solver):
    data = waves(classes=0)
    x = np.column_stack([data.dense().T, np.zeros(400)])
    wild = data_of(x * [1e-200, 1e300, 1, 0] + [0, 0, 1e9, 5], data.y * 1e150, classes=0)
    plain = data_of(x, data.y, classes=0)
    expected = fitted(plain, solver=solver, max_epochs=40)[0].predict(plain.dense())
    model, _ = fitted(wild, solver=solver, max_epochs=40)
    np.testing.assert_allclose(model.predict(wild.dense()) / 1e150, expected, atol=0.02)
    assert np.corrcoef(expected[:, 0], data.y)[0, 1] > 0.8
    assert np.isfinite(model.predict(np.full((4, 2), [1.7e308, -1.7e308]))).all()


@every_solver
def test_a_class_with_one_row_is_learned_from_and_an_absent_one_is_unlikely(solver):
    x = np.append(np.linspace(-1, 1, 99), 9)[:, None]
    y = np.append(np.where(np.arange(99) < 45, 0, 2), 1)  # the row that a holdout would take
    data = data_of(x, y, classes=4)
    assert 99 in split_rows(data, True, Run().rng()).train
    answers = fitted(data, solver=solver, early_stopping=False)[0].predict(data.dense())
    assert answers[[0, 98]].argmax(1).tolist() == [0, 2]
    if solver == "adam":  # squared error barely pulls on a sigmoid that has gone flat
        assert answers[99].argmax() == 1
    assert answers[:, 3].max() < 0.05


@every_solver
@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
@pytest.mark.parametrize("early_stopping", [True, False])
def test_a_diverging_rate_is_an_error_that_names_it(solver, classes, activation, early_stopping):
    settings = {"solver": solver, "activation": activation, "early_stopping": early_stopping}
    with pytest.raises(InvalidInput, match=r"diverged.*learning_rate well below 10000"):
        fitted(waves(classes=classes), learning_rate=1e4, max_epochs=20, **settings)


def test_a_rate_that_kills_every_unit_is_an_error_though_the_loss_stays_finite():
    with pytest.raises(InvalidInput, match="diverged"):
        fitted(waves(classes=0), learning_rate=3)


@pytest.mark.parametrize("classes", [0, 2])
def test_units_that_die_without_a_blow_up_are_warned_of(classes):
    data, outcomes = waves(classes=classes), set()
    for seed, rate in product(range(4), [0.01, 0.3]):
        model, warnings = fitted(data, seed, hidden=[2, 2], learning_rate=rate)
        outcomes.add(
            (np.ptp(model.predict(data.dense())[:, 0]) < 1e-3, "constant_model" in warnings)
        )
    assert outcomes == {(True, True), (False, False)}
    assert "constant_model" not in fitted(data_of(data.dense().T, [1] * 400, classes=classes))[1]


@every_solver
@pytest.mark.parametrize("classes", [0, 2])
def test_nothing_to_learn_is_not_divergence(solver, classes):
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.5 if classes else np.append(rng.normal(size=1999), 1e9)
    data = data_of(rng.normal(size=(2000, 2)), y, classes=classes)
    for settings in ({"max_epochs": 50}, {"max_epochs": 1, "learning_rate": 1e-9}):
        assert np.isfinite(fitted(data, solver=solver, **settings)[0].predict(data.dense())).all()


@every_solver
def test_one_row_is_enough_even_for_early_stopping(solver):
    data = data_of([[1.0], [2.0]], [0, 1], weights=[0, 1e12])
    model, _ = fitted(data, solver=solver, early_stopping=True, target_error=0.001)
    assert model.predict(data.dense())[:, 1].min() > 0.9


def test_an_untrained_category_is_unknown_and_unknown_is_the_average():
    codes = np.arange(300) % 3
    data = data_of(codes[:, None], [0, 0, 3] * 100, categories=[4], classes=0)
    answers = fitted(data, hidden=[], weight_decay=0)[0].predict(np.array([[0, 2, 3, np.nan]]))
    np.testing.assert_allclose(answers[:, 0], [0, 3, 1, 1], atol=0.1)


def test_only_the_commonest_categories_have_weights():
    codes = np.concatenate([np.arange(50_000), np.tile([49_998, 49_999], 5000)])
    data = data_of(codes[:, None], codes == 49_999, categories=[50_000])
    model, _ = fitted(data, hidden=[8], max_epochs=3)
    assert model.net.matrices()[0].shape == (MAX_SLOTS + 1, 8)
    assert model.predict(np.array([[49_998.0, 49_999]])).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"solver": "backprop", "batch_size": 8}, "after every row"),
        ({"learning_rate": 1, "weight_decay": 1}, "must be below 1"),
        ({"hidden": [4096] * 3}, "limit is 20,000,000"),
        ({"hidden": [0]}, "greater than or equal to 1"),
    ],
)
def test_a_request_that_cannot_succeed_is_refused(parameters, message):
    with pytest.raises(ValidationError, match=message):
        Mlp(**parameters)


def test_a_table_too_wide_for_the_layers_is_refused():
    with pytest.raises(TooLarge, match="smaller hidden layers"):
        fitted(data_of(np.eye(2, 5000), [0, 1]), hidden=[4096])


def test_a_long_epoch_can_be_cancelled_part_way():
    advances = []

    def cancel(advance, _):
        advances.append(advance)
        if len(advances) == 20:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        Mlp(hidden=[1024, 1024], max_epochs=1).fit(waves(100_000), Run(2, on_progress=cancel))
    assert 0 < sum(advances) < 0.5


@pytest.mark.parametrize(
    ("name", "value"), [("weights_1", np.nan), ("weights_2", 1e36), ("curves", np.inf)]
)
def test_a_model_that_could_answer_nan_is_refused(name, value):
    data = waves()
    saved = unpack(pack(fitted(data, max_epochs=1)[0].save()))
    saved.arrays[name][0, 0] = value
    with pytest.raises(CorruptModel):
        Mlp().load(saved, data.shape)


def test_few_noisy_rows_do_not_make_it_sure():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2030, 8))
    data = data_of(x, x[:, 0] + rng.normal(size=2030) > 0)

    def log_loss(learner):
        shares = learner.fit(data.subset(np.arange(30)), Run()).predict(data.dense())[30:]
        return -np.log(shares[np.arange(2000), data.labels[30:]]).mean()

    assert log_loss(Mlp()) < np.log(2) < log_loss(Mlp(target_error=0.01))

"""Which rows are held out, and how that is chosen."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from core.assess.duplicates import rows_seen
from core.assess.folds import Pool, fit_fold
from core.assess.goal import Goal
from core.assess.validation import Bootstrap, Group, Holdout, KFold, Time
from core.data.data import Data, Links
from core.data.splits import folds, holdout
from core.errors import InvalidInput
from core.learners import LEARNERS
from core.learners.linear.regression import Linear
from core.learners.mlp.epochs import split_rows
from core.learners.tree.c45 import Id3
from core.learners.tree.cart import Cart
from core.learners.tree.gbdt.boost import held_out
from core.run import Run
from core.saved import pack
from core.training import prepare, train
from tests.core.support import data_of, mixed_table, public_table, roles_of, table_of


def dates(days, missing=None):
    moments = np.datetime64("2020-01-01", "us") + np.asarray(days) * np.timedelta64(1, "D")
    return pa.array(moments, mask=missing)


def prepared(validation=None, identifiers=(), hidden=(), times=(), **columns):
    """With noise as a feature and the target. `hidden` columns are no features."""
    rows = len(next(iter(columns.values())))
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    table = table_of(**{"x": x, "y": y} | columns)
    roles = roles_of(table.drop_columns(list(hidden)), "y", "regression")
    roles = replace(roles, identifiers=identifiers, times=times)
    return prepare(table, roles, Goal(validation=validation), Run())


EVERY = [(kind, task) for kind in LEARNERS for task in kind.tasks]


@pytest.mark.parametrize(("kind", "task"), EVERY, ids=lambda each: getattr(each, "__name__", each))
def test_held_out_rows_do_not_reach_the_folds_model(kind, task):
    table, rng = mixed_table(120, task), np.random.default_rng(0)
    method = [Holdout(fraction=0.3), Time(column="day"), Group(column="day")][
        EVERY.index((kind, task)) % 3
    ]
    ready = prepare(table, roles_of(table, "y", task), Goal(validation=method), Run())
    data, split = ready.data, ready.splits[-1]
    rest = np.setdiff1d(np.arange(data.rows), split.train)

    def changed(values, is_code):
        values = values.copy()
        values[rest] = rng.permutation(values[rest]) * (1 if is_code else 3.7)
        return values

    columns = tuple(map(changed, data.columns, data.shape.categories))
    y, weights = changed(data.y, data.shape.classes), changed(data.weights, False)
    other = Data(data.shape, columns, y, weights, data.links)
    first, second = (fit_fold(kind(), each, split, Run()) for each in (data, other))
    assert pack(first.model.save()) == pack(second.model.save())
    pools = Pool.of(data, [first], rng), Pool.of(other, [second], rng)
    np.testing.assert_array_equal(*(each.baselines for each in pools))


def test_bike_is_validated_forward_in_time_unasked(shared):
    table, roles = public_table(shared, "bike")
    found = prepare(table, roles, Goal(), Run())
    assert found.validation == Time(column="dteday")
    assert "'dteday'" in found.reason
    days = table["dteday"].to_numpy()
    assert len(found.splits) == 5
    assert all(days[train].max() < days[test].min() for train, test in found.splits)


DAYS, STORES = np.tile(np.arange(3), 100), np.repeat(np.arange(100), 3)
JITTER = np.random.default_rng(0).integers(10, size=300)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"day": dates(np.arange(300))}, "in time"),
        ({"day": dates(-np.arange(300) // 50)}, "in time"),
        ({"day": dates(np.arange(300) // 3 + JITTER)}, "in time"),
        ({"day": dates(np.arange(300), JITTER * np.arange(300) % 31 == 1)}, "in time"),
        ({"day": dates(np.arange(300) % 100)}, "in time"),
        ({"day": dates(DAYS), "store": STORES.astype(str)}, "within each 'store'"),
        ({"day": dates(STORES % 7 * 9 - DAYS), "store": STORES}, "within each 'store'"),
        ({"born": dates(JITTER * 999), "day": dates(np.arange(300))}, "'day' in time"),
    ],
)
def test_rows_that_follow_a_date_are_validated_forward(columns, words):
    found = prepared(hidden=["day"], **columns)
    assert found.validation == Time(column="day")
    assert words in found.reason


@pytest.mark.parametrize("rows", [12, 20, 60, 2000])
def test_a_birthday_is_no_order_in_time(rows):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        born, town = dates(rng.integers(9000, size=rows)), rng.integers(rows // 2, size=rows)
        assert (
            prepared(born=born, town=np.sort(town), joined=dates([0] * rows)).validation == KFold()
        )


SHUFFLED = np.random.default_rng(0).permutation(300)
MONTHS = np.array([f"{2020 + month // 12}-{month % 12 + 1}" for month in range(30)])


@pytest.mark.parametrize(
    ("name", "values", "forward"),
    [
        ("sold", dates(SHUFFLED), True),
        ("day", SHUFFLED, True),
        ("billed", MONTHS[SHUFFLED // 10], True),
        ("DateOfBirth", dates(SHUFFLED), False),
        ("year", 1990 + SHUFFLED // 10, False),
    ],
)
def test_a_shuffled_time_counts_if_the_target_moves_with_it(name, values, forward):
    y = np.sin(SHUFFLED / 30) + np.random.default_rng(1).normal(size=300)
    found = prepared(times=(name,), y=y, **{name: values})
    assert found.validation == (Time(column=name) if forward else KFold())
    assert f"'y' moves with {name!r}" in found.reason
    assert all(SHUFFLED[old].max() < SHUFFLED[new].min() for old, new in found.splits) == forward
    assert prepared(times=(name,), **{name: values}).validation == KFold()


def test_a_counter_is_a_time_unless_it_comes_round_again():
    weeks = np.arange(300)
    assert prepared(times=("week",), week=weeks // 10).validation == Time(column="week")
    assert prepared(times=("week",), week=weeks % 52).validation == KFold()
    both = prepared(times=("week", "year"), week=weeks % 52, year=2000 + weeks // 52)
    assert both.validation == Time(column="year")


def test_a_frequent_identifier_makes_groups_if_each_value_has_one_target():
    patient = np.arange(1000) // 40
    assert prepared(identifiers=("id",), id=patient, y=patient % 2).validation == Group(column="id")


def test_an_oversampled_rare_class_earns_no_skill():
    rng = np.random.default_rng(0)
    once = table_of(**{name: rng.normal(size=1500) for name in "abcd"}, y=np.arange(1500) < 15)
    table = pa.concat_tables([once, *[once[:15]] * 3])
    found = train(table, roles_of(table, "y"), Cart(), Goal(), Run())
    assert found.assessment.metrics["recall"].value < 0.2


@pytest.mark.parametrize("gap", [0, 3, 40])
def test_only_the_past_is_learned_from(gap):
    rng = np.random.default_rng(0)
    days, missing = rng.integers(60, size=400), rng.random(400) < 0.1
    found = prepared(Time(column="day", gap=gap), hidden=["day"], day=dates(days, missing))
    for learned, tested in found.splits:
        start = days[tested].min()
        np.testing.assert_array_equal(learned, np.flatnonzero((days < start - gap) & ~missing))
    tested = np.sort(np.concatenate([split.test for split in found.splits]))
    np.testing.assert_array_equal(tested, np.flatnonzero((days >= days[tested].min()) & ~missing))
    assert f"{missing.sum()} of 400" in next(w.message for w in found.warnings)


@pytest.mark.parametrize(
    ("method", "key"),
    [
        (Time(column="key", gap=19), np.arange(20)),
        (Time(column="key"), np.ones(20)),
        (Time(column="key"), np.full(20, np.nan)),
        (Group(column="key"), ["a"] * 20),
    ],
)
def test_a_column_that_cannot_part_the_rows_is_refused(method, key):
    with pytest.raises(InvalidInput, match="'key' needs"):
        prepared(method, key=key)


@pytest.mark.parametrize("groups", [2, 3, 40])
def test_groups_stay_whole_and_a_row_without_one_is_its_own(groups):
    key = np.random.default_rng(0).integers(groups, size=200).astype(float)
    key[: groups // 4] = np.nan
    splits = prepared(Group(column="key"), hidden=["key"], key=key).splits
    assert len(splits) == min(groups, 5)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(200))
    assert not any(np.isin(key[test], key[train]).any() for train, test in splits)
    assert all(np.isnan(key[train]).any() == (groups == 40) for train, _ in splits)


@pytest.mark.parametrize(
    ("each", "hidden", "grouped"),
    [(1, ["id"], False), (3, ["id"], True), (50, ["id"], True), (3, [], True), (50, [], False)],
)
def test_an_identifier_that_repeats_makes_groups_unless_its_values_will_be_known(
    each, hidden, grouped
):
    found = prepared(identifiers=("id",), hidden=hidden, id=np.arange(600) // each)
    assert found.validation == (Group(column="id") if grouped else KFold())


@pytest.mark.parametrize("spelt", [str, float])
def test_subjects_whose_rows_stand_together_make_groups_under_any_name(spelt):
    rng, specimen = np.random.default_rng(0), np.arange(600) // 6
    noise, labels = rng.normal(size=600), specimen.astype(spelt)
    own = noise + rng.normal(size=100)[specimen]
    assert prepared(specimen=labels, y=own).validation == Group(column="specimen")
    assert prepared(specimen=labels, y=noise).validation == KFold()


def test_a_table_that_is_sorted_by_a_telling_number_has_no_groups():
    age = np.arange(600) // 10
    assert (
        prepared(age=age, y=age / 10 + np.random.default_rng(1).normal(size=600)).validation
        == KFold()
    )


@pytest.mark.parametrize("values", [3, 12, 1000])
def test_rows_that_repeat_by_chance_were_not_seen_in_training(values):
    rng = np.random.default_rng(0)
    old, new = (
        table_of(a=a.astype(str), b=pa.array(b, mask=b == 0), c=c, y=y > 0)
        for a, b, c, y in rng.integers(values, size=(2, 4, 500))
    )
    assert rows_seen(new, old) == 0
    assert rows_seen(pa.concat_tables([new, old[100:200]]), old) == (100 if values == 1000 else 0)


@pytest.mark.parametrize("values", [3, 6, 9])
def test_chance_is_known_even_if_both_tables_were_rid_of_repeats(values):
    old, new = (
        table_of(**dict(zip("abcy", np.unique(cells, axis=1).astype(float), strict=True)))
        for cells in np.random.default_rng(0).integers(values, size=(2, 4, 1000))
    )
    assert rows_seen(new, old) == 0


@pytest.mark.parametrize("method", [None, Holdout(), Bootstrap(replicates=5)])
def test_copied_rows_earn_no_skill(method):
    rng = np.random.default_rng(0)
    once = table_of(**{name: rng.normal(size=200) for name in "abcd"}, y=rng.random(200) < 0.5)
    table = pa.concat_tables([once] * 3)
    found = train(table, roles_of(table, "y"), Cart(), Goal(validation=method), Run())
    assert "400 rows repeat" in found.assessment.validation.reason
    assert [warning.code for warning in found.warnings] == ["no_skill"]


def test_rows_that_repeat_by_chance_are_no_copies():
    a, b, c = np.random.default_rng(0).integers(4, size=(3, 1000))
    table = table_of(a=a.astype(str), b=b.astype(str), c=c.astype(str), y=(a + b + c) % 2)
    found = train(table, roles_of(table, "y"), Id3(), Goal(), Run()).assessment
    assert found.metrics["accuracy"].value == 1


@pytest.mark.parametrize("in_time", [True, False])
def test_inner_splits_follow_the_links(in_time):
    rng = np.random.default_rng(0)
    keys, y = rng.integers(50, size=600).astype(float), rng.integers(2, size=600)
    data = replace(data_of(y[:, None], y), links=Links(keys, in_time)).subset(np.arange(100, 600))
    data, keys = data.reweighted(rng.integers(3, size=500).astype(float)), keys[100:]
    splits = [*folds(data, 5, rng), holdout(data, 0.2, rng), *held_out(data, rng)]
    for learned, tested in [*splits, split_rows(data, True, rng)]:
        assert not np.isin(keys[tested], keys[learned]).any()
        assert (keys[learned].max() < keys[tested].min()) == in_time


def test_632_plus_sees_through_a_model_that_memorises_noise():
    """Efron and Tibshirani's example: the plain .632 rule would give 0.684."""
    rng = np.random.default_rng(0)
    table = table_of(x=rng.normal(size=1000), y=np.arange(1000) % 2)
    found = train(table, roles_of(table, "y"), Cart(), Goal(validation=Bootstrap()), Run())
    assert found.assessment.metrics["accuracy"].value == pytest.approx(0.5, abs=0.06)
    assert found.assessment.held_out_rows == 1000
    assert [warning.code for warning in found.warnings] == ["no_skill"]


def test_632_plus_equals_the_papers_formula():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    y = x[:, 0] + rng.normal(size=300) > 0
    table, learner = table_of(a=x[:, 0], b=x[:, 1], y=y), Cart(min_leaf=4)
    roles, goal = roles_of(table, "y"), Goal(validation=Bootstrap())
    found, ready = train(table, roles, learner, goal, Run()), prepare(table, roles, goal, Run())
    data, wrong = ready.data, np.full((25, 300), np.nan)
    for line, split in zip(wrong, ready.splits, strict=True):
        fold = fit_fold(learner, data, split, Run())
        line[fold.rows] = fold.outputs.argmax(axis=1) != data.y[fold.rows]
    labels = found.predictor.model.predict(data.dense()).argmax(axis=1)
    left_out, seen = np.nanmean(wrong, axis=0).mean(), np.mean(labels != data.y)
    rate = (left_out - seen) / (np.mean(labels[:, None] != data.y) - seen)
    weight = 0.632 / (1 - 0.368 * rate)
    expected = (1 - weight) * seen + weight * left_out
    assert 1 - found.assessment.metrics["accuracy"].value == pytest.approx(expected, abs=0.002)


def test_a_trend_is_no_leak_and_a_model_that_follows_it_has_skill():
    y = np.arange(400) + np.random.default_rng(0).normal(size=400)
    table = table_of(day=dates(np.arange(400)), y=y)
    assert train(table, roles_of(table, "y", "regression"), Linear(), Goal(), Run()).warnings == []


@pytest.mark.parametrize("seed", range(60))
def test_odd_little_tables_give_finite_figures_and_a_model_that_loads(seed):
    rng = np.random.default_rng(seed)
    rows, task = int(rng.choice([4, 5, 9, 70, 200])), ["classification", "regression"][seed % 2]
    y = rng.choice(3, size=rows, p=rng.dirichlet([0.4] * 3)).astype(float)
    y[rng.choice(rows, 2, replace=False)] = 0, 1
    table = table_of(
        x=np.where(
            rng.random(rows) < rng.random(),
            np.nan,
            y * rng.integers(2) + rng.normal(size=rows) * rng.choice([0, 1, 1e150]),
        ),
        key=np.r_[0, 1, rng.integers(rng.choice([2, 50]), size=rows - 2)],
        w=rng.choice([1, rng.choice([1, 1e-9, 1e9])], size=rows),
        y=y * rng.choice([1, 1e-30, 1e99]),
    )
    method = [None, Holdout(), Bootstrap(replicates=2), Time(column="key"), Group(column="key")][
        seed % 5
    ]
    goal = Goal(validation=method, class_weight="balanced" if seed % 4 == 0 else None)
    found = train(table, roles_of(table, "y", task, "w"), Cart(), goal, Run())
    json.dumps(found.assessment.model_dump(), allow_nan=False)
    for score in [*found.assessment.metrics.values(), *found.assessment.baseline.values()]:
        assert score.low is None or score.low <= score.value <= score.high
    loaded = type(found.predictor).from_bytes(found.predictor.to_bytes())
    json.dumps(loaded.predict([{"x": 1, "key": None}], interval=0.4), allow_nan=False)


def test_the_baseline_ranks_by_chance_whatever_each_folds_frequencies():
    x, y = np.random.default_rng(0).normal(size=103), np.arange(103) % 4 == 0
    table = table_of(x=x, y=y)
    trained = train(table, roles_of(table, "y", "classification"), Cart(), Goal(), Run())
    assert trained.assessment.baseline["auc"].value == 0.5
    assert trained.assessment.baseline["average_precision"].value == pytest.approx(26 / 103)

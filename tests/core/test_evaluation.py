import numpy as np
import pytest
from sklearn import metrics

from core.assess.evaluation import Entry, Exam, Independence, evaluate
from core.errors import InvalidInput
from core.run import Run
from tests.core.support import table_of


def exam(task="classification", **given):
    metric = "rmse" if task == "regression" else "log_loss"
    usual = {"weight": None, "positive_class": None, "intervals": Independence(), "metric": metric}
    return Exam(target="y", task=task, **usual | given)


def entry(classes, outputs):
    outputs = np.asarray(outputs, float)
    return Entry(tuple(classes), outputs, outputs.argmax(1))


def numbers(values):
    return Entry((), np.asarray(values, float)[:, None], None)


def test_models_with_their_classes_in_any_order_score_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    y, w = rng.choice([*"aabbcd", None], 300), rng.integers(4, size=300)
    three, two = rng.dirichlet([1] * 3, 300), rng.dirichlet([1] * 2, 300)
    entries = {"m": entry("abc", three), "turned": entry("cab", three[:, [2, 0, 1]])}
    entries["short"] = entry("ca", two)
    found, warnings = evaluate(table_of(y=list(y), w=w), exam(weight="w"), entries, Run())

    kept = (y != None) & (w > 0)  # noqa: E711
    y, w, marks = y[kept].astype(str), w[kept], {each.model: each for each in found.models}
    padded = {
        "m": np.c_[three, [0] * 300],
        "short": np.c_[two[:, 1], [0] * 300, two[:, 0], [0] * 300],
    }
    for key, outputs in padded.items():
        said = np.array(list("abcd"))[outputs[kept].argmax(1)]
        expected = {
            "log_loss": metrics.log_loss(y, outputs[kept], sample_weight=w),
            "accuracy": metrics.accuracy_score(y, said, sample_weight=w),
            "f1": metrics.f1_score(y, said, sample_weight=w, average="macro"),
        }
        assert {name: marks[key].metrics[name].value for name in expected} == pytest.approx(
            expected
        )
        assert marks[key].confusion == metrics.confusion_matrix(y, said, sample_weight=w).tolist()
    assert marks["turned"].metrics == marks["m"].metrics
    assert (found.classes, found.rows) == (list("abcd"), kept.sum())
    assert (found.verdict, found.best, found.tied) == ("no_clear_winner", "m", ["turned"])
    assert [each.code for each in warnings] == [
        "missing_target",
        "zero_weight",
        "unseen_labels",
        "no_skill",
    ]


@pytest.mark.parametrize(
    ("classes", "column"),
    [
        ((1, 2), ["1.0", "2"]),
        (("1", "2"), [1, 2]),
        ((True, False), ["yes", "no"]),
        ((True, False), [1, 0]),
        (("TRUE", "FALSE"), [True, False]),
        (("NA", "EU"), ["NA", "EU"]),
    ],
)
def test_a_label_is_known_however_the_dataset_typed_it(classes, column):
    found, _ = evaluate(table_of(y=column), exam(), {"m": entry(classes, np.eye(2))}, Run())
    assert (found.models[0].metrics["accuracy"].value, found.classes) == (1, list(classes))


def test_rows_without_any_known_label_are_refused():
    with pytest.raises(InvalidInput, match=r"'x', 'z'.*'a', 'b'"):
        evaluate(table_of(y=["x", "z"]), exam(), {"m": entry("ab", np.eye(2))}, Run())


def verdicts(intervals, worse=1.0, runs=100):
    """Of two models whose errors go by group."""
    rng, group, found = np.random.default_rng(0), np.arange(600) // 10, []
    for seed in range(runs):
        y = rng.normal(size=600)
        entries = {
            key: numbers(y + scale * rng.normal(size=60)[group])
            for key, scale in (("a", worse), ("b", 1.0))
        }
        asked = exam("regression", intervals=intervals)
        found.append(evaluate(table_of(y=y, g=group), asked, entries, Run(seed=(seed,)))[0])
    return [each.best for each in found if each.verdict == "winner"]


def test_equal_models_seldom_have_a_winner_once_the_intervals_follow_the_groups():
    by_group, in_time = (Independence(by=by, column="g") for by in ("group", "time"))
    assert len(verdicts(by_group)) <= 10
    assert len(verdicts(in_time)) <= 10
    assert len(verdicts(Independence(), runs=30)) > 10
    assert verdicts(by_group, worse=2.0, runs=10) == ["b"] * 10


def test_a_few_rows_name_no_winner():
    entries = {"far": numbers([2, 3, 4]), "exact": numbers([1, 2, 3])}
    found, (warning,) = evaluate(table_of(y=[1, 2, 3]), exam("regression"), entries, Run())
    assert "takes 6 rows, and the dataset has 3" in warning.message
    assert (found.best, found.verdict) == ("exact", "no_clear_winner")

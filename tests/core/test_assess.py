import numpy as np
import pytest
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve

from core.assess.charts import charts
from core.assess.default_validation import choose_validation
from core.assess.goal import Goal
from core.assess.intervals import Score, differences, scores
from core.assess.metrics import Predictions, metrics_of, replicates
from core.assess.sample import Sample
from core.assess.validation import Holdout, KFold, NoValidation
from core.assess.warnings import leaks, no_skill
from core.data.data import Links
from core.data.splits import folds, holdout
from core.data.table import encode_table
from core.errors import InvalidInput
from core.learners.linear.regression import Linear
from core.learners.tree.c45 import C45
from core.run import Run
from core.training import train
from tests.core.support import data_of, roles_of, table_of


def guesses(rng, rows, classes):
    """True classes, and probabilities that know something of them and have many ties."""
    y = rng.integers(classes, size=rows)
    votes = rng.integers(1, 5, size=(rows, classes)) + 2 * np.eye(classes)[y]
    return y, votes / votes.sum(axis=1, keepdims=True)


def peers_classification(y, outputs, weights, positive):
    predicted, options = outputs.argmax(axis=1), {"sample_weight": weights}
    mean = {"average": "macro"} if positive is None else {"pos_label": positive}
    truth = np.eye(outputs.shape[1])[y]
    ranked = (truth, outputs) if positive is None else (truth[:, positive], outputs[:, positive])
    return {
        "accuracy": peer.accuracy_score(y, predicted, **options),
        "balanced_accuracy": peer.balanced_accuracy_score(y, predicted, **options),
        "precision": peer.precision_score(y, predicted, **mean, **options),
        "recall": peer.recall_score(y, predicted, **mean, **options),
        "f1": peer.f1_score(y, predicted, **mean, **options),
        "auc": peer.roc_auc_score(*ranked, **options),
        "average_precision": peer.average_precision_score(*ranked, **options),
        "log_loss": peer.log_loss(y, outputs, **options),
        "brier": peer.brier_score_loss(y, outputs, **options),
    }


@pytest.mark.parametrize("tied", [1, 0.5, 0])
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (4, None)])
def test_classification_metrics_and_their_replicates_equal_scikit_learns(classes, positive, tied):
    rng = np.random.default_rng(classes)
    (y, outputs), weights = guesses(rng, 400, classes), rng.uniform(0.1, 3, 400)
    outputs += rng.random(outputs.shape) / 10 * (rng.random((400, 1)) > tied)
    outputs /= outputs.sum(axis=1, keepdims=True)
    sample = Sample.of(y.astype(float), weights, rng)
    ours = replicates(sample, Predictions(outputs, positive))
    for replicate in (0, 1, sample.parts):
        kept = sample.part != replicate - 1
        expected = peers_classification(y[kept], outputs[kept], weights[kept], positive)
        assert {name: values[replicate] for name, values in ours.items()} == pytest.approx(expected)
    expected = peer.confusion_matrix(y, outputs.argmax(axis=1), sample_weight=weights)
    np.testing.assert_allclose(charts(sample, Predictions(outputs)).confusion, expected)


def test_regression_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    y, weights = 1e6 + rng.normal(size=300), rng.uniform(0.1, 3, 300)
    predicted = y + rng.normal(size=300) / 2
    ours = replicates(Sample.of(y, weights, rng), Predictions(predicted[:, None]))
    expected = {
        "rmse": peer.root_mean_squared_error(y, predicted, sample_weight=weights),
        "mae": peer.mean_absolute_error(y, predicted, sample_weight=weights),
        "r2": peer.r2_score(y, predicted, sample_weight=weights),
    }
    assert {name: values[0] for name, values in ours.items()} == pytest.approx(expected)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_intervals_cover_the_score_on_new_rows(classes):
    rng = np.random.default_rng(1)

    def scored(rows):
        y = rng.normal(size=rows)
        outputs = (y + rng.normal(size=rows) / 2)[:, None]
        if classes:
            y, outputs = guesses(rng, rows, classes)
        sample = Sample.of(y.astype(float), np.ones(rows), rng)
        return scores(sample, Predictions(outputs, 1 if classes == 2 else None))

    truth, trials = scored(300_000), [scored(200) for _ in range(400)]
    for name, true in truth.items():
        covered = np.mean([trial[name].low <= true.value <= trial[name].high for trial in trials])
        assert 0.91 <= covered <= 0.99, name


def test_an_undefined_metric_is_none_and_a_perfect_one_keeps_its_doubt():
    sample = Sample.of(np.zeros(20), np.ones(20), np.random.default_rng(0))
    found = scores(sample, Predictions(np.tile([0.9, 0.1], (20, 1)), 1))
    assert [found[name].value for name in ("auc", "precision", "recall")] == [None] * 3
    assert (found["accuracy"].value, found["accuracy"].high) == (1, 1)
    assert found["accuracy"].low == pytest.approx(0.83, abs=0.02)  # Wilson's, for 20 of 20
    assert scores(sample, Predictions(np.ones((20, 1))))["r2"].value is None


@pytest.mark.parametrize("seed", range(10))
def test_splits_keep_the_classes_proportions(seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(4, size=rng.integers(20, 300), p=[0.6, 0.3, 0.08, 0.02])
    data, count = data_of(y[:, None], y, classes=4), rng.integers(2, 11)
    splits = folds(data, count, rng)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(y)))
    for split, share in [*((each, 1 / count) for each in splits), (holdout(data, 0.25, rng), 0.25)]:
        assert sorted([*split.train, *split.test]) == list(range(len(y)))
        held = np.bincount(y[split.test], minlength=4)
        assert np.abs(held - share * np.bincount(y, minlength=4)).max() < 1.5


def test_importance_is_the_loss_that_a_shuffle_adds():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 3000))
    table = table_of(noise=noise, x=x, y=x > 0)
    found = train(table, roles_of(table, "y"), C45(), Goal(validation=KFold()), Run()).assessment
    assert [each.feature for each in found.importance] == ["x", "noise"]
    assert [each.value for each in found.importance] == pytest.approx([0.5, 0], abs=0.03)


def test_a_memorised_table_shows_no_skill():
    rng = np.random.default_rng(0)
    table = table_of(x=rng.integers(200, size=1000).astype(str), y=rng.random(1000) < 0.5)
    found = train(table, roles_of(table, "y"), C45(prune=False), Goal(validation=KFold()), Run())
    assert found.assessment.metrics["accuracy"].low < 0.5
    assert [warning.code for warning in found.warnings] == ["no_skill"]


@pytest.mark.parametrize(("weight", "warned"), [(3, False), (2000, True), (2000.5, False)])
def test_large_whole_weights_are_warned_of(weight, warned):
    table = table_of(x=np.arange(20), w=[weight] * 20, y=np.arange(20) > 9)
    found = train(
        table, roles_of(table, "y", weight="w"), C45(), Goal(validation=NoValidation()), Run()
    )
    assert ("large_weights" in [warning.code for warning in found.warnings]) == warned


def test_the_default_validation_follows_the_size():
    def chosen(rows):
        table = table_of(y=np.zeros(rows))
        return choose_validation(table, roles_of(table, "y"))[0]

    assert [chosen(rows) for rows in (4, 5000, 10**6)] == [
        KFold(folds=4),
        KFold(),
        Holdout(),
    ]
    with pytest.raises(InvalidInput, match="at least 4 rows"):
        chosen(3).require_rows(3)
    NoValidation().require_rows(2)


@pytest.mark.parametrize("share", [0.5, 0.002])
def test_only_a_feature_that_gives_the_class_away_is_named(share):
    rng = np.random.default_rng(0)
    y, noise = rng.random(20_000) < share, rng.normal(size=20_000)
    table = table_of(
        strong=noise + 3 * y,
        key=np.arange(20_000).astype(str),
        constant=np.ones(20_000),
        refund=np.where(y, noise**2 + 1, 0),
        left_on=np.where(y, noise, np.nan),
        reason=np.where(y, rng.choice(["price", "moved"], 20_000), "none"),
        y=y,
    )
    schema, data, _ = encode_table(table.sort_by("y"), roles_of(table, "y"))
    assert [each.column for each in leaks(schema, data, rng)] == ["refund", "left_on", "reason"]


def test_a_rare_class_that_is_never_the_likeliest_is_warned_of_or_weighed():
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    table = table_of(x=x, y=rng.random(1000) < 0.2 * x**3)
    plain, balanced = (
        train(table, roles_of(table, "y"), Linear(), Goal(metric=metric), Run())
        for metric in (None, "balanced_accuracy")
    )
    assert ([each.code for each in plain.warnings], balanced.warnings) == (["class_missed"], [])
    assert balanced.assessment.metrics["balanced_accuracy"].value > 0.7


def test_one_lucky_row_among_many_classes_is_no_skill():
    lucky, nothing = Score(value=0.01, low=0.001, high=0.1), Score(value=0, low=0, high=0.05)
    assert no_skill({"accuracy": lucky}, {"accuracy": nothing}, 70)


@pytest.mark.parametrize("skewed", [False, True])
def test_only_a_feature_that_gives_the_value_away_is_named(skewed):
    rng = np.random.default_rng(0)
    y = rng.normal(size=500)
    table = table_of(
        strong=y + rng.normal(size=500) / 3, with_tax=np.exp(y), y=np.exp(3 * y) if skewed else y
    )
    schema, data, _ = encode_table(table, roles_of(table, "y", "regression"))
    assert [each.column for each in leaks(schema, data, rng)] == ["with_tax"]


@pytest.mark.parametrize("name", metrics_of("classification"))
def test_one_metric_alone_equals_scikit_learns(name):
    rng = np.random.default_rng(0)
    (y, outputs), weights = guesses(rng, 200, 3), rng.uniform(0.1, 3, 200)
    expected = peers_classification(y, outputs, weights, None)[name]
    found = replicates(Sample.of(y * 1.0, weights, rng), Predictions(outputs), name)
    assert found[name][0] == pytest.approx(expected)


def test_charts_equal_scikit_learns():
    rng = np.random.default_rng(0)
    y, outputs = guesses(rng, 2000, 2)
    chance = outputs[:, 1] + 1e-6  # off the bins' edges
    found = charts(
        Sample.of(y * 1.0, np.ones(2000), rng), Predictions(np.c_[1 - chance, chance], 1)
    )
    points = np.transpose(peer.roc_curve(y, chance, drop_intermediate=False)[:2])
    ours = np.c_[found.roc.false_positive_rate, found.roc.true_positive_rate]
    np.testing.assert_allclose(ours, points, atol=1e-6)
    observed, predicted = calibration_curve(y, chance, n_bins=10)
    assert found.reliability.observed == pytest.approx(observed, abs=1e-6)
    assert found.reliability.predicted == pytest.approx(predicted, abs=1e-6)
    for each in found.thresholds:
        flagged = chance >= each.threshold
        expected = [
            score(y, flagged) for score in (peer.recall_score, peer.f1_score, peer.accuracy_score)
        ]
        assert [each.recall, each.f1, each.accuracy] == pytest.approx(expected)
        assert each.precision == (pytest.approx(y[flagged].mean()) if flagged.any() else None)
    top = np.argsort(-chance)[:400]
    assert found.lift.lift[3] == pytest.approx(y[top].mean() / y.mean(), abs=0.03)


def test_residuals_are_summed_up_by_prediction():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(1, 2, 50_000)
    y = predicted * (1 + rng.normal(size=50_000)) + 0.5
    found = charts(Sample.of(y, np.ones(50_000), rng), Predictions(predicted[:, None])).residuals
    assert (found.mean, sum(found.shares)) == pytest.approx((0.5, 1), abs=0.02)
    assert len(found.edges) == len(found.shares) + 1 == 31
    assert len(found.by_prediction) == 10
    for band in found.by_prediction:
        assert band.p95 == pytest.approx(0.5 + 1.645 * band.predicted, abs=0.15)


@pytest.mark.parametrize("in_time", [False, True])
def test_paired_differences_cover_when_rows_come_in_clumps(in_time):
    rng, keys, covered = np.random.default_rng(0), np.arange(400) // 10, []
    for _ in range(300):
        first, second = (rng.normal(size=(40, 1))[keys] + shift for shift in (0.5, 0))
        sample = Sample.of(np.zeros(400), np.ones(400), rng, Links(keys * 1.0, in_time))
        found = differences(sample, Predictions(first), Predictions(second))["rmse"]
        assert (found.p_value < 0.05) == (not found.low <= 0 <= found.high)
        covered.append(found.low <= 1.25**0.5 - 1 <= found.high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.035)

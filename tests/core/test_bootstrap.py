"""The bootstrap: against SciPy and the delta method, and whether its intervals cover."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import signal, stats

from core.data.table import Roles
from core.data.units import Units
from core.errors import InvalidInput
from core.learners.linear.regression import Linear
from core.learners.svm import Svm
from core.learners.tree.c45 import C45
from core.learners.tree.cart import Cart
from core.run import Run
from core.studies.bca import Replicated
from core.studies.column import _quantile, bootstrap_column
from core.studies.prediction import bootstrap_predictions
from core.studies.resampling import ByGroup, ByRow, ByTime
from tests.core.support import mixed_table, roles_of, table_of

STATISTICS = {
    "mean": np.mean,
    "median": np.median,
    "std": lambda x, axis=None: np.std(x, axis, ddof=1),
    "quantile": lambda x, axis=None: np.quantile(x, 0.8, axis),
    "exp_mean": lambda x, axis=None: np.exp(np.mean(x, axis)),
}


def of_column(x, statistic, run=None, others=None, **options):
    table = pa.table({"x": x, **(others or {})})
    roles = Roles("x", "regression", {}, identifiers=("id",) if "id" in table.column_names else ())
    options |= {"quantile": 0.8} if statistic == "quantile" else {}
    return bootstrap_column(table, roles, statistic, run or Run(), **options)


def noise(kind, rng):
    """240 standard normal values, and the column that shows how they depend on each other."""
    own = rng.normal(size=300)
    if kind == "group":
        groups = rng.integers(30, size=240)
        return (own[:240] + rng.normal(size=30)[groups]) / math.sqrt(2), {"id": 1.0 * groups}
    if kind == "time":
        days = np.arange(240).astype("datetime64[D]").astype("datetime64[us]")
        return signal.lfilter([math.sqrt(1 - 0.7**2)], [1, -0.7], own)[60:], {"day": days}
    return own[:240], {}


def covers(hits):
    """Whether so many hits are within sampling error of 95%."""
    return stats.binomtest(sum(hits), len(hits), 0.95).pvalue > 0.002


@pytest.mark.parametrize("statistic", STATISTICS)
def test_the_figures_are_scipys(statistic):
    x = np.random.default_rng(0).gamma(1.5, size=300)
    ours = of_column(x, statistic, replicates=10_000)
    theirs = stats.bootstrap([x], STATISTICS[statistic], n_resamples=10_000, rng=0)
    error = theirs.standard_error
    assert ours.estimate == pytest.approx(STATISTICS[statistic](x), rel=1e-12)
    assert ours.variance == pytest.approx(error**2, rel=0.07)
    bias = theirs.bootstrap_distribution.mean() - ours.estimate
    assert ours.bias == pytest.approx(bias, abs=0.05 * error)
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, abs=0.2 * error)


def test_bca_of_scipys_own_replicates_is_scipys_interval():
    x = np.random.default_rng(0).lognormal(size=25)
    theirs = stats.bootstrap([x], np.std, n_resamples=999, rng=0)
    jackknife = np.array([np.delete(x, row).std() for row in range(25)])
    ours = Replicated(x.std(), theirs.bootstrap_distribution, jackknife).bca(0.95)
    assert ours == pytest.approx(theirs.confidence_interval, rel=1e-9)


@pytest.mark.parametrize("share", [0.001, 0.37, 0.5, 0.999])
def test_a_replicates_quantile_is_that_of_its_repeated_rows(share):
    rng = np.random.default_rng(0)
    values = rng.normal(size=700).round(1)
    units = Units(rng.permutation(700) % 9, 9, 9)
    counts = units.draw(30, rng)
    naive = [np.quantile(values.repeat(each[units.of_row].astype(int)), share) for each in counts]
    np.testing.assert_allclose(_quantile(values, units, share)(counts), naive, atol=1e-12)


@pytest.mark.parametrize("rows", [400, 200_000])
def test_the_variance_of_exp_mean_is_the_delta_methods(rows):
    x = np.random.default_rng(0).normal(5, 1, rows)
    found = of_column(x, "exp_mean")
    assert found.variance == pytest.approx(math.exp(2 * x.mean()) * x.var() / rows, rel=0.08)
    assert found.resampled.units == found.rows == rows


@pytest.mark.parametrize("kind", ["rows", "group", "time"])
@pytest.mark.parametrize(
    ("statistic", "truth"), [("exp_mean", 1), ("std", 1), ("quantile", stats.norm.ppf(0.8))]
)
def test_intervals_cover(kind, statistic, truth):
    rng, hits = np.random.default_rng(0), []
    for seed in range(200):
        x, others = noise(kind, rng)
        found = of_column(x, statistic, Run(seed=(seed,)), others, replicates=400)
        hits.append(found.low <= truth <= found.high)
    assert found.resampled.method == kind
    assert covers(hits), sum(hits)


@pytest.mark.parametrize("kind", ["group", "time"])
def test_drawing_dependent_rows_one_by_one_would_not_cover(kind):
    rng = np.random.default_rng(0)
    found = [of_column(noise(kind, rng)[0], "mean", replicates=200) for _ in range(50)]
    assert not covers([each.low <= 0 <= each.high for each in found])


@pytest.mark.parametrize("kind", ["rows", "group", "time"])
def test_intervals_of_predictions_cover(kind):
    rng, hits = np.random.default_rng(0), []
    for seed in range(40):
        (errors, others), x = noise(kind, rng), rng.normal(size=240)
        table = table_of(x=x, y=2 * x + errors, **others)
        roles = roles_of(table.select(["x", "y"]), "y", "regression")
        roles = replace(roles, identifiers=("id",) if kind == "group" else ())
        rows, run = [{"x": -1}, {"x": 1}], Run(seed=(seed,))
        found = bootstrap_predictions(table, roles, Linear(), rows, run, replicates=100)
        hits += [
            low <= y <= high for low, y, high in zip(found.low, [-2, 2], found.high, strict=True)
        ]
    assert found.resampled.method == kind
    assert covers(hits), sum(hits)


def test_the_variance_of_a_lines_prediction_is_the_textbooks():
    rng = np.random.default_rng(0)
    x, errors = rng.normal(size=(2, 2000))
    table = table_of(x=x, y=x + errors)
    asked = table, roles_of(table, "y", "regression"), Linear(), [{"x": 0}, {"x": 3}]
    found = bootstrap_predictions(*asked, Run(), replicates=800)
    assert found.variance == pytest.approx([1 / 2000, 10 / 2000], rel=0.2)


def test_a_classifiers_figures_are_of_its_likeliest_class_on_any_threads():
    table = mixed_table(400)
    rows = [
        {"size": size, "colour": "teal", "flag": None, "day": None, "noise": 0} for size in (-2, 2)
    ]
    runs = Run(threads=1), Run(threads=3)
    first, second = (
        bootstrap_predictions(table, roles_of(table, "y"), C45(), rows, run, None, 20, 0.9, 150)
        for run in runs
    )
    assert first == second
    assert (first.labels, first.rows) == (["low", "high"], 150)
    assert [each.code for each in runs[0].warnings] == ["unseen_category"] * 2 + ["sampled"]


def test_a_few_failed_fits_are_left_out_and_many_are_an_error():
    class Fussy(Cart, frozen=True):
        most: int

        def fit(self, data, run):
            if data.weights.max() > self.most:
                raise InvalidInput("fussy", "Too often.")
            return super().fit(data, run)

    table, run = table_of(x=np.arange(40), y=np.arange(40) ** 2), Run()
    asked = table, roles_of(table, "y", "regression")
    found = bootstrap_predictions(*asked, Fussy(most=4), [{"x": 3}], run, replicates=50)
    assert 43 <= found.replicates < 50
    assert run.warnings[0].code == "failed_replicates"
    with pytest.raises(InvalidInput, match=r"of 70 fits .* Too often"):
        bootstrap_predictions(*asked, Fussy(most=2), [{"x": 3}], run, replicates=50)


@pytest.mark.parametrize("learner", [Svm(), C45(), Linear()], ids=lambda each: each.algorithm)
def test_replicates_that_lack_a_class_are_fitted(learner):
    table = table_of(x=np.arange(12), y=np.arange(12) == 11)
    found = bootstrap_predictions(
        table, roles_of(table, "y"), learner, [{"x": 11}], Run(), None, 20
    )
    assert found.replicates == 20
    assert 0 <= found.low[0] <= found.high[0] <= 1


def test_what_overflows_is_an_error_or_null():
    x = np.random.default_rng(0).normal(size=50)
    for mean in (-800, 800):
        with pytest.raises(InvalidInput, match="exp_mean needs a mean from"):
            of_column(x + mean, "exp_mean")
    found = of_column(x + 500, "exp_mean", run := Run())
    assert (found.variance, run.warnings[0].code) == (None, "overflow")
    assert found.low < found.estimate < found.high
    for statistic in ("mean", "median", "std"):
        huge, plain = (of_column(x * unit, statistic, replicates=200) for unit in (2.0**1020, 1))
        assert huge.high == pytest.approx(plain.high * 2.0**1020)


@pytest.mark.parametrize("statistic", STATISTICS)
def test_a_constant_has_no_spread_and_missing_values_are_left_out(statistic):
    found = of_column([0.1] * 60 + [None], statistic, run := Run(), replicates=50)
    assert (found.low, found.high) == (found.estimate, found.estimate)
    assert (found.bias, found.variance, found.rows) == (0, 0, 60)
    assert [each.code for each in run.warnings] == ["missing_values"]


@pytest.mark.parametrize("how", [ByGroup(column="key"), ByTime(column="key", blocks=3)])
def test_too_few_units_give_no_interval(how):
    others = {"key": np.arange(90.0) % 3}
    found = of_column(np.arange(90.0), "mean", run := Run(), others, resample=how)
    assert (found.low, found.resampled.units, run.warnings[0].code) == (None, 3, "too_few_units")
    assert found.variance == pytest.approx(np.var([43.5, 44.5, 45.5], ddof=1) / 3, rel=0.05)
    assert of_column(np.arange(90.0), "mean", None, others, resample=ByRow()).low < 44.5


def test_threads_change_nothing():
    x = np.random.default_rng(0).normal(size=500)
    assert of_column(x, "median", Run(threads=3)) == of_column(x, "median", Run(threads=1))

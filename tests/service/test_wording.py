"""Numbers, axes and verdicts, as people read them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.assess.intervals import Score
from service.reports.charts import Axis
from service.wording import listed, number, percent, shortened
from service.wording.verdict import how_good

finite = st.floats(allow_nan=False, allow_infinity=False)


@given(finite)
def test_a_number_keeps_three_digits(value):
    assert float(number(value / 2).replace(",", "")) == pytest.approx(value / 2, 0.005, 1e-320)


@given(st.floats(1e-8, 1 - 1e-8))
def test_a_share_is_never_rounded_to_all_or_none(share):
    written = float(percent(share).rstrip("%"))
    assert 0 < written < 100
    assert written == pytest.approx(100 * share, abs=0.05001)


@given(st.lists(finite, max_size=4), st.booleans())
def test_an_axis_has_a_few_distinct_ticks_whatever_the_values(values, whole):
    axis = Axis.over("", values, whole)
    labels = [label for _, label in axis.ticks]
    assert len(set(labels)) == len(labels) <= 6
    assert whole or len(labels) >= 2
    assert all(axis.low <= value <= axis.high for value in values if abs(value) < 1e300)


def test_ticks_are_round_and_years_stay_years():
    def labels(*values):
        return [label for _, label in Axis.over("", values).ticks]

    assert labels(2007, 2011) == ["2007", "2008", "2009", "2010", "2011"]
    assert labels(0, 3.2e7) == ["0", "10M", "20M", "30M"]
    assert labels(-0.1, 0.21) == ["-0.1", "0", "0.1", "0.2"]


def test_names_that_differ_at_the_end_stay_apart():
    assert shortened("x" * 200 + "_2023") != shortened("x" * 200 + "_2024")
    assert [listed(list("abcde"[:count])) for count in (1, 2, 5)] == [
        "a",
        "a and b",
        "a, b, c and 2 more",
    ]


def test_with_a_rare_class_the_verdict_tells_of_the_ranking_too():
    metrics = {
        "accuracy": Score(value=0.98, low=0.97, high=0.99),
        "auc": Score(value=0.9, low=0.85, high=0.95),
    }
    said = how_good("fraud", metrics, {"accuracy": Score(value=0.98)})
    assert said.startswith("ranks rows better than chance, with an AUC of 0.900")
    assert "right for 98.0% of rows (likely 97.0% to 99.0%), against 98.0%" in said

"""Profiles against NumPy, and the warnings that come from them."""

import json
from collections import Counter

import numpy as np
import pytest

from tests.tables.files import codes, column, csv_text, warning

RNG = np.random.default_rng(0)


def test_numbers(read):
    numbers = RNG.normal(size=500).round(2)
    found = read(column(*numbers, "")).columns[0]
    assert (found.missing, found.distinct, found.whole) == (1, len(set(numbers)), False)
    assert (found.min, found.max) == (numbers.min(), numbers.max())
    quantiles = np.quantile(numbers, [0.05, 0.25, 0.5, 0.75, 0.95])
    assert list(found.quantiles.values()) == pytest.approx(quantiles)
    assert found.histogram.edges == pytest.approx(np.histogram_bin_edges(numbers, 10))
    assert found.histogram.counts == np.histogram(numbers, found.histogram.edges)[0].tolist()


def test_labels_and_dates(read):
    labels = RNG.choice(list("abcdefghijklm"), 300).tolist()
    found = read(column(*labels)).columns[0]
    assert [(x.value, x.count) for x in found.commonest] == Counter(labels).most_common(10)
    found = read(column("2024-01-03", "2024-01-01", "2024-01-02")).columns[0]
    assert (found.min, found.quantiles["p50"], found.max) == (
        "2024-01-01",
        "2024-01-02",
        "2024-01-03",
    )
    assert sum(found.histogram.counts) == 3


@pytest.mark.parametrize(
    "text",
    [["1.7e308", "-1.7e308"], ["5e-324", "0"], ["7"], [""], ["0001-01-01", "9999-12-31 23:59"]],
)
def test_extremes_are_json(read, text):
    found = read(column(*text)).columns[0]
    json.dumps(found.model_dump(), allow_nan=False)
    assert sum(found.histogram.counts if found.histogram else []) == len(text) - found.missing


@pytest.mark.parametrize(
    ("name", "values", "identifier"),
    [
        ("", range(12), True),
        ("", range(5, 300, 3), True),
        ("Unnamed: 0", range(5, 300, 3), True),
        ("__index_level_0__", range(5, 300, 3), True),
        ("n", range(1001, 1101), True),
        ("n", RNG.permutation(100), True),
        ("PassengerId", [5, 900, 31, 77], True),
        ("customer_id", ["00017", "00018", "00019"], True),
        ("account number", RNG.choice(10**9, 50), True),
        ("email", [f"u{n}@example.org" for n in range(50)], True),
        ("guest", [f"Kim {n % 75}" for n in range(100)], True),
        ("town", [f"Town {max(n, 25)}" for n in range(100)], False),
        ("cabin", [f"C{n % 30}" if n < 40 else "" for n in range(100)], False),
        ("store_id", RNG.integers(10, size=100), False),
        ("price", RNG.choice(10**6, 100, replace=False), False),
        ("paid", RNG.choice(10**6, 100, replace=False), False),
        ("number_of_visits", RNG.choice(10**6, 100, replace=False), False),
        ("price index", RNG.choice(10**4, 100, replace=False), False),
        ("weight", RNG.random(100), False),
        ("t", range(1950, 2025), False),
        ("age", range(18, 90), False),
        ("day", range(1, 366), False),
        ("x", range(1, 6), False),
    ],
)
def test_identifiers(read, name, values, identifier):
    reading = read(csv_text([[name, "y"], *([value, "k"] for value in values)]))
    assert reading.columns[0].identifier == ("identifier" in codes(reading)) == identifier


def test_constant_and_empty_columns(read):
    reading = read("a,b,c\n1,,p\n1,NA,q\n")
    assert [(x.code, x.column) for x in reading.warnings] == [
        ("constant_column", "a"),
        ("empty_column", "b"),
    ]


def test_twins_and_rare_labels(read):
    twins = read(column("New York", "new-york", "Zürich", "Zurich.", "A-", "A", "1.5x", "15x"))
    assert warning(twins, "twin_labels").endswith(
        "'New York' and 'new-york', 'Zürich' and 'Zurich.'."
    )
    rare = read(column(*["Adelie", "Gentoo"] * 50, "Adelei"))
    assert warning(rare, "rare_classes").endswith("'Adelei' (1). Did you mean 'Adelie'?")


@pytest.mark.parametrize("width", [2, 5, 14])
def test_duplicate_rows_are_counted(read, width):
    rows = [tuple(row) for row in RNG.choice(["0", "1", ""], (3000, width)) if any(row)]
    rows = [(*row, "k") for row in rows + rows[:3]]
    reading = read(csv_text([[f"c{n}" for n in range(width + 1)], *rows]))
    assert warning(reading, "duplicate_rows").startswith(f"{len(rows) - len(set(rows)):,} of")


def test_a_wide_table_does_not_bury_its_warnings(read):
    reading = read(csv_text([[f"c{n}" for n in range(100)], [1] * 100, [1] * 100]))
    assert Counter(x.code for x in reading.warnings) == {"constant_column": 21, "duplicate_rows": 1}

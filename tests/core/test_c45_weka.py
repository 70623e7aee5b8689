"""C4.5 and ID3 against what Weka made of public tables."""

import csv
import gzip
import json
import re

import numpy as np
import pytest

from core.data.schema import label_text
from core.learner import outputs_of
from core.learners.tree.c45 import C45, Id3
from core.run import Run
from tests.core.support import public_data

J48_TABLES = """weather.nominal weather.numeric iris vote soybean labor credit-g diabetes glass
ionosphere sonar hypothyroid promoters spam letter satellite shuttle churn adult magic""".split()  # noqa: SIM905


def reference(shared, name):
    return shared / "data" / "reference" / name


def weka_predictions(shared, name):
    with gzip.open(reference(shared, f"{name}.j48.predictions.csv.gz"), "rt") as file:
        return list(csv.DictReader(file))


def labels(schema, outputs):
    return [label_text(schema.classes[best]) for best in outputs.argmax(axis=1)]


def test_every_reference_is_listed(shared):
    summary = json.loads(reference(shared, "summary.json").read_text())
    assert set(summary["j48"]["results"]) == set(J48_TABLES)


@pytest.mark.parametrize("name", J48_TABLES)
def test_tree_and_training_predictions_equal_j48(shared, name):
    schema, data = public_data(shared, name)
    tree = C45().fit(data, Run(threads=2))

    expected = json.loads(reference(shared, "summary.json").read_text())["j48"]["results"][name]
    structure = tree.structure(schema)
    assert (structure["leaves"], structure["size"]) == (expected["leaves"], expected["size"])

    rows = weka_predictions(shared, name)
    outputs = outputs_of(tree, data.dense())
    assert labels(schema, outputs) == [row["predicted"] for row in rows]
    probabilities = [float(row["probability"]) for row in rows]
    np.testing.assert_allclose(outputs.max(axis=1), probabilities, atol=1e-6)


@pytest.mark.parametrize("name", J48_TABLES)
def test_held_out_predictions_equal_j48(shared, name):
    schema, data = public_data(shared, name)
    rows = weka_predictions(shared, name)
    fold = np.array([int(row["cv_fold"]) for row in rows])
    for each in range(10):
        test = np.flatnonzero(fold == each)
        tree = C45().fit(data.subset(np.flatnonzero(fold != each)), Run(threads=2))
        found = labels(schema, outputs_of(tree, data.dense(test)))
        assert found == [rows[row]["cv_predicted"] for row in test]


@pytest.mark.parametrize("name", ["weather.numeric", "labor", "iris", "soybean", "credit-g"])
def test_text_reads_as_j48_prints_it(shared, name):
    schema, data = public_data(shared, name)
    printed = reference(shared, f"{name}.j48.txt").read_text().split("\n\n")[1]
    text = C45().fit(data, Run()).structure(schema)["text"]
    assert text.lower() == printed.lower()  # Weka keeps TRUE as it was spelt


@pytest.mark.parametrize("name", ["weather.nominal", "promoters"])
def test_id3_equals_weka(shared, name):
    schema, data = public_data(shared, name)
    printed = reference(shared, f"{name}.id3.txt").read_text().removeprefix("Id3").strip()
    text = Id3().fit(data, Run()).structure(schema)["text"]
    as_weka = re.sub(r": \S+ \(0\.0\)", ": null", text)  # Weka's Id3 has no answer for these
    as_weka = re.sub(r" \([\d.]+\)", "", as_weka).replace("|   ", "|  ")
    assert as_weka.lower() == printed.lower()

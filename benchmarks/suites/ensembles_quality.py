"""Bagged and boosted `c45` beside Weka's recorded accuracy, on its own ten folds."""

import csv
import gzip
import json
from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks.race import heading, line
from benchmarks.tables import load
from core.data.table import encode_table
from core.learner import Learner, outputs_of
from core.learners.ensemble.adaboost import AdaBoost
from core.learners.ensemble.bagging import Bagging
from core.learners.tree.c45 import C45
from core.run import Run

LEARNERS = [kind(base=C45(), members=30) for kind in (Bagging, AdaBoost)]


def accuracy(learner: Learner, name: str, folder: Path, threads: int) -> float:
    case = load(name, folder)
    data = encode_table(case.table, case.roles)[1]
    with gzip.open(folder / "reference" / f"{name}.j48.predictions.csv.gz", "rt") as file:
        fold = np.array([int(row["cv_fold"]) for row in csv.DictReader(file)])

    def right(each: int) -> int:
        test = np.flatnonzero(fold == each)
        model = learner.fit(data.subset(np.flatnonzero(fold != each)), Run(seed=(each,)))
        return np.sum(outputs_of(model, data.dense(test)).argmax(axis=1) == data.labels[test])

    return sum(Run(threads).map(right, range(10))) / data.rows


def run(options: Namespace) -> None:
    print("\n### 30 c45, bagged and boosted\n\nAccuracy over ten folds (Weka's).\n")
    if not options.data:
        print("absent: see --data")
        return
    weka = json.loads((options.data / "reference" / "ensembles.json").read_text())
    names, found = [each.algorithm for each in LEARNERS], []
    heading(["Table", *names])

    def show(title: str, ours: list[float], theirs: dict[str, float]) -> None:
        line([title, *(f"{a:.4f} ({theirs[b]:.4f})" for a, b in zip(ours, names, strict=True))])

    for table, theirs in weka["results"].items():
        found.append([accuracy(each, table, options.data, options.threads) for each in LEARNERS])
        show(table, found[-1], theirs)
    show("Mean", np.mean(found, axis=0), weka["mean"])

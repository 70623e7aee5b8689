"""`c45`, pruned, beside scikit-learn's tree, C5.0 and Weka's J48."""

import os
import shutil
import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks.race import Result, best_of, race
from benchmarks.tables import Case
from core.learners.tree.c45 import C45

TABLES = "spam churn satellite magic letter adult shuttle mixed-100k numbers-200k"
PEERS = Path(__file__).parents[1] / "peers"
WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def scikit_learn(case: Case, options: Namespace) -> Result:
    """Its fastest form: float32, and categories as plain numbers rather than one-hot columns."""
    x, y = case.train.dense().T.astype(np.float32, order="F"), case.train.labels
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
    seconds, _ = best_of(lambda: tree.fit(x, y), options.seconds)
    return Result(seconds, case.score(tree.predict(case.test.dense().T)))


def c50(case: Case, options: Namespace) -> Result | None:
    found = shutil.which("Rscript") and subprocess.run(
        ["Rscript", "-e", "library(C50)"], capture_output=True, check=False
    )
    if not found or found.returncode:
        return None
    return _outside(["Rscript", str(PEERS / "c50.R")], case, options)


def j48(case: Case, options: Namespace) -> Result | None:
    if not (shutil.which("java") and WEKA.exists()):
        return None
    return _outside(["java", "-cp", str(WEKA), str(PEERS / "TimeJ48.java")], case, options)


def _outside(command: list[str], case: Case, options: Namespace) -> Result:
    """Hand a program the rows as float64, class last; it prints its best time and its accuracy."""
    shape = case.train.shape
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/train", f"{folder}/test"]
        for file, data in zip(files, [case.train, case.test], strict=True):
            np.vstack([data.dense(), data.y]).T.astype(">f8", order="C").tofile(file)
        counts = map(str, [*shape.categories, shape.classes])
        printed = subprocess.run(
            [*command, *files, str(options.seconds), *counts], capture_output=True, check=True
        )
    return Result(*map(float, printed.stdout.split()))


def run(options: Namespace) -> None:
    peers = {"scikit-learn": scikit_learn, "C5.0": c50, "J48": j48}
    race("c45", C45(), peers, TABLES.split(), options, target=6, floor=1.5)

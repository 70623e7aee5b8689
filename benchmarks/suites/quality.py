"""Our scores beside those that peers reached on the same rows, as recorded in `reference/`."""

import csv
import gzip
import json
import statistics
from argparse import Namespace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.page import heading, line, title
from benchmarks.race import cases, wanted
from benchmarks.tables import Case, load
from core.data.table import encode_table
from core.learner import Learner, outputs_of
from core.learners import C45, AdaBoost, Bagging, Forest, Gbdt, Mars, Mlp, Svm
from core.run import Run

Loss = Literal["error", "log loss"]
DEFAULTS: list[tuple[Learner, str, Loss]] = [
    (Forest(), "sklearn_forest", "error"),
    (Gbdt(), "lightgbm", "log loss"),
    (Mlp(), "sklearn_mlp", "log loss"),
    (Svm(), "sklearn_svm", "error"),
]
ENSEMBLES = [kind(base=C45(), members=30) for kind in (Bagging, AdaBoost)]


def run(options: Namespace) -> None:
    if not options.data:
        title("Quality", "absent: see --data")
        return
    with threadpool_limits(1, "blas"):
        with_defaults(options)
        if wanted("bagging", options) or wanted("adaboost", options):
            beside_weka(options)
        if wanted("mars", options):
            beside_earth(options)


def recorded(folder: Path, name: str) -> Any:
    return json.loads((folder / "reference" / f"{name}.json").read_text())


def with_defaults(options: Namespace) -> None:
    title(
        "Single learners",
        "Our test loss and, in brackets, its ratio to that of LightGBM (`gbdt`) or scikit-learn. "
        "The loss is RMSE for a number.",
    )
    results = recorded(options.data, "quality")["results"]
    entrants = [each for each in DEFAULTS if wanted(each[0].algorithm, options)]
    heading(["Table", *(f"`{learner.algorithm}`: {loss}" for learner, _, loss in entrants)])
    ratios = []
    for case in cases(" ".join(results), options):
        found = [
            _losses(case, learner, results[case.name][peer], loss, options.threads)
            for learner, peer, loss in entrants
        ]
        ratios.append([mine / theirs for mine, theirs in found])
        line([case.name, *(f"{mine:.5g} ({mine / theirs:.3f})" for mine, theirs in found)])
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    line(["Geometric mean", *(f"({mean:.3f})" for mean in means)])


def _losses(
    case: Case, learner: Learner, peer: dict[str, float], loss: Loss, threads: int
) -> tuple[float, float]:
    model = learner.fit(encode_table(case.train_table, case.roles)[1], Run(threads=threads))
    outputs = outputs_of(model, case.test.dense())
    if case.test.shape.classes and loss == "error":
        return 1 - case.score_outputs(outputs), 1 - peer["accuracy"]
    return case.loss(outputs), peer["log_loss" if case.test.shape.classes else "rmse"]


def beside_weka(options: Namespace) -> None:
    title("30 `c45`, bagged and boosted", "Accuracy over Weka's ten folds (Weka's own).")
    weka, names = recorded(options.data, "ensembles"), [each.algorithm for each in ENSEMBLES]
    heading(["Table", *(f"`{name}`" for name in names)])

    def show(table: str, mine: list[float], theirs: dict[str, float]) -> None:
        line([table, *(f"{a:.4f} ({theirs[b]:.4f})" for a, b in zip(mine, names, strict=True))])

    found = []
    for table, theirs in weka["results"].items():
        found.append([accuracy(each, table, options.data, options.threads) for each in ENSEMBLES])
        show(table, found[-1], theirs)
    show("Mean", np.mean(found, axis=0), weka["mean"])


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


def beside_earth(options: Namespace) -> None:
    title("`mars`, on its complete training rows", "Ours (earth's).")
    heading(["Table", "Degree", "Terms", "R²", "GCV over earth's"])
    for name, fits in recorded(options.data, "summary")["earth"]["results"].items():
        case = load(name, options.data)
        data = encode_table(case.table.drop_null(), case.roles)[1]
        for degree in (1, 2):
            model = Mars(degree=degree).fit(data, Run(threads=options.threads))
            earth, terms = fits[f"degree{degree}"], len(model.terms) + 1
            error = np.mean((model.predict(data.dense())[:, 0] - data.y) ** 2)
            gcv = error / (1 - (terms + earth["penalty"] * (terms - 1) / 2) / data.rows) ** 2
            r2 = f"{1 - error / data.y.var():.4f} ({earth['rsq']:.4f})"
            line(
                [name, str(degree), f"{terms} ({earth['terms']})", r2, f"{gcv / earth['gcv']:.3f}"]
            )

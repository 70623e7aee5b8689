"""Scores with no parameter set, beside those that peers reached on the same split."""

import json
import statistics
import time
from argparse import Namespace
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.race import heading, line
from benchmarks.tables import load
from core.data.table import encode_table
from core.learner import Learner, outputs_of
from core.run import Run
from core.warmup import warm_up


def quality(
    learner: Learner, reference: str, loss: Literal["error", "log loss"], options: Namespace
) -> None:
    """Print a line for each table of `reference/quality.json`, then the mean ratio of the losses.

    `reference` names a peer in that file, and `loss` is the measure for classes.
    """
    print(f"\n### {learner.algorithm}, no parameter set\n\nTest {loss}, or RMSE.\n")
    file = options.data and options.data / "reference" / "quality.json"
    if not file or not file.exists():
        print("absent: see --data")
        return
    results = json.loads(file.read_text())["results"]
    heading(["Table", "Measure", "Fityard", reference, "Ratio", "Seconds"])
    warm_up(type(learner))
    ratios = []
    for name in options.tables or results:
        case = load(name, options.data) if name in results else None
        if case is None:
            line([name, "absent"])
            continue
        table, test, peer = case.train_table, case.test, results[name][reference]
        with threadpool_limits(1, "blas"):
            started = time.perf_counter()
            model = learner.fit(encode_table(table, case.roles)[1], Run(threads=options.threads))
            seconds = time.perf_counter() - started
            outputs = outputs_of(model, test.dense())
        if not test.shape.classes:
            measure, ours, theirs = "RMSE", case.score(outputs[:, 0]), peer["rmse"]
        elif loss == "error":
            measure, ours, theirs = loss, 1 - case.score(outputs.argmax(1)), 1 - peer["accuracy"]
        else:
            given = outputs[np.arange(test.rows), test.labels].clip(1e-15)
            measure, ours, theirs = loss, -np.log(given).mean(), peer["log_loss"]
        ratios.append(ours / theirs)
        line([name, measure, f"{ours:.5g}", f"{theirs:.5g}", f"{ratios[-1]:.3f}", f"{seconds:.2f}"])
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean of the ratio {mean:.3f}; highest {max(ratios):.3f}.")

"""`auto` with a 30 s limit, through the running service, beside AutoGluon's results at 60 s."""

import statistics
import time
from argparse import Namespace

import numpy as np

from benchmarks.page import heading, line, megabytes, title
from benchmarks.race import cases
from benchmarks.service import Server, parquet_of, serving, training
from benchmarks.suites.quality import recorded
from benchmarks.tables import Case

LIMIT = 30
_ROWS_AT_ONCE = 2000


def run(options: Namespace) -> None:
    title(f"`auto`, within {LIMIT} s", "Test log loss, or RMSE. Seconds are from submission.")
    if not options.data:
        print("absent: see --data")
        return
    results = recorded(options.data, "quality")["results"]
    heading(["Table", "Measure", "Fityard", "AutoGluon", "Ratio", "Seconds", "Model", "Warnings"])
    ratios, longest = [], 0.0
    with serving() as server:
        server.wait_until_compiled()
        for case in cases(" ".join(results), options):
            model, seconds, warnings = trained(server, case)
            measure = "log_loss" if case.test.shape.classes else "rmse"
            ours = case.loss(answered(server, model, case))
            size = len(server.http.get(f"/v1/models/{model}/download").raise_for_status().content)
            against, longest = ["", ""], max(longest, seconds)
            if theirs := results.get(case.name, {}).get("autogluon", {}).get(measure):
                ratios.append(ours / theirs)
                against = [f"{theirs:.5g}", f"{ratios[-1]:.3f}"]
            cost = [f"{seconds:.1f}", megabytes(size), ", ".join(warnings)]
            line([case.name, measure, f"{ours:.5g}", *against, *cost])
    if ratios:
        mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
        print(
            f"\nGeometric mean of the ratio {mean:.3f} (target 0.95); median {median:.3f}; highest "
            f"{max(ratios):.3f}. Longest job {longest:.1f} s (at most {1.1 * LIMIT:.0f})."
        )


def trained(server: Server, case: Case) -> tuple[str, float, list[str]]:
    """On the columns that AutoGluon had: a date among the rest would have it validate in time."""
    table = case.train_table.select([*case.roles.features, case.roles.target])
    body = training(server.upload(parquet_of(table)), case) | {"time_limit": LIMIT}
    started = time.perf_counter()
    job = server.job("train", body)
    seconds = time.perf_counter() - started
    return job["result"]["model"], seconds, [each["code"] for each in job["warnings"]]


def answered(server: Server, model: str, case: Case) -> np.ndarray:
    """For each test row its value, or its classes' probabilities."""
    answers = []
    test = case.table.filter(case.is_test).select(list(case.roles.features))
    for batch in test.to_batches(_ROWS_AT_ONCE):
        body = {"rows": batch.to_pylist()}
        answers += server.call("POST", f"/v1/models/{model}/predict", json=body)["predictions"]
    if case.roles.task == "regression":
        return np.array([[each["value"]] for each in answers])
    return np.array([list(each["probabilities"].values()) for each in answers])

"""`auto` with a 30 s limit, through the running service, beside AutoGluon's results at 60 s."""

import io
import json
import statistics
import time
from argparse import Namespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.race import heading, line
from benchmarks.service import Server, serving
from benchmarks.tables import Case, load

LIMIT = 30
_ROWS_AT_ONCE = 2000


def run(options: Namespace) -> None:
    print(f"\n### auto, within {LIMIT} s\n\nTest log loss, or RMSE. Seconds are from submission.\n")
    file = options.data and options.data / "reference" / "quality.json"
    if not file or not file.exists():
        print("absent: see --data")
        return
    results = json.loads(file.read_text())["results"]
    heading(["Table", "Measure", "Fityard", "AutoGluon", "Ratio", "Seconds", "Model", "Warnings"])
    ratios, longest = [], 0.0
    with serving() as server:
        server.wait_until_compiled()
        for name in options.tables or results:
            if (case := load(name, options.data)) is None:
                line([name, "absent"])
                continue
            model, seconds, warnings = trained(server, case)
            measure, ours = loss(server, model, case)
            size = len(server.http.get(f"/v1/models/{model}/download").raise_for_status().content)
            against, longest = ["", ""], max(longest, seconds)
            if theirs := results.get(name, {}).get("autogluon", {}).get(measure):
                ratios.append(ours / theirs)
                against = [f"{theirs:.5g}", f"{ratios[-1]:.3f}"]
            cost = [f"{seconds:.1f}", f"{size / 1e6:.1f} MB", ", ".join(warnings)]
            line([name, measure, f"{ours:.5g}", *against, *cost])
    if ratios:
        mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
        print(
            f"\nGeometric mean of the ratio {mean:.3f} (target 0.95); median {median:.3f}; highest "
            f"{max(ratios):.3f}. Longest job {longest:.1f} s (at most {1.1 * LIMIT:.0f})."
        )


def trained(server: Server, case: Case) -> tuple[str, float, list[str]]:
    roles, content = case.roles, io.BytesIO()
    pq.write_table(case.train_table.select([*roles.features, roles.target]), content)
    body = {
        "dataset": server.upload(content.getvalue()),
        "target": roles.target,
        "task": roles.task,
        "features": list(roles.features),
        "time_limit": LIMIT,
    }
    started = time.perf_counter()
    job = server.call("POST", "/v1/jobs/train?wait=300", json=body)
    seconds = time.perf_counter() - started
    if job["status"] != "succeeded":
        raise RuntimeError(job)
    return job["result"]["model"], seconds, [each["code"] for each in job["warnings"]]


def loss(server: Server, model: str, case: Case) -> tuple[str, float]:
    test: pa.Table = case.table.filter(case.is_test).slice(0, 50_000)
    answers = []
    for batch in test.select(list(case.roles.features)).to_batches(_ROWS_AT_ONCE):
        body = {"rows": batch.to_pylist()}
        answers += server.call("POST", f"/v1/models/{model}/predict", json=body)["predictions"]
    y = case.test.y[: len(answers)]
    if case.roles.task == "regression":
        return "rmse", float(np.sqrt(np.mean(([each["value"] for each in answers] - y) ** 2)))
    shares = np.array([list(each["probabilities"].values()) for each in answers])
    return "log_loss", float(-np.log(shares[np.arange(len(y)), y.astype(int)].clip(1e-15)).mean())

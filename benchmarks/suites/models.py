"""Stored models through the running service: large batches, and import."""

import io
from argparse import Namespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.race import heading, line
from benchmarks.service import Server, noisy_csv, site

FEATURES = 20
BATCHES = (250_000, 1_000_000, 4_000_000)


def run(options: Namespace) -> None:
    print("\n### Stored models\n")
    heading(["What", "Measured"])
    with site() as new:
        server = new.serve()
        server.wait_until_compiled()
        job = server.train(server.upload(noisy_csv(5000, FEATURES)), "y", "gbdt")
        model = job["result"]["model"]
        for rows in BATCHES:
            batch(server, model, rows)
        round_trip(server, model)


def batch(server: Server, model: str, rows: int) -> None:
    rng, file = np.random.default_rng(1), io.BytesIO()
    columns = {f"x{index}": rng.normal(size=rows).round(2) for index in range(FEATURES)}
    pq.write_table(pa.table({"id": np.arange(rows), **columns}), file)
    body = {"model": model, "dataset": server.upload(file.getvalue()), "keep": ["id"]}
    children = [each for each in server.process.children() if "jobs" in each.cmdline()[-1]]
    job, peak = server.call("POST", "/v1/jobs/predict", json=body), 0
    while job["status"] in ("queued", "running"):
        peak = max(peak, *(each.memory_info().rss for each in children))
        job = server.call("GET", f"/v1/jobs/{job['id']}?wait=0.02")
    if job["status"] != "succeeded":
        raise RuntimeError(job)
    found = f"{job['timings']['total']:.1f} s, at most {peak / 1e6:.0f} MB resident"
    line([f"`predict` job, `gbdt`, {rows:,} rows of {FEATURES} numbers", found])


def round_trip(server: Server, model: str) -> None:
    file = server.http.get(f"/v1/models/{model}/download").content
    taken = server.median("POST", "/v1/models/import", content=file)
    line([f"Import of that model ({len(file) / 1e6:.1f} MB)", taken])

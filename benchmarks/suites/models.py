"""Stored models through the running service: long lists, large batches, and import."""

import io
import statistics
import time
from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import insert

from benchmarks.race import heading, line
from benchmarks.service import Server, noisy_csv, site
from service.store.database import Database
from service.store.tables import ModelRow, new_id, now

FEATURES, MODELS = 20, 10_000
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
        long_list(
            server, model, Database(f"sqlite:///{new.environment['FITYARD_HOME']}/fityard.db")
        )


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
    taken = _median(server, "POST", "/v1/models/import", content=file)
    line([f"Import of that model ({len(file) / 1e6:.1f} MB)", taken])


def long_list(server: Server, model: str, db: Database) -> None:
    """The copies share one blob, which a list does not read."""
    row = db.get(ModelRow, model)
    copy = {"dataset": row.dataset, "blob": row.blob, "card": row.card, "created_at": now()}
    keys = sorted(new_id("mdl") for _ in range(MODELS))
    with db.write() as session:
        session.execute(insert(ModelRow), [{"id": key, **copy} for key in keys])
    for what, query in {
        "the first 50": "",
        "the first 500": "limit=500",
        "a dataset's last 50": f"dataset={row.dataset}&cursor={keys[50]}",
        "a dataset's first 50": f"dataset={row.dataset}",
    }.items():
        line([f"Of {MODELS:,} models, {what}", _median(server, "GET", f"/v1/models?{query}")])


def _median(server: Server, method: str, path: str, **options: Any) -> str:
    seconds = []
    for _ in range(7):
        started = time.perf_counter()
        server.http.request(method, path, **options).raise_for_status()
        seconds.append(time.perf_counter() - started)
    return f"{statistics.median(seconds) * 1e3:.0f} ms"

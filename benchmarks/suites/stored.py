"""Requests to a service that holds many models, jobs and datasets."""

from argparse import Namespace
from typing import Any

from sqlalchemy import insert, inspect

from benchmarks.page import heading, line, title
from benchmarks.service import databases, noisy_csv, site
from service.store.database import Database
from service.store.tables import DatasetRow, JobRow, ModelRow, new_id

STORED = 10_000


def run(options: Namespace) -> None:
    title(f"With {STORED:,} stored models, jobs and datasets", "Medians.")
    columns = {name: _with_many_stored(url) for name, url in databases(options).items()}
    heading(["Request", *columns])
    for request in columns["SQLite"]:
        line([request, *(column[request] for column in columns.values())])


def _with_many_stored(postgres: str | None) -> dict[str, str]:
    with site(postgres) as new:
        server, given = new.serve(), new.environment
        server.wait_until_compiled()
        dataset = server.upload(noisy_csv(100, 18))
        job = server.train(dataset, "y")
        model = job["result"]["model"]
        db = Database(
            given["FITYARD_DATABASE_URL"] or f"sqlite:///{given['FITYARD_HOME']}/fityard.db"
        )
        _copy(db, DatasetRow, dataset)
        oldest = _copy(db, ModelRow, model)
        _copy(db, JobRow, job["id"])
        db.engine.dispose()
        paths = {
            "50 models": "/v1/models",
            "500 models": "/v1/models?limit=500",
            "a dataset's oldest 50 models": f"/v1/models?dataset={dataset}&cursor={oldest[49]}",
            "50 jobs": "/v1/jobs",
            "a dataset's 50 newest jobs": f"/v1/jobs?dataset={dataset}",
            "50 jobs that succeeded": "/v1/jobs?status=succeeded",
            "jobs of a kind that none is": "/v1/jobs?kind=tune",
            "50 datasets": "/v1/datasets",
            "datasets of a name that none has": "/v1/datasets?name=other",
            "one model": f"/v1/models/{model}",
            "`/metrics`": "/metrics",
        }
        found = {f"GET {what}": server.median("GET", path) for what, path in paths.items()}
        body = {"dataset": dataset, "target": "y", "learner": {"algorithm": "c45"}}
        small = server.median("POST", "/v1/jobs/train?wait=60", json=body)
        file = server.http.get(f"/v1/models/{model}/download").content
        return found | {
            "A `c45` job on 100 rows, to its result": small,
            "Import of its model": server.median("POST", "/v1/models/import", content=file),
        }


def _copy(db: Database, table: Any, key: str) -> list[str]:
    """The copies share one blob, which no list reads. Returns their ids, oldest first."""
    row = db.get(table, key)
    fields = {name: getattr(row, name) for name in inspect(table).columns.keys()}  # noqa: SIM118
    keys = sorted(new_id(key.split("_")[0]) for _ in range(STORED))
    with db.write() as session:
        session.execute(insert(table), [fields | {"id": each} for each in keys])
    return keys

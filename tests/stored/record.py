"""Record what this version stores, for every later one to open: `python -m tests.stored.record`.

It writes a folder named by the database's revision and the model format. For each database that
holds a dump, and the answers that the service gave from it. A recorded folder is never changed.
"""

import json
import lzma
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psycopg
from alembic.script import ScriptDirectory

from tests.service.support import Server

# isort: split
from core.learners import LEARNERS
from core.saved import FORMAT
from tests.service.conftest import DATABASES, empty_database

HERE = Path(__file__).parent
ROWS = [
    {"day": "2024-02-03", "code": "02134", "size": 1.5, "open": True},
    {"day": "20.03.2024", "code": "new", "size": "-0,25", "open": None},
]


def table():
    """Every type of column, spelt as a German spreadsheet does, with gaps."""
    rng, lines = np.random.default_rng(0), ["day;code;size;open;kind;amount"]
    for _ in range(90):
        size, code, is_open = rng.normal(), rng.integers(3), rng.random() < 0.5
        amount = 10 + 3 * size + 2 * code + is_open + rng.normal()
        cells = [
            f"{rng.integers(1, 29):02}.{rng.integers(1, 7):02}.2024",
            ("02134", "2134", "A7")[code],
            f"{size:.2f}".replace(".", ",") if rng.random() > 0.1 else "",
            str(is_open).lower(),
            ("low", "mid", "high")[np.digitize(amount, [11, 14])],
            f"{amount:.1f}".replace(".", ","),
        ]
        lines.append(";".join(cells))
    return "\n".join(lines).encode()


def learners():
    for kind in LEARNERS:
        for learner in kind.variants():
            for task in kind.tasks:
                yield task, learner.model_dump(mode="json", by_alias=True), None


def fill(server):
    """Store some of everything, and give the requests that read it back."""
    dataset = server.upload(table(), name="shops.csv")
    common = {"dataset": dataset, "features": ["day", "code", "size", "open"]}
    targets = {"classification": "kind", "regression": "amount"}
    models = [
        server.train(**common, target=targets[task], learner=learner, time_limit=limit)["id"]
        for task, learner, limit in [*learners(), *((task, None, 1) for task in targets)]
    ]
    for model in models[1::-1]:
        server.http.put("/v1/aliases/shops", json={"model": model}).raise_for_status()
    jobs = [each["id"] for each in server.items("jobs")[:3]]
    for kind, body in {
        "compare": {**common, "target": "kind", "class_weight": "balanced"},
        "traits": {**common, "target": "kind", "learners": [{"algorithm": "c45"}]},
        "evaluate": {"dataset": dataset, "models": models[:2]},
        "predict": {"dataset": dataset, "model": "shops"},
        "bootstrap": {"dataset": dataset, "column": "amount", "statistic": "mean"},
    }.items():
        answer = server.http.post(f"/v1/jobs/{kind}?wait=300", json=body).raise_for_status()
        jobs.append(answer.json()["id"])
    asked = {"rows": ROWS, "interval": 0.8, "explain": True}
    paths = [f"/v1/jobs/{job}" for job in jobs] + ["/v1/aliases/shops"]
    for each in server.items("datasets"):
        paths += [f"/v1/datasets/{each['id']}", f"/v1/datasets/{each['id']}/rows"]
    models = [each["id"] for each in server.items("models")]
    paths += [f"/v1/models/{model}" for model in [*models[:3], "shops"]]
    predictions = [("POST", f"/v1/models/{model}/predict", asked) for model in models]
    return dataset, [("GET", path, None) for path in paths] + predictions


def dump(url, home):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("VACUUM INTO ?", [str(home / "copy")])
        return (home / "copy").read_bytes()
    with psycopg.connect(url) as connection:
        [programs] = connection.execute("SELECT setting FROM pg_config WHERE name = 'BINDIR'")
    command = [Path(programs[0], "pg_dump"), "--no-owner", "--inserts", url]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines(True)
    return b"".join(line for line in lines if not line.startswith(b"\\"))  # those are psql's


def record(kind, folder, home):
    with empty_database(kind, home) as url:
        server = Server(home, database_url=url)
        dataset, requests = fill(server)
        answers = [
            [
                method,
                path,
                body,
                server.http.request(method, path, json=body).raise_for_status().json(),
            ]
            for method, path, body in requests
        ]
        file = server.http.get(requests[-1][1].replace("/predict", "/download")).content
        server.stop()
        server = Server(home, "--workers", "0", database_url=url)
        queued = server.submit(dataset, target="kind")
        server.stop()
        stored = {"answers": answers, "queued": queued}
        (folder / f"{kind}.json.xz").write_bytes(lzma.compress(json.dumps(stored).encode()))
        (folder / f"{kind}.xz").write_bytes(lzma.compress(dump(url, home)))
        (folder / f"{kind}.fityard.xz").write_bytes(lzma.compress(file))


if __name__ == "__main__":
    revision = ScriptDirectory(HERE.parents[1] / "migrations").get_current_head()
    folder = HERE / f"{revision}-{FORMAT}"
    folder.mkdir()
    for kind in DATABASES:
        with TemporaryDirectory() as home:
            record(kind, folder, Path(home))

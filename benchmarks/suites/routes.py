"""Every kind of job, the routes of a model and the client commands, on odd shapes."""

import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from benchmarks.page import heading, line, title
from benchmarks.race import best_of
from benchmarks.service import Server, csv_of, databases, site, training
from benchmarks.shapes import SHAPES
from benchmarks.suites.shapes import timed_job
from benchmarks.tables import Case

AUTO_SECONDS = 6
_CELLS = 200_000
_TREE, _LDA = {"algorithm": "tree"}, {"algorithm": "lda"}


def run(options: Namespace) -> None:
    found: dict[str, list[tuple[str, str, dict[str, str]]]] = {}
    for database, postgres in databases(options).items():
        with site(postgres) as new:
            server = new.serve()
            server.wait_until_compiled()
            for shape in options.tables or SHAPES:
                for name, cells in _timed(server, SHAPES[shape].case(shape)).items():
                    found.setdefault(name, []).append((shape, database, cells))
    for (name, rows), note in zip(found.items(), _NOTES, strict=True):
        title(name, note)
        heading(["Shape", "Database", *rows[0][2]])
        for shape, database, cells in sorted(rows, key=lambda row: list(SHAPES).index(row[0])):
            line([shape, database, *cells.values()])


_NOTES = [
    f"Seconds, and the resident peak of the job's process. `auto` has {AUTO_SECONDS} s, and "
    "`predict` and `evaluate` use its model on the whole table. `compare` and `traits` take "
    "`tree` and `lda`; `tune` makes four trials of `tree`; `bootstrap` is of a column's mean.",
    f"The model is `auto`'s. A batch has {_CELLS:,} cells, or the whole table if that has fewer. "
    "A command is a whole process, with its upload of the CSV file; it trains a `tree`.",
]


def _timed(server: Server, case: Case) -> dict[str, dict[str, str]]:
    content = csv_of(case.table)
    upload, dataset = best_of(lambda: server.upload(content), 0)
    body = training(dataset, case)
    job, trained = timed_job(server, "train", body | {"time_limit": AUTO_SECONDS})
    model = job["result"]["model"]
    asked = {
        "compare": body | {"learners": [_TREE, _LDA]},
        "tune": body | {"learner": _TREE, "trials": 4},
        "traits": body | {"learners": [_TREE, _LDA]},
        "bootstrap": {"dataset": dataset, "column": "x0"},
        "predict": {"dataset": dataset, "model": model},
        "evaluate": {"dataset": dataset, "models": [model]},
    }
    jobs = {f"`{kind}`": timed_job(server, kind, each)[1] for kind, each in asked.items()}
    uses = {"Upload": f"{upload:.2g} s for {len(content) / 1e6:.3g} MB"}
    uses |= _routes(server, case, model) | _commands(server, case, content)
    return {"Every job": {"`auto`": trained} | jobs, "Routes and commands": uses}


def _routes(server: Server, case: Case, model: str) -> dict[str, str]:
    path, features = f"/v1/models/{model}", case.table.select(list(case.roles.features))
    rows = features[: min(10_000, _CELLS // features.num_columns)].to_pylist()

    def predict(**body: object) -> str:
        return server.median("POST", f"{path}/predict", content=orjson.dumps(body))

    started = time.perf_counter()
    server.call("POST", f"{path}/predict", json={"rows": rows[:1]})
    return {
        "First row": f"{(time.perf_counter() - started) * 1e3:.1f} ms",
        "One row": predict(rows=rows[:1]),
        "A batch": predict(rows=rows),
        "Explain a row": predict(rows=rows[:1], explain=True),
        "Report": server.median("GET", f"{path}/report"),
    }


def _commands(server: Server, case: Case, content: bytes) -> dict[str, str]:
    with TemporaryDirectory() as folder:
        (file := Path(folder, "table.csv")).write_bytes(content)
        weight = ["--set", f"weight={case.roles.weight}"] if case.roles.weight else []
        alias = f"shape-{case.name}"
        train = server.command("train", file, "--target", "y", "-atree", "--alias", alias, *weight)
        predict = server.command("predict", alias, file, "--output", Path(folder, "answers.csv"))
    return {"`fityard train`": f"{train:.2f} s", "`fityard predict`": f"{predict:.2f} s"}

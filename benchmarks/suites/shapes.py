"""Every learner on tables that nothing was tuned on: its fit beside a peer's, and its whole job.

`--tables` takes the shapes' names and `stored`; `--learners` takes the learners' and `auto`.
"""

import io
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import psutil
import pyarrow.parquet as pq
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sqlalchemy import insert, inspect
from threadpoolctl import threadpool_limits

from benchmarks.outside import in_r
from benchmarks.race import Peer, Result, cell, heading, line, ours
from benchmarks.service import Server, databases, site
from benchmarks.shapes import SHAPES
from benchmarks.suites import c45, forest, gbdt, linear, mlp, svm, tree
from benchmarks.suites import ensembles_adaboost as adaboost
from benchmarks.suites import ensembles_bagging as bagging
from benchmarks.tables import Case
from core.data.data import Task
from core.learner import Learner
from core.learners import C45, AdaBoost, Bagging, Cart, Lda, Linear, Mars, Svm
from service.store.database import Database
from service.store.tables import DatasetRow, JobRow, ModelRow, new_id

STORED = 10_000
AUTO_SECONDS, JOB_SECONDS = 10, 60
HARDEST = ("million-rows", "2000-columns", "100-classes")
"""The shapes on which `auto`, and all that is done with its model, are timed."""
LONGEST = {
    "adaboost": ("million-rows", "2000-columns"),
    "svm": ("million-rows", "50000-categories"),
}
"""Each takes about half a minute, and is run only if `--learners` names its learner."""


@dataclass(frozen=True)
class Entrant:
    learner: Learner | Callable[[Case], Learner]
    peers: Mapping[str, Peer]
    floor: float
    most_cells: int = 10**8
    """Rows times inputs. A larger table is cut short for both, or the peer would take minutes."""
    beyond_peers: tuple[str, ...] = ()
    """Shapes that the peers cannot take, or only as too many one-hot columns, or in minutes."""
    task: Task = "classification"

    def learner_for(self, case: Case) -> Learner:
        return self.learner if isinstance(self.learner, Learner) else self.learner(case)


def _plain_tree(case: Case, options: Namespace) -> Result:
    return tree.time_fit(tree.peer_tree(case), case, options)


def _if(many_classes: bool, peer: Peer) -> Peer:
    """A peer that is far from the fastest unless there are many classes, or unless few."""
    return lambda case, options: (
        peer(case, options) if (case.train.shape.classes > 2) == many_classes else "skipped"
    )


_ONE_HOT = ("50000-categories",)
ENTRANTS = {
    "c45": Entrant(C45(), {"scikit-learn": c45.scikit_learn}, 1.5, 2_000_000),
    "tree": Entrant(Cart(), {"scikit-learn": _plain_tree}, 1.5, 2_000_000),
    "forest": Entrant(forest.ours, {"intelex": partial(forest.peer, "sklearnex")}, 1.5, 2_000_000),
    "gbdt": Entrant(gbdt.OURS, {"LightGBM": partial(gbdt.peer, "LightGBM")}, 2),
    "mlp": Entrant(
        partial(mlp.learner_for, (100,)),
        {"scikit-learn": partial(mlp.scikit_learn, (100,))},
        2,
        beyond_peers=_ONE_HOT,
    ),
    "svm": Entrant(
        Svm(probability=False),
        {"intelex": _if(False, svm.intelex), "libsvm": _if(True, svm.libsvm)},
        1.5,
        400_000,
        _ONE_HOT,
    ),
    "mars": Entrant(
        Mars(),
        {"earth": in_r("earth", 1)},
        2,
        400_000,
        (*_ONE_HOT, "2000-columns", "100-classes", "half-missing", "rare-positives", "weighted"),
        "regression",
    ),
    "linear": Entrant(
        Linear(ridge=1), {"scikit-learn": linear.timed(LogisticRegression(max_iter=1000))}, 1
    ),
    "lda": Entrant(
        Lda(),
        {"scikit-learn": linear.timed(LinearDiscriminantAnalysis(solver="lsqr"))},
        1,
        beyond_peers=(*_ONE_HOT, "weighted"),
    ),
    "bagging": Entrant(
        Bagging(base=Cart(), members=bagging.MEMBERS),
        {"scikit-learn": partial(bagging.scikit_learn, DecisionTreeClassifier())},
        2,
        1_000_000,
    ),
    "adaboost": Entrant(
        AdaBoost(base=C45(), members=bagging.MEMBERS),
        {"scikit-learn": adaboost.scikit_learn},
        2,
        400_000,
    ),
}


def run(options: Namespace) -> None:
    tables = options.tables or [*SHAPES, "stored"]
    shapes = [name for name in SHAPES if name in tables]
    learners = [name for name in ENTRANTS if name in (options.learners or ENTRANTS)]
    with site() as new:
        server = new.serve()
        server.wait_until_compiled()
        if shapes and learners:
            every_learner(server, shapes, learners, options)
        if "auto" in (options.learners or ["auto"]) and set(shapes) & set(HARDEST):
            after_auto(server, [name for name in HARDEST if name in shapes])
    if "stored" in tables:
        long_lists(options)


def every_learner(
    server: Server, shapes: list[str], learners: list[str], options: Namespace
) -> None:
    print(
        "\n### Shapes\n\nSeconds (test accuracy; for `mars` RMSE; for rare positives the mean "
        "recall). Peak is what the fit allocates, as a multiple of its table. The job is `train` "
        "through HTTP with the same parameters, on the whole table; beside it, its process's "
        "resident peak, which includes what earlier jobs left it.\n"
    )
    heading(["Shape", "Learner", "Rows fitted", "Fityard", "Peer", "Ratio", "Peak", "Job"])
    quick, short = Namespace(**vars(options) | {"seconds": options.seconds / 10}), []
    for shape in shapes:
        whole = _case(shape)
        body = {"dataset": _upload(server, whole), "target": "y", "weight": whole.roles.weight}
        body["features"] = list(whole.roles.features)  # or 50,000 categories may pass for an id
        for name in learners:
            if not options.learners and shape in LONGEST.get(name, ()):
                line([shape, f"`{name}`", f"not run: see `--learners {name}`"])
                continue
            entrant = ENTRANTS[name]
            cells, ratio = _race(entrant, shape, quick)
            if ratio and ratio < entrant.floor and SHAPES[shape].rows >= 2000:
                short.append(f"`{name}` on {shape}, {ratio:.1f}x (floor {entrant.floor:g}x)")
            learner = entrant.learner_for(whole).model_dump(mode="json", exclude_none=True)
            asked = body | {"learner": learner, "time_limit": JOB_SECONDS}
            line([shape, f"`{name}`", *cells, _job(server, "train", asked)[1]])
    print(f"\nBelow the floor, from 2,000 rows up: {'; '.join(short) or 'none'}.")


def _race(entrant: Entrant, shape: str, options: Namespace) -> tuple[list[str], float | None]:
    made, task = SHAPES[shape], entrant.task
    peers = {} if shape in entrant.beyond_peers else entrant.peers
    rows = min(made.rows, max(entrant.most_cells // made.inputs, 2000))
    case = _case(shape, task if peers else "classification", rows)
    mine, peak = ours(entrant.learner_for(case), case, options)
    with threadpool_limits(options.threads):
        found = {name: peer(case, options) for name, peer in peers.items()}
    timed = [(each, name) for name, each in found.items() if isinstance(each, Result)]
    theirs, ratio = "absent" if peers else "not run", None
    if timed:
        fastest, name = min(timed)
        theirs, ratio = f"{name} {cell(fastest)}", fastest.seconds / mine.seconds
    table = 8 * case.train.rows * (made.inputs + 1)
    cells = [f"{case.train.rows:,}", cell(mine), theirs, f"{ratio:.1f}x" if ratio else ""]
    return [*cells, f"{peak / 1e6:.0f} MB, {peak / table:.1f}x"], ratio


def after_auto(server: Server, shapes: list[str]) -> None:
    print(f"\n### `auto` with a time limit of {AUTO_SECONDS} s, and its model's uses\n")
    uses = ["Predict, 1 row", "Explain, 1 row", "Report", "`predict` job", "`evaluate` job"]
    heading(["Shape", "`train` job", "Accuracy", *uses])
    for shape in shapes:
        dataset = _upload(server, _case(shape))
        body = {"dataset": dataset, "target": "y", "time_limit": AUTO_SECONDS}
        job, trained = _job(server, "train", body)
        if not job["result"]:
            line([shape, trained])
            continue
        model = job["result"]["model"]
        path = f"/v1/models/{model}"
        card = server.call("GET", path)
        row = card["example_request"]
        cells = [
            f"{card['metrics']['accuracy']['value']:.3f}",
            server.median("POST", f"{path}/predict", json=row),
            server.median("POST", f"{path}/predict", json=row | {"explain": True}),
            server.median("GET", f"{path}/report"),
            _job(server, "predict", {"dataset": dataset, "model": model})[1],
            _job(server, "evaluate", {"dataset": dataset, "models": [model]})[1],
        ]
        line([shape, trained, *cells])


def long_lists(options: Namespace) -> None:
    print(f"\n### With {STORED:,} stored models, jobs and datasets\n\nMedians.\n")
    columns = {name: _with_many_stored(url) for name, url in databases(options).items()}
    heading(["Request", *columns])
    for request in columns["SQLite"]:
        line([request, *(column[request] for column in columns.values())])


def _with_many_stored(postgres: str | None) -> dict[str, str]:
    with site(postgres) as new:
        server, given = new.serve(), new.environment
        server.wait_until_compiled()
        dataset = _upload(server, _case("100-rows"))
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
        return found | {"A `c45` job on 100 rows, to its result": small}


def _copy(db: Database, table: Any, key: str) -> list[str]:
    """The copies share one blob, which no list reads. Returns their ids, oldest first."""
    row = db.get(table, key)
    fields = {name: getattr(row, name) for name in inspect(table).columns.keys()}  # noqa: SIM118
    keys = sorted(new_id(key.split("_")[0]) for _ in range(STORED))
    with db.write() as session:
        session.execute(insert(table), [fields | {"id": each} for each in keys])
    return keys


@lru_cache(maxsize=4)
def _case(shape: str, task: Task = "classification", rows: int | None = None) -> Case:
    return SHAPES[shape].case(shape, task, rows)


def _upload(server: Server, case: Case) -> str:
    file = io.BytesIO()
    pq.write_table(case.table, file)
    return server.upload(file.getvalue())


def _job(server: Server, kind: str, body: dict[str, Any]) -> tuple[Any, str]:
    job, peak = server.call("POST", f"/v1/jobs/{kind}", json=body), 0
    while job["status"] in ("queued", "running") or not peak:
        job = server.call("GET", f"/v1/jobs/{job['id']}?wait=0.05")
        for child in server.process.children():
            with suppress(psutil.Error):
                peak = max(peak, child.memory_info().rss * ("jobs" in child.cmdline()[-1]))
    fault = f"{job['error']['code']} after " if job["error"] else ""
    return job, f"{fault}{job['timings']['total']:.3g} s, {peak / 1e6:,.0f} MB"

"""Every learner on odd shapes: its fit beside a peer's, and its whole job."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.outside import in_r
from benchmarks.page import heading, line, megabytes, title
from benchmarks.race import Peer, Result, Tally, cell, ours, wanted
from benchmarks.service import Server, parquet_of, serving, training
from benchmarks.shapes import SHAPES
from benchmarks.suites import c45, ensembles, forest, gbdt, linear, mlp, svm, tree
from benchmarks.tables import Case
from core.data.data import Task
from core.learner import Learner
from core.learners import C45, AdaBoost, Bagging, Cart, Lda, Linear, Mars, Svm

JOB_SECONDS = 300
FLOOR_ROWS = 2000
"""A smaller table answers to the budget for a small job, and not to a floor."""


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
        Linear(ridge=1),
        {
            "scikit-learn": linear.timed(LogisticRegression(max_iter=1000)),
            "at `tol` 1e-6": linear.timed(LogisticRegression(max_iter=1000, tol=1e-6)),
        },
        1,
    ),
    "lda": Entrant(
        Lda(),
        {"scikit-learn": linear.timed(LinearDiscriminantAnalysis(solver="lsqr"))},
        1,
        beyond_peers=(*_ONE_HOT, "weighted"),
    ),
    "bagging": Entrant(
        Bagging(base=Cart(), members=ensembles.MEMBERS),
        {"scikit-learn": partial(ensembles.bagged, DecisionTreeClassifier())},
        2,
        1_000_000,
    ),
    "adaboost": Entrant(
        AdaBoost(base=C45(), members=ensembles.MEMBERS),
        {"scikit-learn": ensembles.boosted},
        2,
        400_000,
    ),
}


def run(options: Namespace) -> None:
    title(
        "Every learner",
        "Seconds (test accuracy; RMSE for `mars` beside earth; for rare positives the mean "
        "recall), of one fit or the best of a few short ones. A large table is cut short for both "
        "sides where the peer would take minutes. The job is `train` through HTTP with the same "
        "parameters, on the whole table, with its process's resident peak.",
    )
    heading(["Shape", "Learner", "Rows fitted", "Fityard", "Peer", "Ratio", "Peak", "Job"])
    quick = Namespace(**vars(options) | {"seconds": options.seconds / 4})
    with serving() as server:
        server.wait_until_compiled()
        for shape in options.tables or SHAPES:
            whole = _case(shape)
            dataset = server.upload(parquet_of(whole.table))
            for name, entrant in ENTRANTS.items():
                if wanted(name, options):
                    cells = _race(entrant, shape, quick)
                    body = training(dataset, whole, entrant.learner_for(whole))
                    job = timed_job(server, "train", body | {"time_limit": JOB_SECONDS})[1]
                    line([shape, f"`{name}`", *cells, job])


def _race(entrant: Entrant, shape: str, options: Namespace) -> list[str]:
    made, task = SHAPES[shape], entrant.task
    peers = {} if shape in entrant.beyond_peers else entrant.peers
    rows = min(made.rows, max(entrant.most_cells // made.inputs, FLOOR_ROWS))
    case = _case(shape, task if peers else "classification", rows)
    mine, peak = ours(entrant.learner_for(case), case, options)
    with threadpool_limits(options.threads):
        found = {name: peer(case, options) for name, peer in peers.items()}
    timed = {name: each for name, each in found.items() if isinstance(each, Result)}
    theirs, ratio, tally = "absent" if peers else "not run", "", Tally()
    if timed:
        theirs = "; ".join(f"{name} {cell(each)}" for name, each in timed.items())
        ratio = tally.beside(case, mine, min(timed.values()))
        if rows >= FLOOR_ROWS and tally.ratios[0] < entrant.floor:
            ratio = f"**{ratio}**"
    rows = case.train.rows
    return [f"{rows:,}", cell(mine), theirs, ratio, tally.peak(peak, rows, made.inputs)]


@lru_cache(maxsize=4)
def _case(shape: str, task: Task = "classification", rows: int | None = None) -> Case:
    return SHAPES[shape].case(shape, task, rows)


def timed_job(server: Server, kind: str, body: dict[str, Any]) -> tuple[Any, str]:
    job, peak = server.watched_job(kind, body)
    fault = f"**{job['error']['code']}** after " if job["error"] else ""
    return job, f"{fault}{job['timings']['total']:.3g} s, {megabytes(peak)}"

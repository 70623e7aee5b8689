"""Predicting 10,000 rows on one thread, beside each peer and its export in ONNX Runtime."""

import statistics
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.race import best_of, heading, line
from benchmarks.suites import forest, gbdt, tree
from benchmarks.tables import Case, load
from core.learner import Learner
from core.learners.tree.cart import Cart
from core.run import Run

TABLES = "spam magic letter california adult"
ROWS = 10_000
Answer = Callable[[np.ndarray], object]


def scikit_learn(estimator: Any, case: Case) -> tuple[Answer, Callable[[], Any]]:
    """A fitted peer's way of answering, and of exporting itself."""
    x = tree.matrix(case.train)
    estimator.fit(x, case.train.y).n_jobs = 1

    def export() -> Any:
        from skl2onnx import to_onnx

        return to_onnx(estimator, x[:1], options={"zipmap": False} if classes else None)

    classes = case.train.shape.classes
    return estimator.predict_proba if classes else estimator.predict, export


def lightgbm(case: Case, threads: int) -> tuple[Answer, Callable[[], Any]]:
    estimator, settings = gbdt.peer_lightgbm(case, threads)
    estimator.fit(
        tree.matrix(case.train),
        case.train.labels if case.train.shape.classes else case.train.y,
        **settings,
    )

    def export() -> Any:
        from onnxmltools import convert_lightgbm
        from onnxmltools.convert.common.data_types import FloatTensorType

        types = [("X", FloatTensorType([None, case.train.shape.inputs]))]
        return convert_lightgbm(estimator, initial_types=types, zipmap=False)

    return partial(estimator.booster_.predict, num_threads=1), export


def onnx_runtime(export: Callable[[], Any]) -> Answer:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(export().SerializeToString(), settings)
    return lambda x: session.run(None, {"X": x})


def compare(
    title: str,
    learner: Callable[[Case], Learner],
    peer: Callable[[Case], tuple[Answer, Callable[[], Any]]],
    options: Namespace,
) -> None:
    print(f"\n### {title}: milliseconds for {ROWS:,} rows, on one thread\n")
    heading(["Table", "Fityard", "Peer", "ONNX Runtime", "Ratio"])
    ratios = []
    for name in options.tables or TABLES.split():
        case = load(name, options.data)
        if case is None:
            line([name, "absent: see --data"])
            continue
        rows = case.test.subset(np.random.default_rng(0).integers(case.test.rows, size=ROWS))
        model = learner(case).fit(case.train, Run(threads=options.threads))
        calls = [partial(model.predict, rows.dense())]
        try:
            answer, export = peer(case)
            calls.append(partial(answer, tree.matrix(rows)))
            calls.append(partial(onnx_runtime(export), tree.matrix(rows)))
        except ImportError:
            pass
        with threadpool_limits(1):
            times = [best_of(call, options.seconds)[0] for call in calls]
        ratios += [min(times[1:]) / times[0]] if times[1:] else []
        cells = [f"{1000 * each:.3g}" for each in times] + ["absent"] * (3 - len(times))
        line([name, *cells, f"{ratios[-1]:.1f}x" if times[1:] else ""])
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean {mean:.1f}x (target 2x); lowest {min(ratios):.1f}x (floor 1x).")


def run(options: Namespace) -> None:
    """`--peers` takes the learners to time: tree, forest, gbdt."""
    threads = options.threads
    races = {
        "tree": (lambda case: Cart(), lambda case: scikit_learn(tree.peer_tree(case), case)),
        "forest": (
            forest.ours,
            lambda case: scikit_learn(forest.peer_forest("sklearn", case, threads), case),
        ),
        "gbdt": (lambda case: gbdt.OURS, partial(lightgbm, threads=threads)),
    }
    for name in options.peers or races:
        compare(name, *races[name], options)

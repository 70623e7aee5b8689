"""Predicting 10,000 rows on one thread, beside each peer and its export in ONNX Runtime."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import pyarrow as pa
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.page import Verdict, heading, line, title
from benchmarks.race import Result, Tally, best_of, cases, peak_of, wanted
from benchmarks.suites import forest, gbdt, mlp, tree
from benchmarks.tables import Case
from core.answers import Asking
from core.assess.goal import Goal
from core.assess.validation import Holdout
from core.learner import Learner, outputs_of
from core.learners import Cart, Linear, Svm
from core.run import Run
from core.training import train

ROWS = 10_000
_MIXED = "spam magic satellite california adult"
_NUMBERS = "spam magic satellite letter shuttle"


class Fitted(NamedTuple):
    answer: Callable[[np.ndarray], object]
    export: Callable[[], Any]
    score: float


def scikit_learn(estimator: Any, case: Case) -> Fitted:
    x, classes = tree.matrix(case.train), case.train.shape.classes
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(x, case.train.labels if classes else case.train.y).n_jobs = 1
    return Fitted(
        getattr(estimator, "predict_proba", estimator.predict),
        partial(to_onnx, estimator, x[:1], options={"zipmap": False} if classes else None),
        case.score(estimator.predict(tree.matrix(case.test))),
    )


def _scaled(estimator: Any, case: Case) -> Fitted:
    return scikit_learn(make_pipeline(StandardScaler(), estimator), case)


def _lightgbm(case: Case, threads: int) -> Fitted:
    (estimator, settings), data = gbdt.peer_lightgbm(case, threads), case.train
    estimator.fit(tree.matrix(data), data.labels if data.shape.classes else data.y, **settings)
    types = [("X", FloatTensorType([None, data.shape.inputs]))]
    return Fitted(
        partial(estimator.booster_.predict, num_threads=1),
        partial(convert_lightgbm, estimator, initial_types=types, zipmap=False),
        case.score(estimator.predict(tree.matrix(case.test))),
    )


PAIRS: dict[str, tuple[str, Callable[[Case, int], tuple[Learner, Fitted]]]] = {
    "tree": (_MIXED, lambda case, _: (Cart(), scikit_learn(tree.peer_tree(case), case))),
    "forest": (
        _MIXED,
        lambda case, threads: (
            forest.ours(case),
            scikit_learn(forest.peer_forest("sklearn", case, threads), case),
        ),
    ),
    "gbdt": (_MIXED, lambda case, threads: (gbdt.OURS, _lightgbm(case, threads))),
    "svm": (
        _NUMBERS,
        lambda case, _: (Svm(probability=False), _scaled(SVC(gamma="auto"), case)),
    ),
    "mlp": (
        _NUMBERS,
        lambda case, _: (mlp.learner_for((100,), case), _scaled(mlp.peer_mlp((100,), case), case)),
    ),
    "linear": (_NUMBERS, lambda case, _: (Linear(ridge=1), _scaled(LogisticRegression(), case))),
}


def sample(case: Case) -> tuple[pa.Table, np.ndarray]:
    """Held-out rows, drawn with replacement: as typed columns, and as the peers' matrix."""
    picked = np.random.default_rng(0).integers(case.test.rows, size=ROWS)
    table = case.table.filter(case.is_test).take(picked).select(case.roles.features)
    return table.combine_chunks(), case.test.subset(picked).dense().T


def run(options: Namespace) -> Iterator[Verdict]:
    title(
        f"{ROWS:,} rows in process",
        "Milliseconds on one thread. Ours is from typed columns to answers, with the checks for "
        "warnings. The ratio leaves out calibration, which the peers lack and which a job adds "
        "where it helps. The peer is LightGBM for `gbdt` and otherwise scikit-learn, behind "
        "a scaler for `svm`, `mlp` and `linear`; it is handed one float32 matrix. Neither `svm` "
        "gives probabilities.",
    )
    timed = ["Fityard", "With calibration", "The model alone", "Peer", "ONNX Runtime"]
    heading(["Learner", "Table", *timed, "Ratio", "Test score (the peer's)", "Peak"])
    for name, (tables, pair) in PAIRS.items():
        if wanted(name, options):
            tally = Tally()
            for case in cases(tables, options):
                cells = _timed(case, *pair(case, options.threads), tally, options)
                line([f"`{name}`", case.name, *cells])
            yield tally.verdict(f"{ROWS:,} rows in process: `{name}`", "Its own, ONNX", 2, 1)


def _timed(
    case: Case, learner: Learner, peer: Fitted, tally: Tally, options: Namespace
) -> list[str]:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        session = onnxruntime.InferenceSession(peer.export().SerializeToString(), settings)
    table, matrix = sample(case)
    x, goal = matrix.astype(np.float32, order="C"), Goal(validation=Holdout())
    with threadpool_limits(1):
        predictor = train(
            case.train_table, case.roles, learner, goal, Run(options.threads)
        ).predictor
        plain = replace(predictor, post=replace(predictor.post, calibrator=None))
        calls = [
            partial(plain.answer_table, table, Asking()),
            partial(predictor.answer_table, table, Asking()),
            partial(outputs_of, predictor.model, matrix.T),
            partial(peer.answer, x),
            partial(session.run, None, {"X": x}),
        ]
        calls[1]()
        peak = peak_of(calls[0])
        seconds = [best_of(call, options.seconds / 8)[0] for call in calls]
        score = case.score_outputs(outputs_of(predictor.model, case.test.dense()))
    return [
        *(f"{1000 * each:,.{3 if each < 1 else 4}g}" for each in seconds),
        tally.beside(case, Result(seconds[0], score), Result(min(seconds[3:]), peer.score)),
        f"{score:.5g} ({peer.score:.5g})",
        tally.peak(peak, *x.shape),
    ]

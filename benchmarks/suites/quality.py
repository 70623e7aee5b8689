"""Learners with no parameter set, beside a peer's result on the same split."""

from argparse import Namespace

from benchmarks.quality import quality
from core.learners.mlp import Mlp
from core.learners.svm import Svm
from core.learners.tree.forest import Forest
from core.learners.tree.gbdt import Gbdt


def run(options: Namespace) -> None:
    quality(Mlp(), "sklearn_mlp", "log loss", options)
    quality(Svm(), "sklearn_svm", "error", options)
    quality(Forest(), "sklearn_forest", "error", options)
    quality(Gbdt(), "lightgbm", "log loss", options)

"""`mlp` and `svm` with no parameter set, beside scikit-learn's on the same split."""

from argparse import Namespace

from benchmarks.quality import quality
from core.learners.mlp import Mlp
from core.learners.svm import Svm


def run(options: Namespace) -> None:
    quality(Mlp(), "sklearn_mlp", "log loss", options)
    quality(Svm(), "sklearn_svm", "error", options)

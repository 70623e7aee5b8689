"""What the low-rank kernel gains and loses beside the exact one, on tables too large for peers."""

from argparse import Namespace

from benchmarks.race import race
from core.learners.svm import Svm


def run(options: Namespace) -> None:
    for title, approximation, tables in (
        ("exact", "none", ["numbers-200k"]),
        ("low-rank", "nystrom", ["numbers-200k", "numbers-1m"]),
    ):
        learner = Svm(approximation=approximation, probability=False)
        race(f"svm, RBF, {title}", learner, {}, tables, options, target=1, floor=1)

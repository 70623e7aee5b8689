"""`mars` at degrees 1 and 2, beside R's earth with its defaults."""

from argparse import Namespace
from collections.abc import Iterator

from benchmarks.outside import in_r, up_to
from benchmarks.page import Verdict
from benchmarks.race import race
from core.learners.mars import Mars

TABLES = "concrete bike california diamonds values-20k values-200k"


def run(options: Namespace) -> Iterator[Verdict]:
    for degree, cells in ((1, 10_000_000), (2, 1_000_000)):
        peers, title = {"earth": up_to(cells, in_r("earth", degree))}, f"`mars`, degree {degree}"
        yield race(title, Mars(degree=degree), peers, TABLES, options, target=5, floor=2)

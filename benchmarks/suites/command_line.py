"""How soon the `fityard` command answers, as a whole process."""

import statistics
from argparse import Namespace

from benchmarks.page import heading, line, title
from benchmarks.service import PENGUINS, serving

_RUNS = 7


def run(options: Namespace) -> None:
    title("The command line")
    heading(["Command", f"Median of {_RUNS}", "Budget"])
    with serving() as server:
        server.wait_until_compiled()
        train = ["train", PENGUINS, "--target", "species", "--algorithm", "c45", "--alias", "birds"]
        for name, arguments, budget in [
            ("`--help`", ["--help"], "0.3 s"),
            ("`train`, `c45` on 344 rows", train, ""),
            ("`predict`, 344 rows", ["predict", "birds", PENGUINS, "--output", "-"], ""),
            ("`report`", ["report", "birds", "--output", "-"], "2 s"),
        ]:
            seconds = [server.command(*arguments) for _ in range(1 + _RUNS)][1:]
            line([name, f"{statistics.median(seconds):.2f} s", budget])

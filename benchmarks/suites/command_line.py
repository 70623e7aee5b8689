"""How soon the `fityard` command answers, as a whole process."""

import os
import statistics
import subprocess
import sys
import time
from argparse import Namespace
from importlib.resources import files
from pathlib import Path

from benchmarks.race import heading, line
from benchmarks.service import serving

_RUNS = 7


def run(options: Namespace) -> None:
    print("\n### The command line\n")
    heading(["Command", f"Median of {_RUNS}", "Budget"])
    table = str(files("service").joinpath("example/penguins.csv"))
    with serving() as server:
        server.wait_until_compiled()
        url = str(server.http.base_url)
        train = ["train", table, "--target", "species", "--algorithm", "c45", "--alias", "birds"]
        for name, arguments, budget in [
            ("`--help`", ["--help"], "0.3 s"),
            ("`train`, `c45` on 344 rows", train, ""),
            ("`predict`, 344 rows", ["predict", "birds", table, "--output", "-"], ""),
            ("`report`", ["report", "birds", "--output", "-"], "2 s"),
        ]:
            seconds = [_time(url, arguments) for _ in range(1 + _RUNS)][1:]
            line([name, f"{statistics.median(seconds):.2f} s", budget])


def _time(url: str, arguments: list[str]) -> float:
    command = [Path(sys.executable).with_name("fityard"), *arguments]
    started = time.perf_counter()
    subprocess.run(command, env=os.environ | {"FITYARD_URL": url}, check=True, capture_output=True)
    return time.perf_counter() - started

"""Peers that are programs of their own: R's packages, and Weka."""

import os
import shutil
import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks.race import Peer, Result
from benchmarks.tables import Case

PEERS = Path(__file__).parent / "peers"
WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def in_r(package: str, setting: int) -> Peer:
    """`C50` with so many trials, or `earth` at that degree."""

    def peer(case: Case, options: Namespace) -> Result | None:
        look = ["Rscript", "-e", f"find.package('{package}')"]
        if not shutil.which("Rscript") or subprocess.run(look, capture_output=True).returncode:
            return None
        return _time(["Rscript", str(PEERS / "time.R"), package, str(setting)], case, options)

    return peer


def in_weka(method: str, members: int) -> Peer:
    """J48: `alone`, or under `bagging` or `adaboost`."""

    def peer(case: Case, options: Namespace) -> Result | None:
        if not (shutil.which("java") and WEKA.exists()):
            return None
        command = ["java", "-cp", str(WEKA), str(PEERS / "TimeJ48.java"), method, str(members)]
        return _time(command, case, options)

    return peer


def up_to(cells: int, peer: Peer) -> Peer:
    """A slow peer, skipped on tables whose rows times inputs are more than `cells`."""
    return lambda case, options: (
        peer(case, options) if case.train.rows * case.train.shape.inputs <= cells else "skipped"
    )


def _time(command: list[str], case: Case, options: Namespace) -> Result:
    """Hand a program the rows as float64, target last; it prints its best time and its score."""
    shape = case.train.shape
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/train", f"{folder}/test"]
        for file, data in zip(files, [case.train, case.test], strict=True):
            np.vstack([data.dense(), data.y]).T.astype(">f8", order="C").tofile(file)
        counts = map(str, [*shape.categories, shape.classes])
        printed = subprocess.run(
            [*command, *files, str(options.seconds), *counts], capture_output=True, check=True
        )
    return Result(*map(float, printed.stdout.split()))

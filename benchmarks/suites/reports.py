"""How long a report takes, and how large it is, for models from small to very large."""

import io
import time
from argparse import Namespace

import numpy as np

from benchmarks.page import heading, line, title
from benchmarks.service import PENGUINS, serving

_UNTESTED = {"validation": {"method": "none"}}


def run(options: Namespace) -> None:
    title("Reports")
    heading(["Model", "First report", "Again", "Page", "Budget"])
    penguins = PENGUINS.read_bytes()
    deep = {"learner": {"algorithm": "tree", "min_leaf": 1}, **_UNTESTED}
    lda = {"learner": {"algorithm": "lda"}, "task": "classification"}
    cases = {
        "`c45` on the penguins": (penguins, {"target": "species", "learner": {"algorithm": "c45"}}),
        "`tree` of 100,000 nodes": (_noise(50_000, 10, 0), deep),
        "`lda`, 1,000 classes": (_noise(5000, 10, 1000), lda),
        "`lda`, 100 classes, 2,000 features": (_noise(500, 2000, 100), lda | _UNTESTED),
    }
    with serving() as server:
        server.wait_until_compiled()
        for name, (table, body) in cases.items():
            body = {"dataset": server.upload(table), "target": "y", **body}
            model = server.job("train", body)["result"]["model"]
            seconds = []
            for _ in range(2):
                started = time.perf_counter()
                page = server.http.get(f"/v1/models/{model}/report").raise_for_status()
                seconds.append(f"{time.perf_counter() - started:.2f} s")
            line([name, *seconds, f"{len(page.content) / 1e3:.0f} kB", "2 s"])


def _noise(rows: int, features: int, classes: int) -> bytes:
    cells = np.random.default_rng(0).normal(size=(rows, features + 1))
    if classes:
        cells[:, -1] = np.arange(rows) % classes
    file, names = io.BytesIO(), [*(f"x{index}" for index in range(features)), "y"]
    np.savetxt(file, cells, "%.8g", ",", header=",".join(names), comments="")
    return file.getvalue()

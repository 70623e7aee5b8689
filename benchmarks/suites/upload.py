"""An upload over HTTP, to its stored profile, beside pandas; and how it grows with the file."""

import statistics
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from benchmarks.page import Verdict, heading, line, megabytes, times, title
from benchmarks.race import best_of
from benchmarks.service import PENGUINS, Server, serving


def run(options: Namespace) -> Iterator[Verdict]:
    with TemporaryDirectory() as folder, serving() as server:
        server.wait_until_compiled()
        path, ratios = Path(folder, "table.csv"), []
        title("Upload", "Seconds, to the profile. pandas: `read_csv`, `describe`, `to_parquet`.")
        heading(["File", "Fityard", "pandas", "Ratio"])
        for kind in ("numbers", "mixed"):
            _write(path, kind, 100)
            mine, _ = best_of(lambda: server.upload(_pieces(path)), 4 * options.seconds)
            theirs, _ = best_of(lambda: _pandas(path), 4 * options.seconds)
            ratios.append(theirs / mine)
            line([f"100 MB, {kind}", f"{mine:.2f}", f"{theirs:.2f}", times(ratios[-1])])

        print("\nOne run each, with one-row predictions beside it:\n")
        heading(["File", "Seconds", "Reader's resident peak", "Predictions: median, slowest"])
        model = server.train(server.upload(PENGUINS.read_bytes()), "species")["result"]["model"]
        found = {}
        for size in (50, 100, 500):
            _write(path, "mixed", size)
            found[size] = _while_predicting(server, model, path)
            line([f"{size} MB, mixed", *found[size]])
    yield Verdict("Upload of a 100 MB CSV", "pandas", ratios, 1, 0.7, peak=found[100][1])


def _write(path: Path, kind: str, size: int) -> None:
    rng, rows = np.random.default_rng(0), 20_000
    words = np.array([f"word{number}" for number in range(200)])
    with path.open("wb") as file:
        while file.tell() < size * 1e6:
            numbers = rng.normal(size=(20 if kind == "numbers" else 5, rows)) * 100
            columns = {f"x{j}": values.round(3) for j, values in enumerate(numbers)}
            if kind == "mixed":
                columns |= {f"n{j}": rng.integers(10 ** (j + 2), size=rows) for j in range(3)}
                columns |= {f"c{j}": rng.choice(words[: 3 * 4**j], rows) for j in range(4)}
                columns["day"] = np.datetime64("2020-01-01") + rng.integers(2000, size=rows)
                columns["flag"] = rng.random(rows) < 0.3
            plain = arrow_csv.WriteOptions(include_header=not file.tell(), quoting_style="none")
            arrow_csv.write_csv(pa.table(columns), file, plain)


def _pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, 1 << 20), b"")


def _pandas(path: Path) -> None:
    frame = pd.read_csv(path)
    frame.describe(include="all")
    frame.to_parquet(path.with_suffix(".parquet"))


def _while_predicting(server: Server, model: str, path: Path) -> list[str]:
    example = server.call("GET", f"/v1/models/{model}")["example_request"]
    server.call("POST", f"/v1/models/{model}/predict", json=example)
    for reader in server.children("datasets"):  # a new one holds nothing from the last file
        reader.kill()
    time.sleep(0.2)
    server.upload(PENGUINS.read_bytes())

    waits, peak, started = [], 0, time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        upload = thread.submit(server.upload, _pieces(path))
        while not upload.done():
            asked = time.perf_counter()
            server.call("POST", f"/v1/models/{model}/predict", json=example)
            waits.append((time.perf_counter() - asked) * 1e3)
            peak = max(peak, server.resident("datasets"))
            time.sleep(0.02)
        upload.result()
    seconds = time.perf_counter() - started
    answered = f"{statistics.median(waits):.1f} ms, {max(waits):.0f} ms"
    return [f"{seconds:.2f}", megabytes(peak), answered]

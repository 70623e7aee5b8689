"""Start-up, a small job and idle memory, through the running service."""

import statistics
import time
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.race import heading, line
from benchmarks.service import Server, serving

PENGUINS = files("service").joinpath("example/penguins.csv").read_bytes()


def run(options: Namespace) -> None:
    print("\n### Budgets\n")
    heading(["What", "Measured", "Budget"])
    with TemporaryDirectory() as cache:
        with serving(Path(cache)) as server:
            server.train(server.upload(PENGUINS), "species")
            line(["Very first start, to a finished `c45` job", f"{_age(server):.1f} s", "30 s"])
            server.wait_until_compiled()
            line(["Very first start, to everything compiled", f"{_age(server):.0f} s", "120 s"])
        with serving(Path(cache)) as server:
            server.call("GET", "/health/ready")
            line(["Warm start, to the first answer", f"{_age(server):.1f} s", "3 s"])
            small_job(server)


def small_job(server: Server) -> None:
    header, *rows = PENGUINS.splitlines()
    dataset = server.upload(b"\n".join([header, *rows[22:322:2]]))
    model = server.train(dataset, "species")["result"]["model"]
    time.sleep(3)  # the spare child has then started too
    seconds = []
    for _ in range(30):
        time.sleep(0.1)
        started = time.perf_counter()
        server.train(dataset, "species")
        seconds.append(time.perf_counter() - started)
    found = f"median {statistics.median(seconds) * 1e3:.0f} ms, slowest {max(seconds) * 1e3:.0f} ms"
    line(["`c45` job on 150 rows, submission to result, 30 times", found, "150 ms"])

    example = server.call("GET", f"/v1/models/{model}")["example_request"]
    server.call("POST", f"/v1/models/{model}/predict", json=example)
    children = sum(child.memory_info().rss for child in server.process.children())
    own = server.process.memory_info().rss
    line(["Idle API process, resident, after a prediction", f"{own / 1e6:.0f} MB", "300 MB"])
    line(["Its idle children (two for jobs, one for uploads)", f"{children / 1e6:.0f} MB", ""])


def _age(server: Server) -> float:
    return time.perf_counter() - server.started

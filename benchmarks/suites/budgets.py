"""Start-up, a small job and idle memory, through the running service."""

import statistics
import time
from argparse import Namespace
from tempfile import TemporaryDirectory

from benchmarks.page import heading, line, megabytes, title
from benchmarks.service import PENGUINS, Server, serving


def run(options: Namespace) -> None:
    title("Budgets")
    heading(["What", "Measured", "Budget"])
    with TemporaryDirectory() as cache, TemporaryDirectory() as home:
        with serving(cache_dir=cache, home=home) as server:
            server.train(server.upload(PENGUINS.read_bytes()), "species")
            line(["Very first start, to a finished `c45` job", f"{_age(server):.1f} s", "30 s"])
            server.wait_until_compiled()
            line(["Very first start, to everything compiled", f"{_age(server):.0f} s", "120 s"])
            own = _idle(server)
            line(["Very first start: the idle API, resident, after a prediction", own, "300 MB"])
        with serving(cache_dir=cache, home=home) as server:
            server.call("GET", "/health/ready")
            line(["Warm start, to the first answer", f"{_age(server):.1f} s", "3 s"])
            small_job(server)


def small_job(server: Server) -> None:
    header, *rows = PENGUINS.read_bytes().splitlines()
    dataset = server.upload(b"\n".join([header, *rows[22:322:2]]))
    server.train(dataset, "species")
    time.sleep(3)  # every child has then started
    seconds = []
    for _ in range(30):
        time.sleep(0.1)
        started = time.perf_counter()
        server.train(dataset, "species")
        seconds.append(time.perf_counter() - started)
    found = f"median {statistics.median(seconds) * 1e3:.0f} ms, slowest {max(seconds) * 1e3:.0f} ms"
    line(["`c45` job on 150 rows, submission to result, 30 times", found, "150 ms"])

    line(["Warm start: the idle API, resident, after a prediction", _idle(server), "300 MB"])
    children = sum(child.memory_info().rss for child in server.process.children())
    line(["Its idle children (one for jobs, one for uploads)", megabytes(children), ""])


def _idle(server: Server) -> str:
    path = f"/v1/models/{server.items('models')[0]['id']}"
    server.call("POST", f"{path}/predict", json=server.call("GET", path)["example_request"])
    return megabytes(server.process.memory_info().rss)


def _age(server: Server) -> float:
    return time.perf_counter() - server.started

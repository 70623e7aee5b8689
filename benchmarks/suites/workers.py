"""How much sooner two one-thread workers finish a queue of fits than one."""

import time
from argparse import Namespace

from benchmarks.page import heading, line, title
from benchmarks.service import Server, databases, noisy_csv, site

_JOBS = 12


def run(options: Namespace) -> None:
    title("Two workers against one", f"{_JOBS} `gbdt` jobs on 20,000 rows.")
    heading(["Database", "One worker, s", "Two workers, s", "Ratio", "Target"])
    for name, postgres in databases(options).items():
        with site(postgres, threads=1) as new:
            api = new.serve("--workers", "0")
            api.wait_until_compiled()
            dataset, seconds = api.upload(noisy_csv(20_000, 12)), []
            for _ in range(2):
                new.start("worker")
                _finish(api, dataset, 4)  # every child has then started and loaded its kernels
                seconds.append(_finish(api, dataset, _JOBS))
        one, two = seconds
        line([name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}x", "1.7x"])


def _finish(api: Server, dataset: str, count: int) -> float:
    body = {"dataset": dataset, "target": "y", "learner": {"algorithm": "gbdt"}}
    started = time.perf_counter()
    for job in [api.call("POST", "/v1/jobs/train", json=body) for _ in range(count)]:
        if (ended := api.call("GET", f"/v1/jobs/{job['id']}?wait=300"))["status"] != "succeeded":
            raise RuntimeError(ended)
    return time.perf_counter() - started

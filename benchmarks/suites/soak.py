"""A thousand jobs among fifty random kills: each must end exactly once, in level memory."""

import random
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.race import heading, line
from benchmarks.service import Site, databases, noisy_csv, site

JOBS, KILLS = 1000, 50
_AHEAD = 20
"""Jobs that wait in the queue, so that a kill finds the workers busy."""
_ALGORITHMS = ("c45", "linear", "forest", "mars")
_GROWTH = 1.15
_STUCK = 300


def run(options: Namespace) -> None:
    print("\n### Soak\n")
    columns = ["Database", "Jobs", "Kills", "Taken up again", "Ended once", "Seconds"]
    heading([*columns, "API, MB", "Worker, MB"])
    for name, postgres in databases(options).items():
        with site(postgres, worker_timeout=3, threads=1) as new:
            line([name, *_Soak(new).run()])


class _Soak:
    """Two APIs and two workers. One of each is spared, so that its memory can be followed."""

    def __init__(self, new: Site) -> None:
        self.site, self.rng = new, random.Random(0)
        self.watcher, self.api = new.serve("--workers", "0"), new.serve("--workers", "0")
        self.watcher.wait_until_compiled()
        self.spared, self.worker = new.start("worker")[0], new.start("worker")[0]
        self.dataset = self.watcher.upload(noisy_csv(1000, 6))
        self.accepted: list[str] = []
        self.kills: Counter[str] = Counter()
        self.memory: list[list[int]] = []

    def run(self) -> list[str]:
        started = time.perf_counter()
        with ThreadPoolExecutor(1) as pool:
            submitting = pool.submit(self._submit_all)
            for moment in sorted(self.rng.sample(range(_AHEAD, JOBS - _AHEAD), KILLS)):
                while len(self.accepted) < moment and not submitting.done():
                    time.sleep(0.01)
                time.sleep(self.rng.uniform(0, 0.1))
                self._kill()
            submitting.result()
        jobs = [self._ended(job) for job in self.accepted]
        seconds = time.perf_counter() - started

        made = Counter(model["job"] for model in self.watcher.items("models"))
        once = sum(job["status"] == "succeeded" and made[job["id"]] == 1 for job in jobs)
        counts = once, len(set(self.accepted)), made.total(), len(self.watcher.items("jobs"))
        if counts != (JOBS,) * 4:
            raise SystemExit(f"Ended once, accepted, models and jobs should be {JOBS}: {counts}")
        sizes = np.array(self.memory).T / 1e6
        if np.any(sizes[:, -1] > _GROWTH * sizes[:, 0]):
            raise SystemExit(f"Memory grew: {sizes.round()}")
        return [
            f"{JOBS:,}",
            ", ".join(f"{count} {what}" for what, count in sorted(self.kills.items())),
            str(sum(job["attempt"] > 1 for job in jobs)),
            f"{once:,}",
            f"{seconds:.0f}",
            *(", ".join(f"{size:.0f}" for size in each) for each in sizes),
        ]

    def _submit_all(self) -> None:
        for number in range(1, JOBS + 1):
            self.accepted.append(_persist(lambda number=number: self._submit(number)))
            if number > _AHEAD:
                self.watcher.call("GET", f"/v1/jobs/{self.accepted[-_AHEAD]}?wait=0.3")
            if number % (JOBS // 4) == 0:
                watched = self.watcher.process, self.spared
                self.memory.append([process.memory_info().rss for process in watched])

    def _submit(self, number: int) -> str:
        """Every fiftieth job is a search, whose trials the kills then meet too."""
        learners = [{"algorithm": name} for name in _ALGORITHMS]
        kind, asked = (
            ("train", {"learner": learners[number % len(learners)]})
            if number % 50
            else ("compare", {"learners": learners})
        )
        body = {"dataset": self.dataset, "target": "y", "seed": number, **asked}
        headers = {"Idempotency-Key": f"soak-{number}"}
        return str(self.api.call("POST", f"/v1/jobs/{kind}", json=body, headers=headers)["id"])

    def _kill(self) -> None:
        what = self.rng.choice(["APIs", "children", "workers"])
        self.kills[what] += 1
        if what == "APIs":
            self.api.process.kill()
            self.api = self.site.serve("--workers", "0")
        elif what == "workers":
            self.worker.kill()
            self.worker = self.site.start("worker")[0]
        else:
            _persist(lambda: _busy_child(self.spared, self.worker).kill())

    def _ended(self, job: str) -> Any:
        return self.watcher.call("GET", f"/v1/jobs/{job}?wait={_STUCK}")


def _busy_child(*workers: psutil.Process) -> psutil.Process:
    children = [child for worker in workers for child in worker.children()]
    return max(children, key=lambda child: child.status() == psutil.STATUS_RUNNING)


def _persist(work: Callable[[], Any]) -> Any:
    end = time.monotonic() + _STUCK
    while time.monotonic() < end:
        with suppress(httpx.TransportError, psutil.Error):
            return work()
        time.sleep(0.05)
    return work()

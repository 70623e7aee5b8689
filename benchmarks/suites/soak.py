"""A thousand jobs among fifty random kills: each must end exactly once, in level memory."""

import random
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.page import heading, line, title
from benchmarks.service import Site, databases, noisy_csv, site

JOBS, KILLS = 1000, 50
_SAMPLED = (10, 20, 35, 50)
"""The kills after which memory is read."""
_ALGORITHMS = ("c45", "linear", "forest", "mars")
_GROWTH = 1.15
_STUCK = 300


def run(options: Namespace) -> None:
    title(
        "Soak",
        "Two APIs and two workers run jobs in turns of twenty, each with one `kill -9` at a random "
        "moment. Every fiftieth job is a search. One API and one worker are spared, and their "
        "resident memory is read four times. The suite fails unless each job ends with one model.",
    )
    columns = ["Database", "Jobs", "Kills", "Taken up again", "Ended once"]
    heading([*columns, "API, MB", "Worker, MB"])
    for name, postgres in databases(options).items():
        with site(postgres, worker_timeout=2, threads=1) as new:
            line([name, *_Soak(new).run()])


class _Soak:
    """Two APIs and two workers. One of each is spared, so that its memory can be followed."""

    def __init__(self, new: Site) -> None:
        self.site, self.rng = new, random.Random(0)
        self.watcher, self.api = new.serve("--workers", "0"), new.serve("--workers", "0")
        self.watcher.wait_until_compiled()
        self.spared, self.worker = new.start("worker")[0], new.start("worker")[0]
        self.dataset = self.watcher.upload(noisy_csv(2000, 6))
        self.kills: Counter[str] = Counter()
        self.memory: list[list[int]] = []

    def run(self) -> list[str]:
        jobs = []
        for turn in range(1, KILLS + 1):
            jobs += self._turn(range(len(jobs), JOBS * turn // KILLS))
            if turn in _SAMPLED:
                watched = self.watcher.process, self.spared
                self.memory.append([process.memory_info().rss for process in watched])

        made = Counter(model["job"] for model in self.watcher.items("models"))
        once = sum(job["status"] == "succeeded" and made[job["id"]] == 1 for job in jobs)
        counts = (
            once,
            len({job["id"] for job in jobs}),
            made.total(),
            len(self.watcher.items("jobs")),
        )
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
            *(", ".join(f"{size:.0f}" for size in each) for each in sizes),
        ]

    def _turn(self, numbers: range) -> list[Any]:
        """Some jobs, with a kill in their midst. It waits for the last victim's successor."""
        while _persist(lambda: _busy(self.spared, self.worker)):
            time.sleep(0.1)
        with ThreadPoolExecutor(1) as pool:
            submitted = pool.map(lambda number: _persist(partial(self._submit, number)), numbers)
            time.sleep(self.rng.uniform(0.05, 0.3))
            self._kill()
            return [self._ended(job) for job in list(submitted)]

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
            _persist(self._kill_child)

    def _kill_child(self) -> None:
        """One that is at work, if that can be caught."""
        looks = (_busy(self.spared, self.worker) for _ in range(100))
        self.rng.choice(next(filter(None, looks), None) or self.worker.children()).kill()

    def _ended(self, job: str) -> Any:
        return self.watcher.call("GET", f"/v1/jobs/{job}?wait={_STUCK}")


def _busy(*workers: psutil.Process) -> list[psutil.Process]:
    children = [child for worker in workers for child in worker.children()]
    return [child for child in children if child.status() == psutil.STATUS_RUNNING]


def _persist(work: Callable[[], Any]) -> Any:
    end = time.monotonic() + _STUCK
    while time.monotonic() < end:
        with suppress(httpx.TransportError, psutil.Error):
            return work()
        time.sleep(0.05)
    return work()

"""A real server for the suites that time the service through HTTP."""

import io
import os
import re
import secrets
import statistics
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil
import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sqlalchemy import make_url

from benchmarks.tables import Case
from core.learner import Learner

PENGUINS = Path(str(files("service").joinpath("example/penguins.csv")))
_FITYARD = str(Path(sys.executable).with_name("fityard"))


@dataclass
class Server:
    http: httpx.Client
    process: psutil.Process
    started: float
    """On the clock of `time.perf_counter`, just before the command was run."""

    @property
    def url(self) -> str:
        return str(self.http.base_url)

    def call(self, method: str, path: str, **options: Any) -> Any:
        return self.http.request(method, path, **options).raise_for_status().json()

    def median(self, method: str, path: str, **options: Any) -> str:
        """How long a request takes, of five."""
        seconds = []
        for _ in range(5):
            started = time.perf_counter()
            self.http.request(method, path, **options).raise_for_status()
            seconds.append(time.perf_counter() - started)
        return f"{statistics.median(seconds) * 1e3:.1f} ms"

    def upload(self, content: Any) -> str:
        return str(self.call("POST", "/v1/datasets", content=content)["id"])

    def job(self, kind: str, body: dict[str, Any]) -> Any:
        """To its end, which must be a success."""
        job = self.call("POST", f"/v1/jobs/{kind}?wait=300", json=body)
        if job["status"] != "succeeded":
            raise RuntimeError(job)
        return job

    def train(self, dataset: str, target: str, algorithm: str = "c45") -> Any:
        body = {"dataset": dataset, "target": target, "learner": {"algorithm": algorithm}}
        return self.job("train", body)

    def watched_job(self, kind: str, body: dict[str, Any]) -> tuple[Any, int]:
        """The job once it has ended, and the most bytes that a job's process was seen to hold."""
        job, peak = self.call("POST", f"/v1/jobs/{kind}", json=body), 0
        while job["status"] in ("queued", "running") or not peak:
            job = self.call("GET", f"/v1/jobs/{job['id']}?wait=0.05")
            peak = max(peak, self.resident("jobs"))
        return job, peak

    def children(self, role: str) -> list[psutil.Process]:
        """Those whose module's name holds `role`."""
        return [each for each in self.process.children() if role in " ".join(each.cmdline()[1:])]

    def resident(self, role: str) -> int:
        with suppress(psutil.Error):  # a child may end while it is looked at
            return max((each.memory_info().rss for each in self.children(role)), default=0)
        return 0

    def command(self, *arguments: object) -> float:
        """The seconds that a `fityard` client command takes, as a whole process."""
        variables, started = os.environ | {"FITYARD_URL": self.url}, time.perf_counter()
        done = subprocess.run([_FITYARD, *map(str, arguments)], env=variables, capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        return time.perf_counter() - started

    def items(self, kind: str, **filters: str) -> list[Any]:
        found, page = [], {"next_cursor": ""}
        while (cursor := page["next_cursor"]) is not None:
            query = {"limit": 500, **filters} | ({"cursor": cursor} if cursor else {})
            page = self.call("GET", f"/v1/{kind}", params=query)
            found += page["items"]
        return found

    def wait_until_compiled(self) -> None:
        while not self.call("GET", "/health/ready")["compiled"]:
            time.sleep(0.25)


@dataclass
class Site:
    """Processes of one installation, which share a database and end together."""

    environment: dict[str, str]
    _stack: ExitStack

    def start(self, *arguments: str) -> tuple[psutil.Process, str]:
        """Run `fityard`, and give its process once it has printed its first line."""
        command = [_FITYARD, *arguments]
        process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return psutil.Process(process.pid), process.stdout.readline() if process.stdout else ""

    def serve(self, *arguments: str) -> Server:
        started = time.perf_counter()
        process, first_line = self.start("serve", "--port", "0", *arguments)
        url = re.findall(r"http://[\d.:]+", first_line)[0]
        http = self._stack.enter_context(httpx.Client(base_url=url, timeout=900, trust_env=False))
        return Server(http, process, started)


@contextmanager
def site(postgres: str | None = None, **settings: object) -> Iterator[Site]:
    """On a new SQLite file or, given a Postgres URL that may create one, on a new database."""
    with ExitStack() as stack:
        home = stack.enter_context(TemporaryDirectory())
        # Arrow imports pandas if it is there, and only the benchmarks' environment has it.
        Path(home, "pandas.py").write_text("raise ImportError")
        path = [home, str(Path(__file__).parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
        url = stack.enter_context(_new_database(postgres)) if postgres else ""
        given = {
            "home": home,
            "api_key": "",
            "database_url": url,
            "log_level": "warning",
        } | settings
        variables = {f"FITYARD_{name.upper()}": str(value) for name, value in given.items()}
        yield Site(os.environ | variables | {"PYTHONPATH": os.pathsep.join(path)}, stack)


@contextmanager
def _new_database(postgres: str) -> Iterator[str]:
    name = f"fityard_bench_{secrets.token_hex(6)}"
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(postgres).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def databases(options: Namespace) -> dict[str, str | None]:
    """What `site` takes, by the database's name."""
    return {"SQLite": None} | ({"Postgres": options.postgres} if options.postgres else {})


@contextmanager
def serving(**settings: object) -> Iterator[Server]:
    """`fityard serve` on SQLite."""
    with site(**settings) as new:
        yield new.serve()


def training(dataset: str, case: Case, learner: Learner | None = None) -> dict[str, Any]:
    """The request. It names the features, or 50,000 categories might pass for an identifier."""
    roles = case.roles
    body = {"dataset": dataset, "target": roles.target, "task": roles.task, "weight": roles.weight}
    named = {"learner": learner.model_dump(mode="json", exclude_none=True)} if learner else {}
    return body | named | {"features": list(roles.features)}


def parquet_of(table: pa.Table) -> bytes:
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def csv_of(table: pa.Table) -> bytes:
    pyarrow.csv.write_csv(table, file := io.BytesIO())
    return file.getvalue()


def noisy_csv(rows: int, features: int) -> bytes:
    """Numbers, and a class `y` that follows their sum."""
    x = np.random.default_rng(0).normal(size=(rows, features + 1)).round(3)
    x[:, -1] = x.sum(axis=1) > 0
    file, names = io.BytesIO(), [*(f"x{index}" for index in range(features)), "y"]
    np.savetxt(file, x, "%g", ",", header=",".join(names), comments="")
    return file.getvalue()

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
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil
import psycopg
from sqlalchemy import make_url


@dataclass
class Server:
    http: httpx.Client
    process: psutil.Process
    started: float
    """On the clock of `time.perf_counter`, just before the command was run."""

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

    def train(self, dataset: str, target: str, algorithm: str = "c45") -> Any:
        body = {"dataset": dataset, "target": target, "learner": {"algorithm": algorithm}}
        job = self.call("POST", "/v1/jobs/train?wait=300", json=body)
        if job["status"] != "succeeded":
            raise RuntimeError(job)
        return job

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
        command = [str(Path(sys.executable).with_name("fityard")), *arguments]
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
def serving(cache: Path | None = None) -> Iterator[Server]:
    """`fityard serve` on a new SQLite file."""
    with site(**({"cache_dir": cache} if cache else {})) as new:
        yield new.serve()


def noisy_csv(rows: int, features: int) -> bytes:
    """Numbers, and a class `y` that follows their sum."""
    x = np.random.default_rng(0).normal(size=(rows, features + 1)).round(3)
    x[:, -1] = x.sum(axis=1) > 0
    file, names = io.BytesIO(), [*(f"x{index}" for index in range(features)), "y"]
    np.savetxt(file, x, "%g", ",", header=",".join(names), comments="")
    return file.getvalue()

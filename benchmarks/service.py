"""A real server for the suites that time the service through HTTP."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil


@dataclass
class Server:
    http: httpx.Client
    process: psutil.Process
    started: float
    """On the clock of `time.perf_counter`, just before the command was run."""

    def call(self, method: str, path: str, **options: Any) -> Any:
        return self.http.request(method, path, **options).raise_for_status().json()

    def upload(self, content: Any) -> str:
        return str(self.call("POST", "/v1/datasets", content=content)["id"])

    def train(self, dataset: str, target: str, algorithm: str = "c45") -> Any:
        body = {"dataset": dataset, "target": target, "learner": {"algorithm": algorithm}}
        job = self.call("POST", "/v1/jobs/train?wait=300", json=body)
        if job["status"] != "succeeded":
            raise RuntimeError(job)
        return job

    def wait_until_compiled(self) -> None:
        while not self.call("GET", "/health/ready")["compiled"]:
            time.sleep(0.25)


@contextmanager
def serving(cache: Path | None = None) -> Iterator[Server]:
    """`fityard serve` on a new SQLite file, or on the database that FITYARD_DATABASE_URL names."""
    with TemporaryDirectory() as home:
        # Arrow imports pandas if it is there, and only the benchmarks' environment has it.
        Path(home, "pandas.py").write_text("raise ImportError")
        path = os.pathsep.join([home, str(Path(__file__).parents[1])])
        env = os.environ | {"FITYARD_HOME": home, "FITYARD_API_KEY": "", "PYTHONPATH": path}
        env |= {"FITYARD_CACHE_DIR": str(cache)} if cache else {}
        command = [str(Path(sys.executable).with_name("fityard")), "serve", "--port", "0"]
        started = time.perf_counter()
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                first_line = process.stdout.readline() if process.stdout else ""
                url = re.findall(r"http://[\d.:]+", first_line)[0]
                with httpx.Client(base_url=url, timeout=900, trust_env=False) as http:
                    yield Server(http, psutil.Process(process.pid), started)
            finally:
                process.terminate()

"""The servers that predictions over HTTP are timed beside, and wrk, which loads them."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any, NamedTuple

import httpx
import psutil

from benchmarks.outside import PEERS

MLSERVER = shutil.which(os.environ.get("MLSERVER", "mlserver"))
"""Its command, in an environment with mlserver-sklearn and this one's scikit-learn."""


class Post(NamedTuple):
    url: str
    body: bytes
    headers: Mapping[str, str] = {"Content-Type": "application/json"}


class Running(NamedTuple):
    url: str
    process: psutil.Process


class Load(NamedTuple):
    rate: float
    """Requests a second."""
    median: float
    """Milliseconds, as is `p99`."""
    p99: float


def load(post: Post, connections: int, seconds: int) -> Load:
    """Each connection sends its next request as soon as the last is answered."""
    with httpx.Client(trust_env=False, timeout=60) as http:
        for _ in range(3):
            http.post(post.url, content=post.body, headers=post.headers).raise_for_status()
    with NamedTemporaryFile() as body:
        body.write(post.body)
        body.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "30"]
        command += [f"-H{name}: {value}" for name, value in post.headers.items()]
        printed = subprocess.run(
            [*command, "-s", PEERS / "post.lua", post.url],
            env=os.environ | {"BODY": body.name},
            capture_output=True,
            check=True,
        )
    found = json.loads(printed.stdout.splitlines()[-1])
    if found.pop("failed") or not found["median"]:
        raise RuntimeError(f"Requests to {post.url} failed: {printed.stdout.decode()}")
    return Load(**found)


@contextmanager
def echo() -> Iterator[Running]:
    port = _free_port()
    command = [sys.executable, "-m", "uvicorn", "echo:app", "--app-dir", str(PEERS)]
    with _running([*command, "--port", port, "--no-access-log"], port, "/docs") as server:
        yield server


@contextmanager
def mlserver(estimators: Mapping[str, Any]) -> Iterator[Running | None]:
    """In its fastest setting for one process: no worker pool, access log or metrics."""
    if MLSERVER is None:
        yield None
        return
    with TemporaryDirectory() as folder:
        port = _free_port()
        settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": _free_port()}
        quick = {"parallel_workers": 0, "debug": False, "metrics_endpoint": None}
        quick |= {"gzip_enabled": False, "metrics_dir": folder}
        Path(folder, "settings.json").write_text(json.dumps(settings | quick))
        for name, estimator in estimators.items():
            Path(folder, name).mkdir()
            Path(folder, name, "model.joblib").write_bytes(pickle.dumps(estimator))
            model = {"name": name, "implementation": "mlserver_sklearn.SKLearnModel"}
            Path(folder, name, "model-settings.json").write_text(json.dumps(model))
        ready = [f"/v2/models/{name}/ready" for name in estimators]
        with _running([MLSERVER, "start", folder], port, *ready, cwd=folder) as server:
            yield server


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@contextmanager
def _running(
    command: list[str], port: str, *ready: str, cwd: str | None = None
) -> Iterator[Running]:
    url, waiting = f"http://127.0.0.1:{port}", list(ready)
    with (
        NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=cwd) as process,
    ):
        try:
            while waiting:
                if process.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text())
                with suppress(httpx.TransportError):
                    if httpx.get(url + waiting[-1], trust_env=False).is_success:
                        waiting.pop()
                        continue
                time.sleep(0.2)
            yield Running(url, psutil.Process(process.pid))
        finally:
            process.terminate()

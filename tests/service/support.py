"""Real Fityard processes for tests to talk to."""

import io
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from tempfile import mkstemp

import httpx
import numpy as np
import psutil

from tests.conftest import CACHE

FITYARD = str(Path(sys.executable).with_name("fityard"))
PENGUINS = files("service").joinpath("example/penguins.csv").read_bytes()
PENGUIN = {
    "island": "Dream",
    "bill_length_mm": 50.5,
    "bill_depth_mm": 19.6,
    "flipper_length_mm": 201,
    "body_mass_g": 4050,
    "sex": "male",
    "year": 2007,
}
TRAINERS = "service.jobs.child:start"
QUICK = {"algorithm": "c45"}
SLOW = {"target": "y", "validation": {"method": "kfold", "folds": 100}}
"""With `noisy_csv`, a job that lasts long enough to be interrupted."""


def noisy_csv(rows=15_000):
    x = np.random.default_rng(0).normal(size=(rows, 12)).round(3)
    x[:, -1] = x.sum(axis=1) > 0
    file = io.BytesIO()
    np.savetxt(file, x, "%g", ",", header=",".join("abcdefghijky"), comments="")
    return file.getvalue()


def until(condition, seconds=120):
    """The first true value of `condition`."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.02)
    return value


def environment(home, **settings):
    given = {"home": home, "cache_dir": CACHE, "worker_timeout": 2, **settings}
    clean = {name: value for name, value in os.environ.items() if not name.startswith("FITYARD_")}
    return clean | {f"FITYARD_{name.upper()}": str(value) for name, value in given.items()}


def refused(response, status, code, *words):
    """Check that the answer is this problem, and that it names each of the words."""
    body = response.json()
    assert (response.status_code, body["status"], body["code"]) == (status, status, code), body
    assert response.headers["content-type"] == "application/problem+json"
    assert [word for word in words if word not in body["detail"]] == [], body["detail"]


def slow_job(server, **body):
    return server.under_way(server.submit(server.upload(noisy_csv()), **SLOW, **body))


def finished_once(server, key, attempt=None):
    job = server.job(key, wait=120)
    assert (job["status"], job["attempt"]) == ("succeeded", attempt or job["attempt"]), job
    models = server.items("models", dataset=job["dataset"])
    assert [model["id"] for model in models] == [job["result"]["model"]]


class Process:
    def __init__(self, arguments, home, command=FITYARD, **settings):
        handle, name = mkstemp(".log", dir=home)
        self.home, self._log = home, Path(name)
        self.process = subprocess.Popen(
            [command, *arguments],
            env=environment(home, **settings),
            stdout=handle,
            stderr=handle,
            cwd=home,
        )
        os.close(handle)

    @property
    def log(self):
        return self._log.read_text()

    def printed(self, pattern):
        def look():
            alive = self.process.poll() is None
            found = re.search(pattern, self.log)
            assert found or alive, self.log
            return found

        return until(look, 300).group()

    def children(self, kind=""):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                found += [child] if kind in " ".join(child.cmdline()) else []
        return found

    def is_idle(self):
        with suppress(psutil.Error):
            return sum(child.cpu_percent(0.3) for child in self.children(TRAINERS)) < 5

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()


class Server(Process):
    def __init__(self, home, *arguments, **settings):
        super().__init__(["serve", "--port", "0", *arguments], home, **settings)
        self._client = None

    @property
    def url(self):
        return self.printed(r"http://[\d.]+:\d+(?=,)")

    @property
    def http(self):
        self._client = self._client or httpx.Client(base_url=self.url, timeout=320, trust_env=False)
        return self._client

    def kill(self):
        if self._client:
            self._client.close()
        super().kill()

    def upload(self, content=PENGUINS, **options):
        response = self.http.post("/v1/datasets", content=content, params=options)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def post_job(self, dataset, wait=0, **body):
        body = {"dataset": dataset, "target": "species", "learner": QUICK, **body}
        return self.http.post("/v1/jobs/train", json=body, params={"wait": wait})

    def submit(self, dataset, **body):
        response = self.post_job(dataset, **body)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, job, wait=0):
        return self.http.get(f"/v1/jobs/{job}", params={"wait": wait}).json()

    def under_way(self, job):
        until(lambda: self.job(job)["progress"]["fraction"] > 0)
        return job

    def train(self, dataset, **body):
        job = self.job(self.submit(dataset, **body), wait=300)
        assert job["status"] == "succeeded", job
        return self.http.get(f"/v1/models/{job['result']['model']}").json()

    def predict(self, model, *rows, **options):
        return self.http.post(f"/v1/models/{model['id']}/predict", json={"rows": rows, **options})

    def items(self, kind, **filters):
        return self.http.get(f"/v1/{kind}", params={"limit": 500, **filters}).json()["items"]

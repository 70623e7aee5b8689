"""What an operator sees and relies on: logs, metrics, readiness, stopping, space and limits."""

import base64
import json
import os
import random
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from threading import Event

import anyio
import psutil
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text, update

from service.process import machine
from service.store.database import Database
from service.store.tables import DatasetRow, JobRow
from service.web import probe
from tests.service.conftest import empty_database
from tests.service.support import PENGUIN, PENGUINS, environment, refused, until

SECRET = "Ada's diagnosis"
FORM = "multipart/form-data; boundary=x"
C45 = {"learner": {"algorithm": "c45"}}


def lines(process):
    return [json.loads(line) for line in process.log.splitlines() if line.startswith("{")]


def scrape(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


@contextmanager
def half_sent_upload(server):
    """Gives the function that sends the rest, and returns the answer's first line."""
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as connection:
        body = PENGUINS * 20
        head = f"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        connection.sendall(f"{head}\r\n".encode() + body[:-100])
        until(lambda: any(file.stat().st_size for file in server.home.glob("uploads/*")))

        def finish():
            connection.sendall(body[-100:])
            return connection.recv(100).splitlines()[0]

        yield finish


def test_the_log_leads_from_a_request_to_its_job(server, penguins):
    body = {"dataset": penguins, "target": "species", **C45}
    answer = server.http.post("/v1/jobs/train?wait=300", json=body, headers={"x-request-id": "r-7"})
    assert answer.headers["x-request-id"] == "r-7"
    (line,) = until(lambda: [each for each in lines(server) if each.get("request") == "r-7"])
    assert (line["route"], line["status"]) == ("/v1/jobs/train", 202)
    assert line["made"] == answer.json()["id"]
    assert any(each.get("job") == line["made"] for each in lines(server))
    odd = [server.http.get("/nowhere", headers={"x-request-id": "a b"}) for _ in range(2)]
    assert len({"a b", *(each.headers["x-request-id"] for each in odd)}) == 3


def test_faults_in_the_api_and_in_a_child_quote_no_row_and_no_key(start, tmp_path):
    """Stored records are spoilt so that pydantic, which quotes what it refuses, raises on them."""
    server = start("--workers", "0", api_key="open sesame", log_level="debug")
    server.http.headers["authorization"] = "Bearer open sesame"
    dataset = server.upload()
    job = server.submit(dataset, **C45)
    db = Database(f"sqlite:///{tmp_path}/fityard.db")
    with db.write() as session:
        session.execute(update(DatasetRow).values(card={"rows": SECRET}))
        session.execute(update(JobRow).values(plan={"seed": SECRET}))
    db.engine.dispose()
    worker = start("worker", max_attempts=1, log_level="debug")

    failed = server.http.get(f"/v1/datasets/{dataset}")
    request = failed.headers["x-request-id"]
    refused(failed, 500, "internal_error", request)
    ended = server.job(job, wait=120)
    assert ended["status"] == "failed"
    server.http.post("/v1/datasets", content=f'a,b\n1,2\n"{SECRET},3,4')
    server.http.post("/v1/datasets", content=SECRET, headers={"content-type": FORM})
    server.http.get(f"/v1/models/{SECRET}", params={"key": "open sesame"})
    server.http.get("/v1/jobs", headers={"authorization": f"Bearer {SECRET}"})
    assert (server.stop(), worker.stop()) == (0, 0)

    for process, field, value in ((server, "request", request), (worker, "job", job)):
        (fault,) = (line for line in lines(process) if "exception" in line)
        assert (fault[field], fault["exception"].split()[-1]) == (value, "ValidationError")
    said = server.log + worker.log + failed.text + json.dumps(ended)
    assert [word for word in ("diagnosis", "sesame") if word in said] == []


_NOISY = """
import logging, sys, threading, warnings
from service.process.logs import configure_logs
from service.settings import Settings

configure_logs("info", Settings().log_exception_text)
row = sys.argv[1]
warnings.warn(row)
logging.getLogger("some.library").warning(f"Bad cell: {row}")
thread = threading.Thread(target=float, args=[row])
thread.start()
thread.join()
try:
    {}[row]
except KeyError as error:
    raise ExceptionGroup(row, [error]) from None
"""


@pytest.mark.parametrize("quoting", [False, True])
def test_warnings_libraries_and_uncaught_exceptions_are_quoted_only_on_demand(tmp_path, quoting):
    env = environment(tmp_path, log_exception_text=quoting)
    ran = subprocess.run([sys.executable, "-c", _NOISY, SECRET], env=env, capture_output=True)
    logged = [str(json.loads(line)) for line in ran.stderr.splitlines()]
    assert ["diagnosis" in line for line in logged] == [quoting] * 4
    assert "KeyError" in logged[-1]


def test_metrics_count_requests_by_template(server, model):
    before = scrape(server)
    for row in (PENGUIN, PENGUIN, {}):
        server.predict(model, row)
    server.http.get("/no/such/route")
    after = scrape(server)
    risen = {key: value - before.get(key, 0) for key, value in after.items()}
    route = "/v1/models/{ref}/predict"
    total, latency = "fityard_http_requests_total", "fityard_http_request_duration_seconds"
    assert [risen[total, route, status, "POST"] for status in ("200", "422")] == [2, 1]
    assert risen[total, "404", "GET", "none"] == 1
    assert risen[f"{latency}_count", route, "POST"] == 3
    assert risen[f"{latency}_bucket", route, "60.0", "POST"] == 3
    assert risen[f"{latency}_sum", route, "POST"] > 0
    succeeded = [job for job in server.items("jobs", status="succeeded") if job["kind"] == "train"]
    assert after["fityard_jobs", "succeeded", "train"] == len(succeeded)


def test_gauges_and_readiness_follow_the_queue_the_workers_and_the_database(start, tmp_path):
    def gauges():
        found = scrape(server)
        names = ("database_up", "queue_depth", "workers")
        return [found.get((f"fityard_{name}",)) for name in names]

    with empty_database("postgres", tmp_path) as url:
        server = start("--workers", "0", "--host", "0.0.0.0", database_url=url)
        server.printed("api-key")
        server.http.headers["authorization"] = f"Bearer {(tmp_path / 'api-key').read_text()[:-1]}"
        server.submit(server.upload(), **C45)
        assert gauges() == [1, 1, 0]
        worker = start("worker", database_url=url, heartbeat_file=tmp_path / "beat")
        until(lambda: gauges() == [1, 0, 1] and (tmp_path / "beat").exists())
        worker.kill()
        until(lambda: gauges() == [1, 0, 0])

        name = Database(url).url.database
        with psycopg.connect(os.environ["FITYARD_TEST_POSTGRES"], autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            sessions = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            admin.execute(f"{sessions} WHERE datname = %s", [name])
            refused(server.http.get("/health/ready"), 503, "database_unavailable")
            assert server.http.get("/health/live").status_code == 200
            assert gauges() == [0, None, None]  # for which the stored key still served
            assert server.http.get("/metrics", headers={"authorization": ""}).status_code == 401
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert server.http.get("/health/ready").status_code == 200


def test_a_probe_gives_up_on_a_database_that_hangs(monkeypatch):
    monkeypatch.setattr(probe, "_PATIENCE", 0.05)
    thawed = Event()
    assert anyio.run(probe.promptly, lambda _: thawed.wait(60), None) is None
    thawed.set()


def test_sigterm_finishes_the_requests_under_way_and_takes_no_more(start):
    server = start("--workers", "0")

    def is_closed():
        with closing(socket.socket()) as knock:
            return knock.connect_ex(("127.0.0.1", server.http.base_url.port)) != 0

    with half_sent_upload(server) as finish:
        server.process.terminate()
        until(is_closed)
        assert finish() == b"HTTP/1.1 201 Created"
    assert server.process.wait(60) == 0


def test_deleting_gives_the_disk_its_space_back(server):
    db = Database(server.database_url)

    def megabytes():
        if db.is_sqlite:
            return sum(file.stat().st_size for file in server.home.glob("fityard.db*")) / 1e6
        with db.read() as session:
            return session.scalar(text("SELECT pg_total_relation_size('chunks')")) / 1e6

    noise = base64.b32encode(random.Random(0).randbytes(12_000_000))
    cells = [noise[at : at + 1000] for at in range(0, len(noise), 1000)]
    dataset = server.upload(b"\n".join([b"noise", *cells]))
    full = megabytes()
    server.http.delete(f"/v1/datasets/{dataset}").raise_for_status()
    until(lambda: megabytes() < full - 10)
    db.engine.dispose()


def test_a_killed_upload_is_cleared_away_and_a_slow_one_is_not(server):
    with half_sent_upload(server) as finish:
        left = server.home / "uploads" / "left-behind"
        left.write_bytes(PENGUINS)
        until(lambda: not left.exists())
        assert finish() == b"HTTP/1.1 201 Created"


V1 = "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n"
V1_PERIOD = {"cpu/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("groups", "files", "cores", "memory"),
    [
        ("0::/\n", {"cpu.max": "250000 100000", "memory.max": 5000}, 2, 5000),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 8, None),
        ("0::/\n", {"cpu.max": "1600000 100000"}, 8, None),
        ("0::/a/b\n", {"a/cpu.max": "500 1000", "a/memory.max": 7, "a/b/memory.max": 9}, 1, 7),
        (V1, V1_PERIOD | {"cpu/cpu.cfs_quota_us": 300000}, 3, None),
        (V1, V1_PERIOD | {"cpu/cpu.cfs_quota_us": -1, "memory/memory.limit_in_bytes": 6}, 8, 6),
        (V1, {"memory/docker/a/memory.limit_in_bytes": 2**63 - 4096}, 8, None),
        (None, {}, 8, None),
    ],
)
def test_budgets_follow_the_container(tmp_path, monkeypatch, groups, files, cores, memory):
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(8))
    files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (files | ({"proc/self/cgroup": groups.strip()} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert machine.cores(tmp_path) == cores
    assert machine.memory(tmp_path) == (memory or psutil.virtual_memory().total)


_KERNEL = """
from service.cli.run import settings_or_exit

with settings_or_exit(None):
    import numpy as np
    from core.compiled import reduction

    @reduction
    def squares(x):
        total = 0.0
        for index in range(len(x)):
            total += x[index] * x[index]
        return total

    print(squares(np.arange(100.0)), "loaded" if squares.stats.cache_hits else "compiled")
"""


def test_seeded_kernels_serve_their_own_processor_and_no_other(tmp_path, pytestconfig):
    def run(cache, **numba):
        env = environment(tmp_path, cache_dir=tmp_path / cache, cache_seed=tmp_path / "seed")
        env |= {"PYTHONPATH": str(pytestconfig.rootpath), **numba}
        return subprocess.check_output([sys.executable, script], env=env, text=True).split()

    script = tmp_path / "script.py"
    script.write_text(_KERNEL)
    assert run("seed") == ["328350.0", "compiled"]
    marker = next(tmp_path.glob("seed/*")) / "All.compiled"
    marker.touch()
    assert run("same") == ["328350.0", "loaded"]
    assert run("other", NUMBA_CPU_NAME="generic") == ["328350.0", "compiled"]
    assert {each.parts[-3] for each in tmp_path.glob("*/*/All.compiled")} == {"seed", "same"}

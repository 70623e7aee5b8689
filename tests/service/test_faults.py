"""No job is lost, doubled or left running when a process, the database or the disk fails."""

import itertools
import sqlite3
from contextlib import ExitStack, closing

import pytest

from tests.service.machine import Cluster, full, small_disk
from tests.service.support import (
    PENGUIN,
    TRAINERS,
    finished_once,
    noisy_csv,
    refused,
    slow_job,
    until,
)


@pytest.fixture
def disk():
    with small_disk() as folder:
        yield folder


@pytest.fixture
def cluster(disk):
    with Cluster(disk) as running:
        yield running


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_killing_the_api_costs_a_job_nothing_and_killing_its_worker_one_attempt(
    database_url, start
):
    api = start("--workers", "0", database_url=database_url)
    worker = start("worker", database_url=database_url)
    first = slow_job(api)
    api.kill()
    api = start("--workers", "0", database_url=database_url)
    finished_once(api, first, attempt=1)

    second = slow_job(api)
    worker.kill()
    start("worker", database_url=database_url)
    finished_once(api, second, attempt=2)


def test_jobs_survive_a_crash_and_restart_of_postgres(cluster, start):
    server = start(database_url=cluster.url)
    running = slow_job(server)
    queued = server.submit(server.upload())
    cluster.crash()
    refused(server.http.get("/health/ready"), 503, "database_unavailable")
    cluster.start()
    finished_once(server, running, attempt=1)
    finished_once(server, queued, attempt=1)


def test_a_job_past_the_memory_limit_fails_with_the_reason_and_harms_no_other(start):
    server = start(max_memory_bytes=600 * 2**20)
    greedy = {"algorithm": "mlp", "hidden": [4096, 4096]}
    key = server.submit(server.upload(noisy_csv(2000)), target="y", learner=greedy)
    after = server.submit(server.upload())
    job = server.job(key, wait=120)
    assert (job["status"], job["attempt"], job["error"]["code"]) == ("failed", 1, "out_of_memory")
    assert "FITYARD_MAX_MEMORY_BYTES" in job["error"]["detail"]
    finished_once(server, after, attempt=1)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_full_disk_refuses_new_work_and_loses_none_that_it_took(kind, disk, start):
    with ExitStack() as stack:
        url = (
            stack.enter_context(Cluster(disk)).url if kind == "postgres" else f"sqlite:///{disk}/f"
        )
        server = start(database_url=url)
        stack.callback(server.stop)
        model = server.train(server.upload())
        answer = server.predict(model, PENGUIN).json()
        datasets = [server.upload() for _ in range(3)]
        jobs = [slow_job(server)]
        with full(disk):
            for rows in itertools.count(20_000):  # until the space that the database holds is used
                response = server.http.post("/v1/datasets", content=noisy_csv(rows))
                if response.status_code != 201:
                    break
            refused(response, 503, "database_unavailable", "full")
            for response in map(server.post_job, datasets):
                if response.status_code == 202:
                    jobs.append(response.json()["id"])
                else:
                    refused(response, 503, "database_unavailable")
            until(server.is_idle)
            assert server.predict(model, PENGUIN).json() == answer
        for job in jobs:
            finished_once(server, job)
        assert len(server.items("jobs")) == len(server.items("models")) == 1 + len(jobs)
        finished_once(server, server.submit(server.upload()), attempt=1)


def test_a_job_goes_on_after_a_disk_so_full_that_its_crash_could_not_be_recorded(disk, start):
    server = start(database_url=f"sqlite:///{disk}/f")
    job = slow_job(server)
    with closing(sqlite3.connect(disk / "f", timeout=30, isolation_level=None)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()  # leaves no room to reuse
        with full(disk):
            until(lambda: "disk is full" in server.log)
            for child in server.children(TRAINERS):
                child.kill()
            until(lambda: server.log.partition("An attempt crashed")[2].count("disk is full") > 5)
    until(lambda: server.job(job)["attempt"] > 1, seconds=30)
    server.stop()


def test_five_processes_start_at_once_on_an_empty_database_and_share_its_jobs(database_url, start):
    api, *workers = (
        start(*arguments, database_url=database_url, worker_timeout=30)
        for arguments in (
            ["--workers", "0"],
            ["--workers", "0"],
            ["--workers", "0"],
            [],
            ["worker"],
        )
    )
    jobs = [api.submit(api.upload()) for _ in range(6)]
    for job in jobs:
        finished_once(api, job, attempt=1)
    workers[-1].printed("waiting for jobs")
    assert [each.http.get("/health/ready").status_code for each in workers[:-1]] == [200] * 3


def test_a_full_queue_asks_for_a_retry_and_takes_it_once_there_is_room(start):
    api = start("--workers", "0", max_queued_jobs=2)
    dataset = api.upload()
    first, _ = api.submit(dataset), api.submit(dataset)
    response = api.post_job(dataset)
    refused(response, 429, "queue_full", "FITYARD_MAX_QUEUED_JOBS")
    assert int(response.headers["Retry-After"]) > 0
    api.http.post(f"/v1/jobs/{first}/cancel")
    api.submit(dataset)
    assert len(api.items("jobs")) == 3

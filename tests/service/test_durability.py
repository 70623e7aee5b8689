"""An accepted job ends exactly once, whatever happens to the processes around it."""

import os
import signal
from contextlib import contextmanager

import psutil
import psycopg
import pytest
from sqlalchemy import make_url

from tests.service.support import (
    PENGUIN,
    PENGUINS,
    SLOW,
    TRAINERS,
    finished_once,
    noisy_csv,
    refused,
    slow_job,
    until,
)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def outage(url):
    """Postgres drops every connection to this database, and takes no new one."""
    name = make_url(url).database
    with psycopg.connect(os.environ["FITYARD_TEST_POSTGRES"], autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        yield
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def test_a_job_survives_kill_9_of_the_whole_service(database_url, start):
    first = start(database_url=database_url)
    running = slow_job(first)
    queued = first.submit(first.upload())
    children = first.children()
    first.kill()
    until(lambda: all(map(gone, children)))  # no child outlives its parent

    second = start(database_url=database_url)
    finished_once(second, running, attempt=2)
    finished_once(second, queued, attempt=1)


def test_a_job_survives_kill_9_of_its_child_and_progress_never_falls(server):
    job = slow_job(server)
    seen = [server.job(job)["progress"]["fraction"]]
    for child in server.children(TRAINERS):
        child.kill()
    until(lambda: seen.append(server.job(job)["progress"]["fraction"]) or seen[-1] == 1)
    assert seen == sorted(seen)
    assert len(set(seen)) > 2
    assert server.job(job)["attempt"] >= 2
    finished_once(server, job)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_frozen_worker_is_taken_over_and_cannot_write_when_it_wakes(database_url, start):
    api = start("--workers", "0", database_url=database_url)
    frozen = start("worker", database_url=database_url)
    job = slow_job(api)
    asleep = [psutil.Process(frozen.process.pid), *frozen.children()]
    for process in asleep:
        process.suspend()
    try:
        second = start("worker", database_url=database_url)
        finished_once(api, job, attempt=2)
    finally:
        for process in reversed(asleep):
            process.resume()
    second.stop()
    finished_once(api, api.submit(api.upload()), attempt=1)  # the woken worker is of use again
    finished_once(api, job, attempt=2)


def test_a_stopped_worker_hands_its_job_back_at_no_cost(database_url, start):
    settings = {"database_url": database_url, "max_attempts": 1, "worker_timeout": 600}
    api = start("--workers", "0", **settings)
    first = start("worker", **settings)
    job = slow_job(api)
    later = api.submit(api.upload())
    for child in first.children():  # as systemd does
        child.terminate()
    fraction = api.job(job)["progress"]["fraction"]
    until(lambda: api.job(job)["progress"]["fraction"] > fraction)
    first.process.send_signal(signal.SIGINT)
    assert first.process.wait(60) == 0
    assert api.job(job)["status"] == "queued"
    start("worker", **settings)
    finished_once(api, job, attempt=2)
    assert api.job(job)["finished_at"] < api.job(later, wait=60)["finished_at"]
    assert "Traceback" not in first.log


def test_a_job_that_always_crashes_fails_with_the_reason(start):
    server = start(max_attempts=2)
    key = slow_job(server)

    def kill_children():
        for child in server.children(TRAINERS):
            child.kill()
        return server.job(key)["status"] == "failed"

    until(kill_children)
    job = server.job(key)
    assert (job["attempt"], job["error"]["code"]) == (2, "crashed")
    assert "killed" in job["error"]["detail"]
    assert server.items("models") == []
    finished_once(server, server.submit(server.upload()), attempt=1)


def test_a_job_whose_workflow_is_lost_is_enqueued_again(database_url, db, start):
    api = start("--workers", "0", database_url=database_url)
    job = api.submit(api.upload())
    table = "workflow_status" if db.is_sqlite else "dbos.workflow_status"
    with db.engine.begin() as connection:
        assert connection.exec_driver_sql(f"DELETE FROM {table}").rowcount == 1
    start("worker", database_url=database_url)
    finished_once(api, job, attempt=1)


def test_cancel_stops_a_running_job_and_a_queued_one(server, penguins):
    running = slow_job(server)
    queued = server.submit(penguins)
    children = server.children(TRAINERS)
    refused(server.http.delete(f"/v1/jobs/{running}"), 409, "job_open", "running")
    for job in (queued, running, running):
        assert server.http.post(f"/v1/jobs/{job}/cancel").json()["status"] == "cancelled"
    until(lambda: any(map(gone, children)))
    server.train(penguins)
    assert (server.job(queued)["status"], server.job(queued)["attempt"]) == ("cancelled", 0)
    assert server.items("models", dataset=server.job(running)["dataset"]) == []


def test_the_time_limit_fails_a_job_even_if_its_child_hangs(server):
    dataset = server.upload(noisy_csv())
    polite = server.job(server.submit(dataset, **SLOW, time_limit=0.05), wait=60)
    assert (polite["status"], polite["error"]["code"]) == ("failed", "time_limit")
    assert "0.05 seconds" in polite["error"]["detail"]

    job = server.under_way(server.submit(dataset, **SLOW, time_limit=3))
    children = server.children(TRAINERS)
    for child in children:
        child.suspend()
    hung = server.job(job, wait=60)
    for child in children:
        if not gone(child):
            child.resume()
    assert (hung["status"], hung["attempt"], hung["error"]["code"]) == ("failed", 1, "time_limit")
    assert server.items("models", dataset=dataset) == []


def test_wait_gives_up_with_the_job_as_it_stands(start):
    api = start("--workers", "0")
    assert api.post_job(api.upload(), wait=0.1).json()["status"] == "queued"


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_an_outage_costs_no_work_and_does_not_block_stopping(database_url, start):
    server = start(database_url=database_url)
    model = server.train(server.upload())
    answer = server.predict(model, PENGUIN).json()
    job = slow_job(server)
    with outage(database_url):
        refused(server.http.get("/health/ready"), 503, "database_unavailable")
        refused(server.http.post("/v1/datasets", content=PENGUINS), 503, "database_unavailable")
        until(server.is_idle)  # the fit is done
        assert server.predict(model, PENGUIN).json() == answer
    finished_once(server, job, attempt=1)

    job = slow_job(server)
    with outage(database_url):
        server.stop()
    finished_once(start(database_url=database_url), job, attempt=2)

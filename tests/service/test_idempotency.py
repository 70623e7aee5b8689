"""A repeated request makes nothing twice."""

import json
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import update

from service.errors import Crashed
from service.store.migrate import migrate
from service.store.receipts import Once
from service.store.tables import ReceiptRow, now
from tests.service.support import PENGUINS, refused, until

QUICK = {"target": "species", "learner": {"algorithm": "c45"}, "validation": {"method": "none"}}


@pytest.fixture
def key():
    return {"Idempotency-Key": str(uuid.uuid4())}


def test_every_post_that_creates_takes_the_header(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    without = {
        path.rpartition("/")[2]
        for path, methods in paths.items()
        if "post" in methods
        and "Idempotency-Key" not in [each["name"] for each in methods["post"]["parameters"]]
    }
    assert {"predict", "cancel"} <= without <= {"predict", "cancel", "infer"}


def test_an_upload_is_the_same_whatever_its_form_boundary(server, key):
    def send(content=PENGUINS, **params):
        file = {"file": ("a.csv", content)}
        return server.http.post("/v1/datasets", files=file, headers=key, params=params)

    refused(send(b""), 422, "empty_table")  # which does not use the key up
    first, again = send(), send()
    assert (again.status_code, again.json()) == (201, first.json())
    assert again.headers["location"] == first.headers["location"]
    for other in (send(PENGUINS.replace(b"Dream", b"Drean")), send(category="year")):
        refused(other, 422, "idempotency_key_reused", first.json()["id"])
    server.http.delete(first.headers["location"])
    refused(send(), 404, "dataset_not_found")


def test_a_job_is_the_same_however_its_json_is_written(server, key):
    body = {"dataset": server.upload(), **QUICK}
    first = server.http.post("/v1/jobs/train?wait=300", json=body, headers=key).json()
    server.http.delete(f"/v1/datasets/{body['dataset']}").raise_for_status()
    respelt = json.dumps(dict(reversed(body.items())), indent=2)
    again = server.http.post("/v1/jobs/train", content=respelt, headers=key)
    assert (again.status_code, again.json()) == (202, first)
    other = server.http.post("/v1/jobs/train", json=body | {"seed": 1}, headers=key)
    refused(other, 422, "idempotency_key_reused")
    long = server.http.post("/v1/jobs/train", json=body, headers={"Idempotency-Key": "k" * 256})
    refused(long, 422, "invalid_request", "Idempotency-Key", "255")


def test_a_repeated_rollback_goes_back_one_step(server, penguins, key):
    models = [server.train(penguins, **QUICK)["id"] for _ in range(3)]
    for model in models:
        server.http.put("/v1/aliases/retried", json={"model": model}).raise_for_status()
    answers = [server.http.post("/v1/aliases/retried/rollback", headers=key) for _ in range(2)]
    assert [answer.json()["model"] for answer in answers] == [models[1]] * 2
    server.http.delete("/v1/aliases/retried")


def test_twins_at_two_processes_and_an_answer_lost_to_a_kill(server, start):
    other = start("--workers", "0", database_url=server.database_url)
    body = {"dataset": other.upload(), **QUICK}

    def jobs():
        return [job["id"] for job in server.items("jobs", dataset=body["dataset"])]

    def twins(path, key, **content):
        def send(to):
            answer = to.http.post(path, headers={"Idempotency-Key": key}, **content)
            return answer.raise_for_status().json()["id"]

        with ThreadPoolExecutor(4) as pool:
            return set(pool.map(send, [server, other] * 2))

    for turn in range(3):
        assert len(twins("/v1/jobs/train", f"job {turn}", json=body)) == 1
        assert len(twins("/v1/datasets?name=twin", f"file {turn}", content=PENGUINS)) == 1
    assert (len(jobs()), len(server.items("datasets", name="twin"))) == (3, 3)

    text = json.dumps(body)
    with socket.create_connection(("127.0.0.1", other.http.base_url.port)) as unread:
        unread.sendall(
            "POST /v1/jobs/train?wait=300 HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: lost\r\n"
            f"Content-Length: {len(text)}\r\n\r\n{text}".encode()
        )
        until(lambda: len(jobs()) == 4)
        other.kill()
    again = server.http.post(
        "/v1/jobs/train?wait=300", json=body, headers={"Idempotency-Key": "lost"}
    )
    assert (len(jobs()), again.json()["id"]) == (4, jobs()[0])


def test_a_key_outlives_a_crash_after_the_commit_and_then_expires(db):
    migrate(db)
    once = Once(key="k", request="r")

    def make(resource):
        with db.write() as session:
            once.record(session, resource)
        raise Crashed("crashed", "The process was killed.")

    assert once.create(db, lambda: make("first")) == "first"
    assert once.create(db, lambda: make("second")) == "first"
    with db.write() as session:
        session.execute(update(ReceiptRow).values(expires_at=now() - timedelta(seconds=1)))
    assert once.create(db, lambda: make("third")) == "third"

"""`compare`, `tune` and `auto` as jobs, whose trials any worker takes."""

from datetime import timedelta

import pytest
from sqlalchemy import func, select

from service.engine.parts import parts_of, seconds_spent
from service.store.database import Database
from service.store.tables import BlobRow, JobRow, now
from tests.service.support import PENGUIN, SLOW, finished_once, noisy_csv, refused, until

TREES = [{"algorithm": "c45", "min_leaf": size} for size in range(2, 8)]
LONG = {**SLOW, "validation": {"method": "kfold", "folds": 20}, "learners": TREES}


def post(server, kind, dataset, wait=0, **body):
    body = {"dataset": dataset, "target": "species", **body}
    return server.http.post(f"/v1/jobs/{kind}", json=body, params={"wait": wait})


def search(server, kind, dataset, **body):
    job = post(server, kind, dataset, 300, **body).json()
    assert job["status"] == "succeeded", job
    return job, server.http.get(f"/v1/models/{job['result']['model']}").json()


def parts(db, job):
    with db.read() as session:
        return parts_of(session, job)


def blobs(db):
    with db.read() as session:
        return session.scalar(select(func.count(BlobRow.id)))


def test_compare_ranks_the_three_textbook_learners_and_leaves_only_the_winner(server, penguins):
    db = Database(server.database_url)
    before = blobs(db)
    job, model = search(server, "compare", penguins, alias="compared")
    board = job["result"]["leaderboard"]
    assert {each["learner"]["algorithm"] for each in board} == {"mlp", "svm", "c45"}
    scores = [each["score"]["value"] for each in board]
    assert scores == sorted(scores)
    assert model["learner"]["algorithm"] == board[0]["learner"]["algorithm"]
    assert (model["leaderboard"], model["aliases"], job["attempt"]) == (board, ["compared"], 1)
    until(lambda: not parts(db, job["id"]) and blobs(db) == before + 1)
    db.engine.dispose()


def test_auto_is_the_default_and_its_blend_can_be_submitted_again(server, penguins):
    job, model = search(server, "train", penguins, time_limit=3)
    assert sum(each["weight"] for each in job["result"]["leaderboard"]) == pytest.approx(1)
    again = server.train(penguins, learner=model["learner"], validation={"method": "none"})
    for each in (model, again):
        assert server.predict(each, PENGUIN).json()["predictions"][0]["value"] == "Chinstrap"


def test_tune_keeps_to_its_space(server, penguins):
    learner, space = {"algorithm": "c45", "min_leaf": 100}, {"min_leaf": [3, 60]}
    job, model = search(server, "tune", penguins, learner=learner, space=space)
    assert {each["learner"]["min_leaf"] for each in job["result"]["leaderboard"]} == {3, 60, 100}
    assert model["learner"]["min_leaf"] == 3


@pytest.mark.parametrize(
    ("kind", "body", "code", "word"),
    [
        ("compare", {"target": "body_mass_g", "learners": TREES}, "unsupported_task", "c45"),
        ("compare", {"learners": [{"algorithm": "auto"}]}, "invalid_request", "auto"),
        ("tune", {}, "invalid_request", "learner"),
        ("tune", {"learner": TREES[0], "space": {"minleaf": [2]}}, "invalid_request", "min_leaf"),
        ("train", {"metric": "rmse"}, "invalid_metric", "log_loss"),
    ],
)
def test_a_search_that_cannot_succeed_is_refused(server, penguins, kind, body, code, word):
    refused(post(server, kind, penguins, **body), 422, code, word)


def test_trials_spread_over_workers_and_killing_one_loses_none_that_ended(database_url, db, start):
    api = start("--workers", "0", database_url=database_url)
    killed, other = (start("worker", database_url=database_url, threads=1) for _ in range(2))
    for worker in (killed, other):
        worker.printed("waiting for jobs")
    job = post(api, "compare", api.upload(noisy_csv()), **LONG).json()["id"]

    def ended_on(worker):
        return [p.id for p in parts(db, job) if p.status == "succeeded" and p.id in worker.log]

    until(lambda: ended_on(killed) and ended_on(other))
    killed.kill()
    ended = ended_on(killed)
    assert [each["id"] for each in api.items("jobs")] == [job]
    refused(api.http.get(f"/v1/jobs/{ended[0]}"), 404, "job_not_found")
    assert api.job(job)["status"] == "running"

    finished_once(api, job)
    assert [part for part in ended if part in other.log] == []
    assert [each["status"] for each in api.job(job)["result"]["leaderboard"]] == ["scored"] * 6
    assert "Traceback" not in other.log


def test_a_candidate_that_runs_out_of_memory_fails_alone(start):
    server = start(max_memory_bytes=600 * 2**20)
    learners = [TREES[0], {"algorithm": "mlp", "hidden": [4096, 4096]}, {"algorithm": "lda"}]
    job, _ = search(
        server, "compare", server.upload(noisy_csv(2000)), target="y", learners=learners
    )
    board = job["result"]["leaderboard"]
    assert [each["status"] for each in board] == ["scored", "scored", "failed"]
    assert "FITYARD_MAX_MEMORY_BYTES" in board[-1]["error"]


def test_cancelling_a_search_stops_its_trials_and_frees_what_they_stored(server, penguins):
    db, dataset = Database(server.database_url), server.upload(noisy_csv())
    before = blobs(db)
    job = post(server, "compare", dataset, **LONG).json()["id"]
    until(lambda: blobs(db) > before)
    assert server.job(server.under_way(job))["progress"]["stage"].startswith("trying")
    server.http.post(f"/v1/jobs/{job}/cancel")
    assert (parts(db, job), blobs(db)) == ([], before)
    server.train(penguins)
    assert server.items("models", dataset=dataset) == []
    db.engine.dispose()


@pytest.mark.parametrize(
    ("passed", "expected"),
    [(7.1, 17.1), (4.05, 14.05), (3600, 17.5), (-60, 14)],
    ids=["in turn", "side by side", "no worker for an hour", "clocks disagree"],
)
def test_a_search_is_charged_for_the_time_that_its_trials_took(passed, expected):
    began = now() - timedelta(seconds=passed)
    earlier = JobRow(created_at=began - timedelta(seconds=1), outcome={"seconds": 9})
    latest = [JobRow(created_at=began, outcome={"seconds": seconds}) for seconds in (3, 4)]
    spent = seconds_spent(JobRow(spent=10, divided_at=began), [earlier, *latest])
    assert spent == pytest.approx(expected, abs=0.2)

"""The `evaluate` job, and promotion by a training job."""

import secrets
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import log_loss, recall_score

from service.jobs.context import Context
from service.jobs.kinds import KINDS
from service.jobs.kinds.train import promotion
from service.settings import Settings
from service.store import aliases
from service.store.database import Database
from service.store.tables import JobRow, new_id
from tests.service.support import refused

on_sqlite = pytest.mark.parametrize("server", ["sqlite"], indirect=True)
GOOD = {"target": "y", "learner": {"algorithm": "linear"}, "validation": {"method": "none"}}
POOR = GOOD | {"learner": {"algorithm": "tree", "max_depth": 1}}


def table(seed, rows=300, header="a,b,shop,w,y"):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, rows)).round(3)
    y = np.where(a + b + noise / 2 > 1, "yes", "no")
    lines = (f"{a[i]},{b[i]},s{i % 20},{1 + i % 3},{y[i]}" for i in range(rows))
    return "\n".join([header, *lines])


@pytest.fixture(scope="session")
def tables(server):
    return [server.upload(table(seed)) for seed in range(3)]


@pytest.fixture
def name():
    return f"p-{secrets.token_hex(4)}"


def evaluate(server, dataset, *models, **body):
    body = {"dataset": dataset, "models": models, **body}
    return server.http.post("/v1/jobs/evaluate?wait=300", json=body)


def codes(job):
    return [warning["code"] for warning in job["warnings"]]


def pointed(server, name):
    return server.http.get(f"/v1/aliases/{name}").json()["model"]


def test_models_are_scored_as_they_are_served(server, tables, name):
    old, new, _ = tables
    by_shop = {"validation": {"method": "group", "column": "shop"}, "threshold": 0.1}
    good = server.train(old, **GOOD | by_shop, features=["a", "b"], weight="w", alias=name)
    poor = server.train(old, **POOR)
    job = evaluate(server, new, poor["id"], name).json()
    result, (best, other) = job["result"], job["result"]["models"]
    assert (result["verdict"], best["model"], best["ref"]) == ("winner", good["id"], name)
    assert (result["intervals"], codes(job)) == ({"by": "group", "column": "shop"}, [])

    rows = server.http.get(f"/v1/datasets/{new}/rows?limit=300").json()["items"]
    y, w = [row["y"] == "yes" for row in rows], [row["w"] for row in rows]
    for model, marks in ((good, best), (poor, other)):
        answers = server.predict(model, *rows).json()["predictions"]
        loss = log_loss(y, [each["probabilities"]["yes"] for each in answers], sample_weight=w)
        recall = recall_score(y, [each["value"] == "yes" for each in answers], sample_weight=w)
        found = [marks["metrics"][metric]["value"] for metric in ("log_loss", "recall")]
        assert found == pytest.approx([loss, recall])
    gap = other["differences"]["log_loss"]
    assert 0 < gap["low"] < gap["value"]
    assert gap["value"] == pytest.approx(loss - best["metrics"]["log_loss"]["value"])

    plain = evaluate(server, new, name, weight=None, positive_class="no", metric="f1").json()[
        "result"
    ]
    assert (plain["weight"], plain["positive_class"], plain["verdict"]) == (None, "no", "only_one")
    few = evaluate(server, new, name, intervals={"by": "group", "column": "w"}).json()
    assert "6 groups, and the dataset has 3" in few["warnings"][0]["message"]
    bare = server.upload(table(1, header="a,b,store,v,y"))
    assert codes(evaluate(server, bare, name).json()) == ["unweighted", "independent_rows"]
    assert codes(evaluate(server, server.upload(table(0)), name).json()) == ["trained_on_dataset"]


@on_sqlite
def test_training_rows_are_noticed_in_another_order_and_among_others(server, tables, name):
    server.train(tables[0], **POOR, alias=name)
    header, *lines = table(0).splitlines()
    mixed = server.upload("\n".join([header, *lines[:99:-1], *table(5).splitlines()[1:]]))
    [warning] = evaluate(server, mixed, name).json()["warnings"]
    assert warning["code"] == "trained_on_dataset"
    assert "200 of these rows" in warning["message"]
    before = pointed(server, name)
    server.train(tables[1], **GOOD, alias=name, promote_on=mixed)
    assert pointed(server, name) == before


@on_sqlite
def test_an_evaluation_that_cannot_succeed_is_refused(server, tables):
    old, new, _ = tables
    model, other = (server.train(old, **GOOD | {"target": each})["id"] for each in "ya")
    refused(evaluate(server, new, model, other), 422, "incomparable_models", "'a'", "'y'")
    refused(evaluate(server, new, model, model), 422, "invalid_request", "same model")
    refused(evaluate(server, new, model, metric="rmse"), 422, "invalid_metric", "log_loss")
    refused(evaluate(server, new, model, weight="a"), 422, "invalid_weight")
    for wrong in ({"by": "time"}, {"by": "time", "column": "shop"}):
        refused(evaluate(server, new, model, intervals=wrong), 422, "invalid_request", "column")
    for file, asked, code, word in [
        (table(1, header="a,b,shop,w,z"), model, "unknown_column", "target"),
        (table(1, header="a,bb,shop,w,y"), model, "unknown_column", "'bb'"),
        (table(1).replace("yes", "ja").replace("no", "nee"), model, "unseen_labels", "'ja'"),
        (table(1, header="shop,b,a,w,y"), other, "invalid_target", "category"),
    ]:
        refused(evaluate(server, server.upload(file), asked), 422, code, word)


def test_an_alias_moves_only_to_a_model_that_scores_better(server, tables, name):
    old, held, newer = tables

    def promote(dataset, body):
        job = server.post_job(dataset, wait=300, alias=name, promote_on=held, **body).json()
        assert server.http.get(f"/v1/models/{job['result']['model']}").status_code == 200
        assert ("alias_not_moved" in codes(job)) != job["result"]["promotion"]["moved"]
        return job["result"]["model"], job["result"]["promotion"]

    first, found = promote(old, POOR)
    assert (found["moved"], found["previous"], pointed(server, name)) == (True, None, first)
    better, found = promote(newer, GOOD)
    scored = evaluate(server, held, first, better).json()["result"]["models"]
    both = [each["metrics"]["log_loss"] for each in scored]
    assert [found["score"], found["previous_score"]] == both
    assert (
        found["difference"]["low"] < found["difference"]["value"] < found["difference"]["high"] < 0
    )
    for no_better in (POOR, GOOD):
        _, found = promote(newer, no_better)
        assert (found["moved"], found["previous"], pointed(server, name)) == (False, better, better)

    held = server.upload(table(1) + "\nmany,1,s1,1,no", category="a")
    _, found = promote(old, GOOD)
    assert (found["moved"], pointed(server, name)) == (False, better)
    assert "Row 301 of the dataset has 'many' for 'a'" in found["reason"]


@on_sqlite
def test_a_search_promotes_its_winner_by_its_metric(server, tables, name):
    old, held, _ = tables
    server.train(old, **POOR, alias=name)
    body = {"dataset": old, "target": "y", "alias": name, "promote_on": held, "metric": "auc"}
    body["learners"] = [GOOD["learner"], POOR["learner"]]
    result = server.http.post("/v1/jobs/compare?wait=300", json=body).json()["result"]
    assert (result["promotion"]["metric"], pointed(server, name)) == ("auc", result["model"])


@on_sqlite
def test_a_promotion_that_cannot_succeed_is_refused(server, tables, name):
    old, held, newer = tables
    current = server.train(old, **GOOD, alias=name)["id"]
    three = server.upload(table(2) + "\n0,0,s1,1,maybe")

    def post(dataset=newer, **body):
        return server.post_job(dataset, **GOOD | {"alias": name} | body)

    refused(post(alias="mdl_1"), 422, "invalid_request", "alias")
    refused(post(alias=None, promote_on=held), 422, "invalid_request", "needs alias")
    refused(post(ignore=["b"]), 409, "incompatible_model", "'b'", "force_alias")
    refused(post(three), 409, "incompatible_model", "maybe")
    refused(post(promote_on="ds_0"), 404, "dataset_not_found")
    for seen, who in ((newer, "new"), (old, current), (server.upload(table(0)), current)):
        refused(post(promote_on=seen), 422, "trained_on_dataset", who)
    lacking = server.upload(table(1, header="a,c,shop,w,y"))
    refused(post(promote_on=lacking), 422, "unknown_column", "'b'", "new model")
    forced = {"force_alias": True, "ignore": ["b"]}
    refused(post(promote_on=lacking, **forced), 422, "unknown_column", "'b'", current)
    refused(post(promote_on=held, target="a", **forced), 422, "incomparable_models")
    assert server.train(newer, **GOOD, alias=name, **forced)["id"] == pointed(server, name)


@pytest.mark.parametrize(
    "meanwhile", ["a better model", "restless", "other features", "a fault", "two deaths"]
)
def test_a_model_is_kept_whatever_happens_to_its_alias(
    server, tables, name, monkeypatch, meanwhile
):
    """The job runs in this process, so that something can come between its scoring and its end."""
    old, held, newer = tables
    poor = server.train(old, **POOR, alias=name)["id"]
    other = server.train(old, **GOOD, ignore=["b"] * (meanwhile == "other features"))["id"]
    db, kind, examine = Database(server.database_url), KINDS["train"], promotion.examine
    learner = (
        GOOD
        if meanwhile != "a better model"
        else POOR | {"learner": {"algorithm": "tree", "max_depth": 2}}
    )
    plan = kind.prepare(kind.request(dataset=newer, alias=name, promote_on=held, **learner), db)
    died = meanwhile == "two deaths"
    so_far = {"attempt": 3, "handed_back": 0, "fraction": promotion._SCORING if died else 0.99}
    # The job is not stored, or the server's worker would take it over.
    job, ended = JobRow(id=new_id("job"), dataset=newer, time_limit=60, **so_far), {}
    attempt = SimpleNamespace(succeed=lambda _, outcome, blob: ended.update(outcome))

    def interrupted(*arguments):
        if meanwhile == "a fault":
            raise ZeroDivisionError
        with db.write() as session:
            back = meanwhile == "restless" and aliases.model_id(session, name) == other
            aliases.point(session, name, poor if back else other)
        return examine(*arguments)

    monkeypatch.setattr(promotion, "examine", interrupted)
    try:
        kind.perform(plan, Context(Settings(), db, job, attempt, lambda news: None))
    finally:
        db.engine.dispose()
    result = ended["result"]
    assert server.http.get(f"/v1/models/{result['model']}").status_code == 200
    assert (
        pointed(server, name)
        == result["promotion"]["previous"]
        == (poor if died or meanwhile == "a fault" else other)
    )
    assert {
        "a better model": f"does not beat {other}",
        "restless": "kept moving",
        "other features": "adds the features 'b'",
        "two deaths": "want of memory",
        "a fault": "ZeroDivisionError",
    }[meanwhile] in result["promotion"]["reason"]

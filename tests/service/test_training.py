"""What a train request may say, and what its model then says."""

import pytest

from core.learners import LEARNERS
from tests.service.support import PENGUIN, refused

TABLE = "customer_id,size,CO(GT),same,when,grade,price,weight,churn\n" + "".join(
    f"{1000 + i},{i * 7 % 10},{i * 5 % 13}.5,x,2024-01-{1 + i * 11 % 28:02},{i * 7 % 10 // 4},"
    f"{i * 37 % 101}.25,{i % 3},{'yes' if i * 7 % 10 > 2 else 'no'}\n"
    for i in range(90)
)


@pytest.fixture(scope="session")
def table(server):
    return server.upload(TABLE.encode())


def test_a_job_reports_its_course(server, penguins):
    response = server.post_job(penguins, wait=300)
    job = response.json()
    assert response.status_code == 202
    assert server.http.get(response.headers["location"]).json() == job
    assert (
        job.items() >= {"kind": "train", "status": "succeeded", "attempt": 1, "error": None}.items()
    )
    assert job["progress"] == {"fraction": 1.0, "stage": "done"}
    assert 0 < job["timings"]["fit"] < job["timings"]["total"] - job["timings"]["queued"]
    assert job["id"] in [each["id"] for each in server.items("jobs", status="succeeded")]
    assert job["id"] not in [each["id"] for each in server.items("jobs", status="failed")]
    assert server.items("models", dataset=penguins)[0]["id"] == job["result"]["model"]
    refused(server.http.post(f"/v1/jobs/{job['id']}/cancel"), 409, "job_final", "succeeded")


def test_the_model_describes_itself(server, model):
    assert model["learner"] == {
        "algorithm": "c45",
        "confidence": 0.25,
        "min_leaf": 2,
        "prune": True,
    }
    assert model["classes"] == ["Adelie", "Gentoo", "Chinstrap"]
    assert model["features"][0].items() >= {"name": "island", "type": "category"}.items()
    assert model["validation"].items() >= {"method": "kfold", "folds": 5}.items()
    accuracy = model["metrics"]["accuracy"]
    assert 0.9 < accuracy["low"] < accuracy["value"] < accuracy["high"] <= 1
    assert model["baseline"]["accuracy"]["value"] == pytest.approx(152 / 344)
    assert [sum(row) for row in model["confusion"]] == [152, 124, 68]
    assert "bill_length_mm" in [each["feature"] for each in model["importance"][:2]]
    answer = server.http.post(f"/v1/models/{model['id']}/predict", json=model["example_request"])
    assert "warnings" not in answer.json()["predictions"][0]

    tree = server.http.get(f"/v1/models/{model['id']}/structure").json()
    assert tree["size"] == len(tree["text"].splitlines()) + 1
    assert sum(rule["weight"] for rule in tree["rules"]) == pytest.approx(344)


def test_the_resolved_request_gives_the_same_model_again(server, penguins, model):
    again = server.train(penguins, learner=model["learner"], seed=model["seed"])
    assert again["metrics"] == model["metrics"]
    assert server.train(penguins, seed=1)["metrics"] != model["metrics"]


def test_identifiers_are_left_out_unless_named(server, table):
    model = server.train(table, target="churn", ignore=["same"])
    assert {each["name"] for each in model["ignored"]} == {"customer_id", "same"}
    assert "customer_id" not in [each["name"] for each in model["features"]]
    named = server.train(table, target="churn", features=["CO(GT)", "customer_id", "size"])
    assert [each["name"] for each in named["features"]] == ["CO(GT)", "customer_id", "size"]


def test_a_feature_that_gives_the_target_away_is_named(server, table):
    warnings = server.train(table, target="churn")["warnings"]
    assert [each["column"] for each in warnings if each["code"] == "target_leak"] == ["size"]


def test_whole_numbers_are_classes_with_a_reason_and_task_wins(server, table):
    model = server.train(table, target="grade")
    assert (model["task"], sorted(model["classes"])) == ("classification", [0, 1, 2])
    assert "3 different whole numbers" in model["task_reason"]
    forced = server.train(table, target="CO(GT)", task="classification")
    assert (len(forced["classes"]), forced["task_reason"]) == (13, "It was asked for.")


def test_weights_positive_class_and_validation_are_obeyed(server, table):
    holdout = {"method": "holdout", "fraction": 0.25}
    model = server.train(
        table, target="churn", weight="weight", positive_class="no", validation=holdout
    )
    assert (model["rows"], model["held_out_rows"], model["positive_class"]) == (60, 15, "no")
    assert "weight" not in [each["name"] for each in model["features"]]
    assert "zero_weight" in [each["code"] for each in model["warnings"]]
    bare = server.train(table, target="churn", validation={"method": "none"})
    assert (bare["metrics"], bare["importance"], bare["positive_class"]) == ({}, [], "yes")


def test_regression_has_metrics_and_a_baseline(server, penguins):
    model = server.train(penguins, target="body_mass_g", learner={"algorithm": "gbdt"})
    assert (model["task"], model["classes"], model["confusion"]) == ("regression", None, None)
    assert model["baseline"]["rmse"]["value"] == pytest.approx(801, abs=5)  # the deviation
    assert 250 < model["metrics"]["rmse"]["value"] < 380
    assert server.predict(model, PENGUIN | {"species": "Chinstrap"}).json()["predictions"] == [
        {"value": pytest.approx(PENGUIN["body_mass_g"], abs=400)}
    ]


def test_a_negative_prediction_is_flagged_unless_bounds_clip_it(server):
    rows = "".join(f"{x % 20}.5,{max(x % 20 - 10, 0)}.0\n" for x in range(100))
    request = {"target": "y", "task": "regression", "learner": {"algorithm": "linear"}}
    dataset = server.upload(f"x,y\n{rows}".encode())
    free, clipped = (server.train(dataset, **request, bounds=each) for each in (None, [0, None]))
    answer = server.predict(free, {"x": 0.5}).json()["predictions"][0]
    assert answer["value"] < 0
    assert "bounds" in answer["warnings"][0]["message"]
    assert server.predict(clipped, {"x": 0.5}).json()["predictions"] == [{"value": 0}]
    assert clipped["metrics"]["rmse"]["value"] < free["metrics"]["rmse"]["value"]


@pytest.mark.parametrize("kind", LEARNERS, ids=lambda kind: kind().algorithm)
def test_every_learner_is_trained_stored_and_served(server, penguins, kind):
    targets = {"classification": "species", "regression": "body_mass_g"}
    for task in kind.tasks:
        learner = {"algorithm": kind().algorithm}
        model = server.train(penguins, target=targets[task], learner=learner)
        assert model["metrics"].get("accuracy", model["metrics"].get("r2"))["value"] > 0.7
        structure = server.http.get(f"/v1/models/{model['id']}/structure").json()
        assert structure["algorithm"] == kind().algorithm
        value = server.predict(model, PENGUIN | {"species": "Chinstrap"}).json()["predictions"][0]
        assert value["value"] in ("Chinstrap", pytest.approx(4000, abs=500))
        again = server.post_job(penguins, wait=300, target=targets[task], learner=model["learner"])
        assert again.json()["status"] == "succeeded"


C45 = {"algorithm": "c45"}


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ({"target": "Chrun"}, "unknown_column", ["target", "'Chrun'", "'churn'"]),
        ({"target": "same"}, "constant_target", ["'same'", "one value"]),
        ({"target": "when"}, "invalid_target", ["'when'", "date"]),
        ({"task": "regression"}, "invalid_target", ["'churn'", "category"]),
        ({"target": "price", "learner": C45}, "unsupported_task", ["c45", "classification"]),
        ({"features": ["sise"]}, "unknown_column", ["features", "'size'"]),
        ({"features": ["size", "churn"]}, "invalid_features", ["'churn' is the target"]),
        ({"features": ["size", "size"]}, "invalid_features", ["twice"]),
        ({"features": ["size"], "ignore": ["size"]}, "invalid_features", ["ignore"]),
        ({"features": []}, "invalid_request", ["features"]),
        ({"ignore": TABLE.split("\n")[0].split(",")[1:]}, "no_features", ["'size'"]),
        ({"weight": "same"}, "invalid_weight", ["'same'", "category"]),
        ({"positive_class": "Yes"}, "invalid_positive_class", ["'Yes'", "'yes'"]),
        ({"target": "grade", "positive_class": 1}, "invalid_positive_class", ["two classes"]),
        ({"validation": {"method": "kfold", "folds": 91}}, "too_few_rows", ["91", "90"]),
        ({"validation": {"method": "kfolds"}}, "invalid_request", ["'kfolds'", "'kfold'"]),
        ({"learner": {"algorithm": "c4.5"}}, "invalid_request", ["'c4.5'", "'c45'", "id3"]),
        ({"learner": {"prune": False}}, "invalid_request", ["algorithm"]),
        ({"learner": C45 | {"confidence": 0.9}}, "invalid_request", ["confidence", "0.5", "0.9"]),
        ({"learner": C45 | {"minleaf": 3}}, "unknown_field", ["'minleaf'", "'min_leaf'"]),
        ({"timelimit": 3}, "unknown_field", ["'timelimit'", "'time_limit'"]),
        ({"bounds": [0, 1]}, "invalid_bounds", ["regression"]),
        ({"target": "price", "bounds": [None, -1]}, "invalid_bounds", ["runs from"]),
        ({"target": "price", "bounds": [1, 0]}, "invalid_bounds", ["less than"]),
        ({"seed": -1}, "invalid_request", ["seed", "-1"]),
    ],
)
def test_what_cannot_succeed_is_refused_at_submission(
    server, table, nothing_stored, body, code, words
):
    refused(server.post_job(table, **{"target": "churn", **body}), 422, code, *words)


@pytest.mark.parametrize(
    ("content", "code", "word"),
    [
        (b"", "invalid_request", "JSON body"),
        (b"{}", "invalid_request", "dataset is required"),
        (b"[1]", "invalid_request", "[1]"),
        (b"{'target': 1}", "invalid_json", "column 2"),
        (b'{"target": "\xff"}', "invalid_json", "UTF-8"),
    ],
)
def test_a_body_that_is_no_request_is_refused(server, content, code, word):
    refused(server.http.post("/v1/jobs/train", content=content), 422, code, word)


@pytest.mark.parametrize("key", ["ds_0", "job_0", "mdl_0", "a%00b", "%C3%BC", "x" * 5000], ids=len)
def test_a_wrong_id_is_not_found(server, nothing_stored, key):
    for noun, method, tail in [
        *(("dataset", "GET", tail) for tail in ("", "/rows", "/download")),
        *((noun, "DELETE", "") for noun in ("dataset", "job", "model")),
        *(("model", "GET", tail) for tail in ("", "/structure")),
        ("model", "POST", "/predict"),
        ("job", "GET", ""),
        ("job", "POST", "/cancel"),
    ]:
        refused(server.http.request(method, f"/v1/{noun}s/{key}{tail}"), 404, f"{noun}_not_found")
    refused(server.post_job(key), 404, "dataset_not_found", key[:50])


def test_the_frameworks_own_errors_are_problems_too(server):
    refused(server.http.get("/v1/nothing"), 404, "not_found", "/v1/nothing")
    refused(server.http.put("/v1/datasets"), 405, "method_not_allowed", "PUT")
    refused(server.http.get("/v1/jobs?status=done"), 422, "invalid_request", "'succeeded'")
    refused(server.http.get("/v1/jobs/job_0?wait=301"), 422, "invalid_request", "wait", "300")


def test_a_failure_that_only_the_rows_show_fails_the_job_with_its_reason(server):
    dataset = server.upload(b"x,w,species\n" + b"1,1,a\n2,0,b\n" * 5)
    job = server.post_job(dataset, wait=300, weight="w").json()
    assert (job["status"], job["attempt"], job["error"]["code"]) == ("failed", 1, "constant_target")

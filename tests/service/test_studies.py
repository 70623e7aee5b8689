"""The bootstrap and traits jobs, as a user asks for them."""

import pytest

ROW = {"flipper_length_mm": 200, "sex": "male"}
LEARNER = {"target": "body_mass_g", "features": list(ROW), "learner": {"algorithm": "linear"}}


def post(server, kind, dataset, **body):
    return server.http.post(f"/v1/jobs/{kind}?wait=300", json={"dataset": dataset, **body})


def done(server, kind, dataset, **body):
    job = post(server, kind, dataset, **body).json()
    assert job.get("status") == "succeeded", job
    return job["result"], [each["code"] for each in job["warnings"]]


def test_a_columns_statistic(server, penguins):
    found, warnings = done(server, "bootstrap", penguins, column="body_mass_g", statistic="mean")
    assert found["estimate"] == pytest.approx(4201.754, abs=0.001)
    assert found["variance"] == pytest.approx(801.95**2 / 342, rel=0.06)
    assert found["low"] < found["estimate"] < found["high"]
    assert (found["rows"], found["resampled"]["method"], warnings) == (
        342,
        "rows",
        ["missing_values"],
    )


def test_rows_that_follow_a_date_in_each_store_are_drawn_in_blocks(server):
    lines = (f"s{at // 28},2024-02-{at % 28 + 1:02},{at % 3 == 0}" for at in range(280))
    dataset = server.upload("\n".join(["store,day,sold", *lines]).encode())
    found, _ = done(server, "bootstrap", dataset, column="sold")
    assert found["estimate"] == pytest.approx(94 / 280)
    assert (found["resampled"]["column"], found["resampled"]["units"]) == ("day", 8)
    by_store = {"method": "group", "column": "store"}
    found, _ = done(server, "bootstrap", dataset, column="sold", resample=by_store)
    assert found["resampled"]["units"] == 10


def test_a_learners_predictions(server, penguins):
    rows = [ROW, ROW | {"flipper_length_mm": "400"}]
    found, warnings = done(server, "bootstrap", penguins, **LEARNER, rows=rows, replicates=50)
    assert found["low"][0] < found["estimate"][0] < found["high"][0]
    assert found["variance"][1] > 20 * found["variance"][0]
    assert "out_of_range" in warnings


def test_traits(server, penguins):
    found, warnings = done(server, "traits", penguins, target="species", max_rows=120)
    assert [each["name"] for each in found["learners"]] == ["mlp", "svm", "c45", "mars"]
    for each in found["learners"]:
        assert each["traits"].keys() == found["measures"].keys()
        assert sum(trait["rating"] is not None for trait in each["traits"].values()) == 9
    assert "sampled" in warnings


@pytest.mark.parametrize(
    ("kind", "body", "said"),
    [
        ("bootstrap", {}, "column is missing"),
        ("bootstrap", {"column": "body_mas_g"}, "Did you mean 'body_mass_g'"),
        ("bootstrap", {"column": "sex"}, "needs numbers"),
        ("bootstrap", {"column": "body_mass_g", "statistic": "exp_mean"}, "Use mean"),
        ("bootstrap", {"column": "body_mass_g", "quantile": 0.9}, "applies only with"),
        ("bootstrap", {"column": "body_mass_g", "weight": "year"}, "do not go together"),
        ("bootstrap", LEARNER, "rows is missing"),
        ("bootstrap", LEARNER | {"rows": [{"sex": "male"}]}, "lacks the feature"),
        ("bootstrap", LEARNER | {"rows": [ROW | {"flipper_length_mm": "long"}]}, "a number"),
        ("bootstrap", LEARNER | {"rows": [ROW], "learner": {"algorithm": "c45"}}, "cannot do"),
        (
            "bootstrap",
            {"column": "body_mass_g", "resample": {"method": "time", "column": "sex"}},
            "needs dates",
        ),
        ("traits", {"target": "species", "validation": {"method": "none"}}, "held-out rows"),
        ("traits", {"target": "species", "metric": "rmse"}, "not for classification"),
    ],
)
def test_what_cannot_succeed_is_refused_at_once(server, penguins, kind, body, said):
    answer = post(server, kind, penguins, **body)
    assert answer.status_code == 422
    assert said in answer.json()["detail"]

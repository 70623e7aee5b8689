import csv
import hashlib
import io
import json

import numpy as np
import pytest

from tests.service.support import PENGUINS, refused

UNTESTED = {"learner": {"algorithm": "c45"}, "validation": {"method": "none"}}
on_sqlite = pytest.mark.parametrize("server", ["sqlite"], indirect=True)


def submit(server, model, dataset, **body):
    body = {"model": model["id"], "dataset": dataset, **body}
    return server.http.post("/v1/jobs/predict?wait=300", json=body)


def predicted(server, model, dataset, **body):
    job = submit(server, model, dataset, **body).json()
    assert job["status"] == "succeeded", job
    return job["result"]["dataset"]


def rows_of(server, dataset, **page):
    page = {"limit": 10_000, **page}
    return server.http.get(f"/v1/datasets/{dataset}/rows", params=page).json()["items"]


def test_the_job_answers_as_the_json_route_does(server, model):
    dataset = server.upload(PENGUINS.replace(b"Dream", b"Atlantis", 3))
    made = predicted(server, model, dataset, keep=["year", "island"], interval=0.9)
    rows = rows_of(server, dataset)
    answers = server.predict(model, *rows, interval=0.9).json()["predictions"]
    for row, found, answer in zip(rows, rows_of(server, made), answers, strict=True):
        flagged = row["island"] == "Atlantis"
        assert json.loads(found.pop("labels")) == answer["labels"]
        assert found == {
            "year": row["year"],
            "island": row["island"],
            "value": answer["value"],
            **{f"probability_{name}": share for name, share in answer["probabilities"].items()},
            "warnings": "unseen_category (island)" if flagged else None,
        }

    card = server.http.get(f"/v1/datasets/{made}").json()
    assert "3 of 344 rows" in card["warnings"][0]["message"]
    file = server.http.get(f"/v1/datasets/{made}/download?format=parquet").content
    assert card["digest"] == hashlib.sha256(file).hexdigest()
    again = server.http.get(f"/v1/datasets/{server.upload(file)}").json()
    facts = ("name", "type", "missing", "distinct", "quantiles", "histogram")
    for ours, theirs in zip(card["columns"], again["columns"], strict=True):
        assert [ours[fact] for fact in facts] == [theirs[fact] for fact in facts]


@on_sqlite
def test_rows_keep_their_order_across_batches_and_names_do_not_clash(server):
    x = np.random.default_rng(0).integers(100, size=140_000)
    lines = [f"{row},{value},{2 * value},k{row}" for row, value in enumerate(x)]
    header = "value,x,y,value_input"
    small, large = (server.upload("\n".join([header, *some])) for some in (lines[:500], lines))
    learner = {"algorithm": "linear", "ridge": 1e-9}
    model = server.train(small, target="y", features=["x"], **UNTESTED | {"learner": learner})
    made = predicted(server, model, large, keep=["value", "value_input", "value"], name="out")
    text = server.http.get(f"/v1/datasets/{made}/download").text
    names, *rows = csv.reader(io.StringIO(text))
    assert names == ["value_input_input", "value_input", "value", "warnings"]
    assert [row[:2] for row in rows] == [[str(row), f"k{row}"] for row in range(len(x))]
    np.testing.assert_allclose([float(row[2]) for row in rows], 2 * x, atol=1e-3)
    card = server.http.get(f"/v1/datasets/{made}").json()
    assert (card["name"], card["warnings"][0]["code"]) == ("out", "column_renamed")

    lines[100_000] = "0,many,0,k"
    job = submit(server, model, server.upload("\n".join([header, *lines]), category="x")).json()
    assert job["error"]["detail"].startswith("Row 100001 of the dataset has 'many' for 'x'")


@on_sqlite
def test_what_cannot_succeed_is_refused_at_submission(server, penguins, model):
    renamed = server.upload(PENGUINS.replace(b"island", b"islands", 1))
    swapped = server.upload(PENGUINS.replace(b"sex,year", b"year,sex", 1))
    unassessed = server.train(penguins, **UNTESTED)
    refused(submit(server, model, renamed), 422, "absent_feature", "'island'", "'islands'")
    refused(submit(server, model, swapped), 422, "invalid_cell", "'year'", "male", "number")
    refused(submit(server, model, penguins, keep=["yaer"]), 422, "unknown_column", "'year'")
    refused(submit(server, {"id": "nobody"}, penguins), 404, "model_not_found")
    assert submit(server, model, penguins, threshold=0.3).status_code == 422
    assert submit(server, unassessed, penguins, interval=0.9).status_code == 422
    assert len(rows_of(server, predicted(server, model, renamed, allow_absent=True))) == 344


@on_sqlite
def test_a_dataset_typed_otherwise_is_answered_as_its_file_or_refused(server):
    labels = ["1.10", "1.1", "10%", "14.03.2024", "WAHR", "02134", "2134", "7.50", "x"]
    lines = [f"{label},${row % 4},{row % 9}" for row, label in enumerate(labels * 4)]
    training = server.upload("\n".join(["c,cost,y", *lines]), category="c")
    model = server.train(training, target="y", task="classification", **UNTESTED)

    def file(*cells, cost="$1"):
        return "c,cost,y\n" + "".join(f"{cell},{cost},1\n" for cell in cells * 2)

    for label in ("1.10", "10%", "14.03.2024", "WAHR"):
        dataset = server.upload(file(label))
        refused(submit(server, model, dataset), 422, "invalid_cell", "category=c")
    scoring = {"models": [model["id"]], "dataset": dataset}
    refused(server.http.post("/v1/jobs/evaluate", json=scoring), 422, "invalid_cell", "'WAHR'")
    refused(submit(server, model, server.upload(file("x", cost="€1"))), 422, "invalid_cell", "€")
    for dataset, values in [
        (server.upload(file("7.50", "2134")), [7, 6]),
        (server.upload(file("1.10", "1.1"), category="c"), [0, 1]),
    ]:
        rows = rows_of(server, predicted(server, model, dataset))
        assert [row["value"] for row in rows] == values * 2


@on_sqlite
def test_a_threshold_decides_and_is_stated(server, penguins):
    model = server.train(penguins, target="sex", positive_class="male", **UNTESTED)
    job = submit(server, model, penguins, threshold=0.99).json()
    rows = rows_of(server, job["result"]["dataset"])
    assert all((row["value"] == "male") == (row["probability_male"] >= 0.99) for row in rows)
    assert any(0.5 < row["probability_male"] < 0.99 for row in rows)
    assert job["result"]["rule"] == server.predict(model, threshold=0.99).json()["rule"]

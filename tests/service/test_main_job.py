"""The main job as users do it: with curl, across a restart, and from the demo's own line."""

import gzip
import json
import subprocess

import pytest


def curl(*arguments):
    command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", *arguments]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_adult_with_curl_alone_and_after_a_restart(database_url, start, shared, tmp_path):
    table = tmp_path / "adult.csv"
    table.write_bytes(gzip.decompress((shared / "data" / "adult.csv.gz").read_bytes()))
    header, *lines = table.read_text().splitlines()
    rows = [dict(zip(header.split(","), line.split(","), strict=True)) for line in lines[:300]]
    (tmp_path / "rows.json").write_text(json.dumps({"rows": rows}))

    first = start(database_url=database_url)
    dataset = curl(f"{first.url}/v1/datasets", "-F", f"file=@{table}")
    assert (dataset["name"], dataset["rows"]) == ("adult.csv", 48_842)
    request = {"dataset": dataset["id"], "target": "income", "learner": {"algorithm": "c45"}}
    job = curl(f"{first.url}/v1/jobs/train?wait=300", "-d", json.dumps(request))
    assert job["status"] == "succeeded"
    path = f"/v1/models/{job['result']['model']}"

    def answers(url):
        predictions = curl(f"{url}{path}/predict", "-d", f"@{tmp_path}/rows.json")
        return curl(url + path), curl(f"{url}{path}/structure"), predictions

    model, structure, predictions = before = answers(first.url)
    weka = json.loads((shared / "data/reference/summary.json").read_text())["j48"]["results"][
        "adult"
    ]
    assert (structure["leaves"], structure["size"]) == (weka["leaves"], weka["size"])
    assert model["metrics"]["accuracy"]["value"] == pytest.approx(weka["cv_accuracy"], abs=0.005)
    with gzip.open(shared / "data/reference/adult.j48.predictions.csv.gz", "rt") as file:
        expected = [line.split(",")[0] for line in file][1:301]
    assert [each["value"] for each in predictions["predictions"]] == expected

    assert first.stop() == 0
    assert answers(start(database_url=database_url).url) == before


def test_the_demo_prints_a_line_that_gets_a_prediction(start):
    for _ in range(2):
        server = start("--demo")
        line = server.printed(r"curl .*\n")
        answer = subprocess.run(line, shell=True, capture_output=True, check=True)
        assert json.loads(answer.stdout)["predictions"][0]["value"] in ("Adelie", "Gentoo")
        assert len(server.items("datasets")) == len(server.items("models")) == 1
        server.stop()

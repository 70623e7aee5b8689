"""For every learner, every route gives a row the same answer, whatever rows come with it."""

import csv
import io
import json
import random
from datetime import date, timedelta

import numpy as np
import pytest
import tritonclient.http as triton

from core.learners import LEARNERS

pytestmark = pytest.mark.parametrize("server", ["sqlite"], indirect=True, scope="session")

FEATURES = ["size", "count", "colour", "zip", "member", "day"]
COLOURS, ZIPS = ["red", "grün", 'b, "100%"'], ["02134", "2134", "10001"]


def made_up(rng, rows):
    for index in range(rows):
        row = {
            "size": round(rng.gauss(2000, 900), rng.choice([1, 3, 12])),
            "count": rng.randrange(9),
            "colour": rng.choice(COLOURS),
            "zip": rng.choice(ZIPS),
            "member": rng.random() < 0.5,
            "day": str(date(2024, 1, 1) + timedelta(rng.randrange(400))),
        }
        signal = row["size"] / 900 + row["count"] / 4 + ZIPS.index(row["zip"]) + row["member"]
        signal += (row["colour"] == "red") + rng.gauss(0, 0.3)
        holed = {name: None if rng.random() < 0.07 else cell for name, cell in row.items()}
        label = ["low", "mi%d", "high"][int(signal > 4.3) + int(signal > 5.6)]
        yield {"id": index, **holed, "regression": round(signal, 2), "classification": label}


def as_csv(rows, german=False):
    def spelt(name, cell):
        if german and name == "size" and cell is not None:
            return f"{cell:_}".replace(".", ",").replace("_", ".")
        return f"{date.fromisoformat(cell):%d.%m.%Y}" if german and name == "day" and cell else cell

    writer = csv.writer(file := io.StringIO(), delimiter=";" if german else ",")
    writer.writerows([list(rows[0]), *([spelt(*each) for each in row.items()] for row in rows)])
    return file.getvalue().encode("cp1252" if german else "utf-8")


@pytest.fixture(scope="module")
def training(server):
    return server.upload(as_csv(list(made_up(random.Random(0), 150))))


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def by_json(server, model, rows, options):
    return server.predict(model, *rows, **options).raise_for_status().json()["predictions"]


def by_csv(server, model, content, options):
    path, headers = f"/v1/models/{model['id']}/predict", {"Content-Type": "text/csv"}
    response = server.http.post(path, content=content, headers=headers, params=options)
    return response.raise_for_status().json()["predictions"]


def by_tensors(client, model, rows, options, binary):
    inputs = []
    for name in FEATURES:
        cells = [row[name] for row in rows]
        if name in ("size", "count"):
            datatype, array = ("FP64", float) if name == "size" else ("FP32", np.float32)
            array = np.array(cells, array)
        else:
            datatype = "BYTES"
            array = np.array(["" if cell is None else str(cell) for cell in cells], object)
        inputs.append(triton.InferInput(name, [len(rows)], datatype))
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    result = client.infer(model["id"], inputs, parameters=options)
    columns = {}
    for name in (output["name"] for output in result.get_response()["outputs"]):
        cells = result.as_numpy(name).tolist()
        columns[name] = [each.decode() if isinstance(each, bytes) else each for each in cells]
    found = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for row in found:
        for name, keys in (("probabilities", model["classes"]), ("contributions", FEATURES)):
            if name in row:
                row[name] = dict(zip(keys, row[name], strict=True))
    return found


def by_job(server, model, content, options):
    body = {"model": model["id"], "dataset": server.upload(content), **options}
    job = server.http.post("/v1/jobs/predict?wait=300", json=body).raise_for_status().json()
    found = server.items(f"datasets/{job['result']['dataset']}/rows")
    for row in found:
        for name, prefix in (("probabilities", "probability_"), ("contributions", "contribution_")):
            if keys := [key for key in row if key.startswith(prefix)]:
                row[name] = {key.removeprefix(prefix): row.pop(key) for key in keys}
    return found


def respelt(rng, row):
    if row["count"] is None or rng.random() < 0.5:
        return row
    return dict(reversed(row.items())) | {"count": f"{row['count']}.0"}


def flat(answers):
    """What the tensors and the job's columns can say too."""
    return [
        {key: cell for key, cell in row.items() if key not in ("explained", "warnings")}
        | ({"labels": json.loads(row["labels"])} if isinstance(row.get("labels"), str) else {})
        | {"flagged": bool(row.get("warnings"))}
        for row in answers
    ]


@pytest.mark.parametrize(
    ("algorithm", "task"),
    [(kind().algorithm, task) for kind in LEARNERS for task in kind.tasks],
)
def test_all_routes_agree(server, training, client, algorithm, task):
    rng = random.Random(algorithm + task)
    model = server.train(
        training,
        target=task,
        features=FEATURES,
        learner={"algorithm": algorithm},
        validation={"method": "holdout"},
    )
    rows = list(made_up(rng, 10))
    rows[0] |= {"day": "2024-03-25", "size": 1234.5}  # so that the German file shows its spelling
    for odd in ({"colour": "mauve"}, {"zip": "002134"}, {"count": 900}, dict.fromkeys(FEATURES)):
        rng.choice(rows[1:]).update(odd)

    plain = by_json(server, model, rows, {})
    assert any("warnings" in answer for answer in plain)
    order = rng.choices(range(len(rows)), k=1200)  # large bodies take other ways in and out
    many, answers = [rows[index] for index in order], [plain[index] for index in order]
    assert by_json(server, model, [respelt(rng, row) for row in many], {}) == answers
    assert by_csv(server, model, as_csv(many), {}) == answers
    assert flat(by_tensors(client, model, many, {}, binary=False)) == flat(answers)

    options = {"interval": 0.8, "explain": True}
    expected, german = by_json(server, model, rows, options), as_csv(rows, german=True)
    assert all(full.items() >= less.items() for full, less in zip(expected, plain, strict=True))
    for index in rng.sample(range(len(rows)), 3):
        assert by_json(server, model, [rows[index]], options) == [expected[index]]
    assert by_csv(server, model, german, options) == expected
    assert flat(by_job(server, model, german, options)) == flat(expected)
    assert flat(by_tensors(client, model, rows, options, binary=True)) == flat(expected)

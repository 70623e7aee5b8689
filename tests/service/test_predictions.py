import json

import pytest
from jsonschema import Draft202012Validator

from tests.service.support import PENGUIN, refused, until


def answers(server, model, *rows, **options):
    response = server.predict(model, *rows, **options)
    assert response.status_code == 200, response.text
    assert response.json()["model"] == model["id"]
    return response.json()["predictions"]


def test_rows_are_answered_in_order_in_small_and_large_requests(server, penguins, model):
    rows = server.http.get(f"/v1/datasets/{penguins}/rows?limit=344").json()["items"]
    found = answers(server, model, *rows)
    assert sum(a["value"] == row["species"] for a, row in zip(found, rows, strict=True)) >= 335
    assert found[::40] == [answers(server, model, row)[0] for row in rows[::40]]
    assert answers(server, model) == []


def test_an_absent_feature_is_named_with_the_nearest_key(server, model):
    row = {name.replace("island", "Islnd"): value for name, value in PENGUIN.items()}
    response = server.predict(model, PENGUIN, row)
    refused(response, 422, "absent_feature", "rows[1]", "'island'", "'Islnd'", "allow_absent")
    as_null = answers(server, model, PENGUIN | {"island": None})
    assert answers(server, model, row, allow_absent=True) == as_null
    refused(server.predict(model, {"other": 1}, allow_absent=True), 422, "absent_feature")


def test_doubtful_cells_are_flagged_on_their_row_or_refused(server, model):
    odd = PENGUIN | {"island": "Atlantis", "body_mass_g": 4.05}
    plain, flagged = answers(server, model, PENGUIN, odd)
    assert "warnings" not in plain
    assert [(each["code"], each["column"]) for each in flagged["warnings"]] == [
        ("unseen_category", "island"),
        ("out_of_range", "body_mass_g"),
    ]
    refused(server.predict(model, PENGUIN, odd, strict=True), 422, "unseen_category", "rows[1]")


@pytest.mark.parametrize(
    ("content", "code", "word"),
    [
        (b"", "invalid_json", "JSON"),
        (b"[{}]", "invalid_request", '{"rows": ['),
        (b"{}", "invalid_request", "rows is required"),
        (b'{"rows": {"year": 1}}', "invalid_request", "list of objects"),
        (b'{"rows": [[1, 2]]}', "invalid_request", "list of objects"),
        (b'{"rows": [{"year": NaN}]}', "invalid_json", "null"),
        (b'{"row": []}', "unknown_field", "'rows'"),
    ],
)
def test_a_wrong_body_is_refused(server, model, content, code, word):
    refused(server.http.post(f"/v1/models/{model['id']}/predict", content=content), 422, code, word)


def test_an_option_in_the_query_is_not_passed_over(server, model, penguins):
    path = f"/v1/models/{model['id']}/predict?strict=true"
    refused(server.http.post(path, json={"rows": [PENGUIN]}), 422, "unknown_field", "body")
    misspelt = server.http.get(f"/v1/datasets/{penguins}/download?fromat=parquet")
    refused(misspelt, 422, "unknown_field", "'format'")


def test_cells_may_be_spelt_as_in_the_training_file(server):
    lines = [
        f"1.{i * 37 % 900 + 100},5;{13 + i % 15}.03.2024;0{i % 2}134;{i % 2}" for i in range(60)
    ]
    dataset = server.upload("\n".join(["Preis;Tag;PLZ;species", *lines]).encode())
    model = server.train(dataset, validation={"method": "none"})
    spelt = {"Preis": "1.234,5", "Tag": "14.03.2024", "PLZ": " 01134"}
    plain = {"Preis": 1234.5, "Tag": "2024-03-14", "PLZ": "01134"}
    expected = {"value": 1, "probabilities": {"0": 0, "1": 1}}
    assert answers(server, model, spelt, plain) == [expected, expected]
    refused(server.predict(model, plain | {"Tag": "soon"}), 422, "invalid_cell", "'Tag'", "'soon'")


def test_a_deletion_reaches_other_api_processes(server, penguins, start):
    other = start("--workers", "0", database_url=server.database_url, model_cache_bytes=0)
    models = [server.train(penguins) for _ in range(2)]
    for model in models * 2:  # each pushes the other out of the cache
        assert answers(other, model, PENGUIN) == answers(server, model, PENGUIN)
    server.http.delete(f"/v1/models/{models[1]['id']}")
    until(lambda: other.predict(models[1], PENGUIN).status_code == 404)


@pytest.fixture(scope="module")
def by_sex(server, penguins):
    options = {"class_weight": {"male": 3}, "positive_class": "male"}
    return server.train(penguins, target="sex", learner={"algorithm": "lda"}, **options)


def test_a_rule_moves_the_label_and_is_stated(server, penguins, model, by_sex):
    rows = server.items(f"datasets/{penguins}/rows")
    for options, threshold in (({}, 0.25), ({"threshold": 0.9}, 0.9)):
        found = server.predict(by_sex, *rows, **options).json()
        assert (found["rule"]["positive_class"], found["rule"]["threshold"]) == ("male", threshold)
        labelled = [(each["value"], each["probabilities"]["male"]) for each in found["predictions"]]
        assert all((value == "male") == (share >= threshold) for value, share in labelled)
        assert any((value == "male") != (share > 0.5) for value, share in labelled)
    assert "rule" not in server.predict(model, PENGUIN).json()


def test_intervals_and_explanations_are_added_on_request(server, penguins, by_sex):
    row = PENGUIN | {"species": "Chinstrap"}
    mass = server.train(penguins, target="body_mass_g", learner={"algorithm": "linear"})
    (narrow,), (wide,) = (answers(server, mass, row, interval=x, explain=True) for x in (0.5, 0.95))
    assert wide["low"] < narrow["low"] < narrow["value"] < narrow["high"] < wide["high"]
    assert wide["base"] + sum(wide["contributions"].values()) == pytest.approx(wide["value"])
    (sure,) = answers(server, by_sex, row | {"bill_depth_mm": 18.4}, interval=0.999)
    assert sure["labels"] == sorted(by_sex["classes"], key=lambda x: -sure["probabilities"][x])


def test_what_a_model_cannot_give_is_refused(server, penguins):
    bare = server.train(penguins, learner={"algorithm": "svm"}, validation={"method": "none"})
    refused(server.predict(bare, PENGUIN, interval=0.9), 422, "no_intervals", "validation")
    refused(server.predict(bare, threshold=0.3), 422, "invalid_threshold", "two classes")
    many = server.predict(bare, *[PENGUIN] * 20_000, explain=True)
    refused(many, 413, "too_many_rows", "explains", "20,000")
    refused(server.predict(bare, *[{"year": 1}] * 100_001), 413, "too_many_rows", "100,000")


def test_a_fault_deep_in_a_large_body_is_named_by_its_row(server, model):
    rows = [PENGUIN] * 3000
    rows[2500] = PENGUIN | {"year": True}
    refused(server.predict(model, *rows), 422, "invalid_cell", "rows[2500]", "True", "'year'")


@pytest.mark.parametrize(
    ("last", "code", "word"),
    [
        (b"7]}", "invalid_request", "list of objects"),
        (b'{"year": NaN}]}', "invalid_json", "null"),
        (b'{"year": 1e999}]}', "invalid_json", "line 1001"),
        (b'{"sex": "\xff"}]}', "invalid_json", "UTF-8"),
        (b"[" * 10**5 + b"]" * 10**5 + b"]}", "invalid_json", "JSON"),
        (b'{}], "strikt": true}', "unknown_field", "'strict'"),
        (b'{}], "interval": 2}', "invalid_request", "interval"),
        (b'{}], "interval": [0.5]}', "invalid_request", "but is [0.5]"),
    ],
    ids=range(8),
)
def test_a_wrong_large_body_is_refused_as_a_small_one_is(server, model, last, code, word):
    content = b'{"rows": [' + (json.dumps(PENGUIN).encode() + b",\n") * 1000 + last
    refused(server.http.post(f"/v1/models/{model['id']}/predict", content=content), 422, code, word)


def test_a_model_describes_its_input(server):
    lines = [f"{i % 7}.5,0{i % 3},{i % 2 == 0},2024-03-{i + 1:02},{i % 2}" for i in range(30)]
    dataset = server.upload("\n".join(["a/b,code,flag,day,species", *lines]).encode())
    model = server.train(dataset, learner={"algorithm": "c45"}, validation={"method": "none"})
    schema = server.http.get(f"/v1/models/{model['id']}/schema").json()
    Draft202012Validator.check_schema(schema)
    assert schema["examples"] == [model["example_request"]]
    (row,) = model["example_request"]["rows"]
    assert list(row) == ["a/b", "code", "flag", "day"]
    assert "warnings" not in answers(server, model, row)[0]
    cells = [{}, dict.fromkeys(row), {"code": "new", "more": []}, {"day": "2024-03-01T10:00:00Z"}]
    cells += [{"a/b": "x"}, {"code": []}, {"flag": 7}, {"day": "soon"}]
    bodies = [{"rows": [row | each]} for each in cells]
    bodies += [{"rows": [{"flag": True}], "allow_absent": each} for each in (True, False)]
    bodies += [{"rows": [row], "interval": 1}, {"rows": [row], "explian": True}, {}]
    path = f"/v1/models/{model['id']}/predict"
    taken = [server.http.post(path, json=body).is_success for body in bodies]
    assert [Draft202012Validator(schema).is_valid(body) for body in bodies] == taken
    assert sum(taken) == 5

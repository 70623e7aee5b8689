import pytest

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
        (b"[{}]", "invalid_request", "body"),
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
    model = server.train(dataset)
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

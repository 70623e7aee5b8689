import csv
import gzip
import io
import socket

import pytest

from tests.service.support import PENGUIN, PENGUINS, SLOW, noisy_csv, refused, until


def test_an_upload_is_typed_and_profiled(server):
    response = server.http.post("/v1/datasets", files={"file": ("pingüinos.csv", PENGUINS)})
    dataset = response.json()
    assert response.status_code == 201
    assert server.http.get(response.headers["location"]).json() == dataset
    assert (dataset["name"], dataset["rows"]) == ("pingüinos.csv", 344)
    assert dataset["read_as"].items() >= {"format": "csv", "delimiter": ","}.items()
    assert dataset["created_at"].endswith("Z")
    columns = {column["name"]: column for column in dataset["columns"]}
    assert columns["sex"].items() >= {"type": "category", "missing": 11, "distinct": 2}.items()
    assert columns["species"]["commonest"][0] == {"value": "Adelie", "count": 152}
    assert columns["body_mass_g"]["quantiles"]["p50"] == 4050
    assert sum(columns["body_mass_g"]["histogram"]["counts"]) == 342


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "application/json"])
def test_a_raw_body_is_read_whatever_its_content_type(server, kind):
    packed = gzip.compress(PENGUINS)
    response = server.http.post("/v1/datasets", content=packed, headers={"content-type": kind})
    assert response.json()["rows"] == 344


def test_overrides_reach_the_reader(server):
    dataset = server.upload(category=["year", "body_mass_g"], name="typed")
    found = server.items("datasets", name="typed")
    assert [each["id"] for each in found] == [dataset]
    assert [column["type"] for column in found[0]["columns"][-3:]] == ["category"] * 3


def test_rows_come_back_a_page_at_a_time(server, penguins):
    rows, cursor = [], "0"
    while cursor:
        page = server.http.get(f"/v1/datasets/{penguins}/rows", params={"cursor": cursor}).json()
        rows, cursor = rows + page["items"], page["next_cursor"]
    as_text = [{name: "NA" if v is None else str(v) for name, v in row.items()} for row in rows]
    assert as_text == list(csv.DictReader(io.StringIO(PENGUINS.decode())))


def test_a_page_of_large_rows_is_cut_short(server):
    notes = "".join(f"{i},{'abc'[i % 3] * 90_000}\n" for i in range(500))
    dataset = server.upload(gzip.compress(f"n,note\n{notes}".encode(), 1))
    page = server.http.get(f"/v1/datasets/{dataset}/rows?limit=500").json()
    assert 0 < len(page["items"]) == int(page["next_cursor"]) < 400


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_download_of_many_chunks_uploads_as_the_same_table(server, kind):
    first = server.upload(noisy_csv(100_000), name='a "b"\\ü.csv')
    response = server.http.get(f"/v1/datasets/{first}/download", params={"format": kind})
    assert response.headers["content-disposition"].endswith(f"''a%20%22b%22%5C%C3%BC.{kind}")
    assert len(response.content) > 1 << 20
    second = server.upload(response.content)
    for path in ("", "/rows?cursor=99000&limit=1000"):
        old, new = (server.http.get(f"/v1/datasets/{key}{path}").json() for key in (first, second))
        assert new.get("columns") == old.get("columns")
        assert new.get("items") == old.get("items")


def test_lists_are_paged_newest_first(server):
    made = [server.upload(name="paged") for _ in range(3)]
    first = server.http.get("/v1/datasets?name=paged&limit=2").json()
    rest = server.http.get(f"/v1/datasets?name=paged&limit=2&cursor={first['next_cursor']}").json()
    assert [each["id"] for each in first["items"] + rest["items"]] == made[::-1]
    assert rest["next_cursor"] is None


def test_a_dataset_is_kept_while_a_job_needs_it(server):
    dataset = server.upload(noisy_csv())
    job = server.submit(dataset, **SLOW)
    refused(server.http.delete(f"/v1/datasets/{dataset}"), 409, "dataset_in_use", job)
    server.http.post(f"/v1/jobs/{job}/cancel")
    assert server.http.delete(f"/v1/datasets/{dataset}").status_code == 204


def test_deleting_frees_the_storage_and_spares_the_models(server, nothing_stored):
    dataset = server.upload()
    model = server.train(dataset)
    assert server.http.delete(f"/v1/datasets/{dataset}").status_code == 204
    refused(server.http.get(f"/v1/datasets/{dataset}"), 404, "dataset_not_found", dataset)
    assert server.http.delete(f"/v1/jobs/{model['job']}").status_code == 204
    assert server.predict(model, PENGUIN).json()["predictions"][0]["value"] == "Chinstrap"
    assert server.http.delete(f"/v1/models/{model['id']}").status_code == 204
    refused(server.predict(model, PENGUIN), 404, "model_not_found")


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3,4\n5,6,7\n8,9\n", "4"),
        (b'a,b\n1,"x\n2,y\n', "quote"),
        (b"a,a\n1,2\n", "'a'"),
        (b"d,v\n01/02/2024,1\n03/04/2024,2\n", "date_order"),
        (gzip.compress(PENGUINS, mtime=0)[:-200], "gzip"),
        (bytes(range(256)) * 20, "text"),
    ],
    ids=["empty", "header", "ragged", "quote", "twice", "date", "cut", "binary"],
)
def test_a_broken_file_is_refused_and_leaves_nothing(server, nothing_stored, content, word):
    response = server.http.post("/v1/datasets", content=content)
    assert response.status_code == 422
    assert word in response.json()["detail"]


def test_a_wrong_form_or_option_is_refused(server, nothing_stored):
    post = server.http.post
    refused(
        post("/v1/datasets", files={"table": PENGUINS}), 422, "invalid_form", "'file'", "'table'"
    )
    with_option = post("/v1/datasets", files={"file": PENGUINS}, data={"decimal": ","})
    refused(with_option, 422, "invalid_form", "'decimal'", "query")
    refused(post("/v1/datasets", files={"file": (None, PENGUINS)}), 422, "invalid_form", "as text")
    unbounded = {"content-type": "multipart/form-data"}
    refused(post("/v1/datasets", content=b"x", headers=unbounded), 422, "invalid_form", "boundary")
    cut = b'--b\r\nContent-Disposition: form-data; name="file"; filename="x"\r\n\r\n' + PENGUINS
    bounded = {"content-type": "multipart/form-data; boundary=b"}
    refused(post("/v1/datasets", content=cut, headers=bounded), 422, "invalid_form")
    refused(post("/v1/datasets", content=PENGUINS, headers=bounded), 422, "invalid_form")
    refused(post("/v1/datasets?delimeter=;", content=PENGUINS), 422, "unknown_field", "'delimiter'")
    refused(post("/v1/datasets?name=a%00", content=PENGUINS), 422, "invalid_request", "name")


def test_a_client_that_drops_leaves_nothing(server, nothing_stored):
    url = server.http.base_url
    with socket.create_connection((url.host, url.port)) as client:
        head = b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n"
        client.sendall(head + PENGUINS)
        until(lambda: nothing_stored()[1])
    until(lambda: not nothing_stored()[1])


def test_input_past_a_limit_is_refused(start):
    server = start(
        max_upload_bytes=20_000,
        max_columns=7,
        max_request_bytes=500,
        max_predict_rows=2,
        max_predict_cells=7,
    )
    post = server.http.post
    for body in (PENGUINS * 2, iter([PENGUINS] * 2)):  # with and without a declared length
        refused(post("/v1/datasets", content=body), 413, "too_large_body", "MAX_UPLOAD_BYTES")
    refused(post("/v1/datasets", content=PENGUINS), 413, "too_large_columns", "MAX_COLUMNS")
    assert server.items("datasets") == []

    dataset = server.upload(b"x,species\n" + b"1,a\n2,b\n" * 5)
    refused(server.post_job(dataset, ignore=["x"] * 200), 413, "too_large_body", "REQUEST_BYTES")
    model = server.train(dataset)
    refused(server.predict(model, *[{"x": 1}] * 3), 413, "too_many_rows", "MAX_PREDICT_ROWS")
    assert server.predict(model, *[{"x": 1}] * 2).status_code == 200
    many_classes = server.train(server.upload(b"x,species\n" + b"1,a\n2,b\n3,c\n" * 5))
    refused(server.predict(many_classes, *[{"x": 1}] * 2), 413, "too_many_rows", "PREDICT_CELLS")
    refused(server.predict(model, {"x": "1" * 500}), 413, "too_large_body")


def test_a_reader_past_its_memory_or_time_is_stopped(start):
    for setting, status, code in (
        ({"max_memory_bytes": 10**6}, 413, "out_of_memory"),
        ({"max_upload_seconds": 1e-6}, 422, "time_limit"),
    ):
        server = start("--workers", "0", **setting)
        response = server.http.post("/v1/datasets", content=noisy_csv(200_000))
        refused(response, status, code, next(iter(setting)).upper())
        assert server.items("datasets") == list((server.home / "uploads").iterdir()) == []

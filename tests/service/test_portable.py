import io
import json
import struct
import zipfile

import numpy as np
import pytest

from tests.core import damage
from tests.service.support import PENGUIN, PENGUINS, refused

pytestmark = pytest.mark.parametrize("server", ["sqlite"], indirect=True)


@pytest.fixture(scope="session")
def download(server, model):
    return server.http.get(f"/v1/models/{model['id']}/download").content


def entries_of(file):
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(entries, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def edited(file, entry, path, value):
    entries = entries_of(file)
    holder = root = json.loads(entries[entry])
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return zipped(entries | {entry: json.dumps(root)})


def test_an_imported_model_answers_and_reports_the_same(
    server, model, download, start, database_url
):
    other = start("--workers", "0", database_url=database_url)
    once = {"Idempotency-Key": "k"}
    answer = other.http.post("/v1/models/import", files={"file": download}, headers=once)
    copy = other.http.get(answer.headers["location"]).json()
    assert (answer.status_code, copy["imported"]["model"]) == (201, model["id"])
    assert copy | {key: model[key] for key in ("id", "imported", "aliases")} == model

    rows = [PENGUIN, PENGUIN | {"island": "Atlantis", "body_mass_g": None}]
    ours, theirs = (
        at.predict(each, *rows, interval=0.9, explain=True).json()["predictions"]
        for at, each in ((server, model), (other, copy))
    )
    assert ours == theirs
    again = entries_of(other.http.get(f"/v1/models/{copy['id']}/download").content)
    assert again | {"card.json": ""} == entries_of(download) | {"card.json": ""}
    assert other.http.post("/v1/models/import", content=download, headers=once).json() == copy


def overlapping(file):
    """The first entry claims all that follows it, as if the others lay within it."""
    listing = file.index(b"PK\x01\x02")
    return file[: listing + 20] + struct.pack("<II", listing, listing) + file[listing + 28 :]


def nested(depth):
    parts = []
    for _ in range(depth):
        parts = [{"arrays": {}, "values": {}, "parts": parts}]
    return parts


def with_shape(file, shape):
    entries = entries_of(file) | {"arrays/x": b""}
    return edited(
        zipped(entries), "manifest.json", ["arrays", "x"], {"dtype": "<f8", "shape": shape}
    )


def test_a_bad_file_is_refused_and_leaves_nothing(server, download, nothing_stored):
    entries = entries_of(download)
    flipped = download.replace(b"Gentoo", b"Gentoe", 1)
    for file, code, word in [
        (b"", "not_a_model", "download"),
        (PENGUINS, "not_a_model", "download"),
        (zipped({"sheet.xml": "x"}), "not_a_model", "download"),
        (download[:-30], "corrupt_model", "archive"),
        (flipped, "corrupt_model", "archive"),
        (
            zipped(entries | {"x": bytes(10**7)}, zipfile.ZIP_DEFLATED),
            "corrupt_model",
            "compressed",
        ),
        (overlapping(download), "corrupt_model", "overlap"),
        (zipped(entries | {"manifest.json": "[" * 10**6}), "corrupt_model", "archive"),
        (edited(download, "manifest.json", ["parts"], nested(100)), "corrupt_model", "deeply"),
        (with_shape(download, [10**15, 0]), "corrupt_model", "shape"),
        (with_shape(download, ["a", 10**11]), "corrupt_model", "shape"),
        (edited(download, "manifest.json", ["format"], 99), "unknown_model_format", "Upgrade"),
        (edited(download, "card.json", ["format"], 99), "unknown_model_format", "Upgrade"),
    ]:
        refused(server.http.post("/v1/models/import", content=file), 422, code, word)
    crowded = download + b"PK\x01\x02" * 10**6
    refused(server.http.post("/v1/models/import", content=crowded), 413, "too_large_model")


def test_a_card_that_contradicts_its_model_is_refused(server, model, download, nothing_stored):
    for field, value in {
        "target": "island",
        "classes": model["classes"][::-1],
        "positive_class": "Gentoo",
        "features": model["features"][1:],
        "bounds": [0, 1],
        "learner": {"algorithm": "lda"},
        "rows": -1,
        "confusion": [[1]],
        "importance": [model["importance"][0] | {"feature": "other"}],
        "metrics": {"rmse": {"value": 1}},
        "seed": "x",
    }.items():
        file = edited(download, "card.json", ["model", field], value)
        refused(server.http.post("/v1/models/import", content=file), 422, "corrupt_model", field)


def test_a_card_with_any_value_is_refused_or_can_be_shown(server, penguins):
    rng, statuses = np.random.default_rng(0), set()
    for target in ("sex", "body_mass_g"):
        model = server.train(penguins, target=target, learner={"algorithm": "tree", "max_depth": 2})
        entries = entries_of(server.http.get(f"/v1/models/{model['id']}/download").content)
        for _ in range(25):
            card = json.loads(entries["card.json"])
            field = damage.pick(rng, list(card["model"]))
            damage.one_of([(card["model"], field), *damage.places(card["model"][field])], rng)
            file = zipped(entries | {"card.json": json.dumps(card)})
            answer = server.http.post("/v1/models/import", content=file)
            statuses.add(answer.status_code)
            for route in ("", "/report") if answer.status_code == 201 else ():
                server.http.get(answer.headers["location"] + route).raise_for_status()
    assert statuses == {201, 422}
    assert server.items("models")

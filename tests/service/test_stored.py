"""What earlier versions stored still opens, and answers as it did. See tests/stored/record.py."""

import json
import lzma
from pathlib import Path

import psycopg
import pytest
from alembic.script import ScriptDirectory

from core.saved import FORMAT

ROOT = Path(__file__).parents[2]
RECORDED = sorted(ROOT.glob("tests/stored/[0-9]*"))
DERIVED = {"verdict", "message", "text"}
"""Sentences that are worded when they are read."""


def read(file):
    return lzma.decompress(file.read_bytes())


def differences(old, new, where=""):
    """Where `new` does not say all that `old` said. Another processor may round otherwise."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if not (key in DERIVED and " " in str(old[key])):
                yield from differences(old[key], new.get(key, "absent"), f"{where}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where}[{index}]")
    elif new != (pytest.approx(old, rel=1e-4, abs=1e-4) if isinstance(old, float) else old):
        yield f"{where}: {old!r:.80} became {new!r:.80}"


def test_the_present_revision_and_model_format_are_recorded():
    revision = ScriptDirectory(ROOT / "migrations").get_current_head()
    assert RECORDED[-1].name == f"{revision}-{FORMAT}"


@pytest.mark.parametrize("folder", RECORDED, ids=lambda folder: folder.name)
def test_a_recorded_database_answers_as_it_did_and_its_queued_job_ends(folder, database_url, start):
    kind = "sqlite" if database_url.startswith("sqlite") else "postgres"
    if kind == "sqlite":
        Path(database_url.removeprefix("sqlite:///")).write_bytes(read(folder / "sqlite.xz"))
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(read(folder / "postgres.xz"))
    server, stored = start(database_url=database_url), json.loads(read(folder / f"{kind}.json.xz"))
    for method, path, body, answer in stored["answers"]:
        assert list(differences(answer, server.http.request(method, path, json=body).json())) == []
    for model in server.items("models")[:3]:
        assert server.http.get(f"/v1/models/{model['id']}/report").status_code == 200
    assert server.job(stored["queued"], wait=120)["status"] == "succeeded"

    for file in folder.glob(f"{kind}.fityard.xz"):
        imported = server.http.post("/v1/models/import", content=read(file)).json()
        *_, body, answer = stored["answers"][-1]
        again = server.predict(imported, *body.pop("rows"), **body).json()
        assert list(differences(answer["predictions"], again["predictions"])) == []

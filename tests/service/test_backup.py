"""The manual's commands for backup and restore, run as they are written."""

import os
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

from tests.service.conftest import empty_database
from tests.service.support import (
    FITYARD,
    PENGUIN,
    TRAINERS,
    environment,
    finished_once,
    until,
)

C45 = {"learner": {"algorithm": "c45"}, "validation": {"method": "none"}}


def test_a_restored_backup_predicts_the_same_and_finishes_its_open_jobs(
    database_url, start, tmp_path, pytestconfig
):
    is_sqlite = database_url.startswith("sqlite")
    manual = (pytestconfig.rootpath / "docs" / "operation.md").read_text()
    section = manual.partition("### SQLite" if is_sqlite else "### Postgres")[2]
    back_up, restore = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[:2]

    def run(commands, home, url):
        env = environment(home, database_url="" if is_sqlite else url)
        env["PATH"] = os.pathsep.join([str(Path(FITYARD).parent), env["PATH"]])
        subprocess.run(["sh", "-ec", commands], env=env, cwd=tmp_path, check=True)

    server = start(database_url=database_url)
    model = server.train(server.upload(), **C45)
    predicted = server.predict(model, PENGUIN).raise_for_status().json()
    for child in server.children(TRAINERS):
        child.suspend()  # so that the jobs are still open, however long the backup takes
    running, queued = (server.submit(server.upload(), **C45) for _ in range(2))
    until(lambda: server.job(running)["status"] == "running")
    written, enough = [], Event()

    def write():
        while not enough.wait(0.02):
            written.append(server.upload(b"a,b\n1,2\n3,4\n"))

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            before = set(until(lambda: written))
            run(back_up, tmp_path, database_url)
        finally:
            enough.set()
        writing.result()
    server.stop()

    home = tmp_path / "elsewhere"
    home.mkdir()
    with empty_database("sqlite" if is_sqlite else "postgres", home) as url:
        run(restore, home, url)
        restored = start(database_url=url)
        assert restored.predict(model, PENGUIN).json() == predicted
        datasets = [each["id"] for each in restored.items("datasets")]
        assert before <= set(datasets)
        for dataset in datasets[:10]:  # the last that were written, during the backup
            assert restored.http.get(f"/v1/datasets/{dataset}/rows").json()["items"]
        finished_once(restored, running, attempt=2)
        finished_once(restored, queued, attempt=1)
        assert restored.stop() == 0


def test_a_newer_database_is_refused_untouched_and_can_still_be_backed_up(tmp_path):
    def fityard(*arguments):
        env = environment(tmp_path)
        return subprocess.run([FITYARD, *arguments], env=env, capture_output=True, text=True)

    file, copy = tmp_path / "fityard.db", tmp_path / "copy.db"
    assert "no database" in fityard("backup", copy).stderr
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    before = file.read_bytes()
    ended = fityard("serve", "--port", "0")
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
    assert re.search("newer release.*9999", ended.stderr)
    assert fityard("backup", copy).returncode == 0
    assert copy.stat().st_mode & 0o777 == 0o600
    assert "exists" in fityard("backup", file).stderr
    assert file.read_bytes() == before

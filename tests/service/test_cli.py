"""The client commands, against a running service."""

import csv
import html
import io
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import httpx
import numpy as np
import pytest
from rich.cells import cell_len

from service.cli.failure import Status
from service.cli.quoting import shell_word
from tests.service.support import PENGUINS, noisy_csv, until
from tests.service.terminal import InTerminal, as_json, fityard, on_sqlite

QUICK = ("--algorithm", "c45")
SPECIES = ("penguins.csv", "--target", "species")
ENDLESS = ("-a", "mlp", "-p", "max_epochs=100000", "-p", "patience=100000")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("penguins.csv").write_bytes(PENGUINS)


def write(name, header, rows, delimiter=","):
    with Path(name).open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *rows])


def read(name):
    return list(csv.DictReader(io.StringIO(Path(name).read_text())))


def ids(server, kind):
    return {each["id"] for each in server.items(kind)}


@on_sqlite
def test_train_says_how_good_the_model_is_and_its_next_commands_work(server):
    done = fityard(server.url, "train", *SPECIES, *QUICK, "--alias", "birds")
    model = server.http.get("/v1/models/birds").json()
    assert model["verdict"] in done.stdout.splitlines()
    assert f"  {model['importance'][0]['feature']} " in done.stdout
    assert "\x1b" not in done.stdout
    assert done.stderr == ""

    Path("new-rows.csv").write_bytes(PENGUINS)
    for line in done.stdout.partition("Next\n")[2].splitlines():
        fityard(server.url, *shlex.split(line.removesuffix("--open"))[1:])
    assert Path("birds.html").read_text() == server.http.get("/v1/models/birds/report").text
    assert len(read("new-rows.predictions.csv")) == 344
    assert model["verdict"] in fityard(server.url, "models", "birds").stdout
    assert "birds" in fityard(server.url, "models").stdout
    assert model["job"] in fityard(server.url, "jobs", "--status", "succeeded").stdout


@on_sqlite
def test_a_column_that_may_matter_by_chance_is_marked_and_advice_names_options(server):
    x = np.random.default_rng(0).normal(size=(60, 12)).round(2)
    write("t.csv", [*"abcdefghijkl", "y"], np.column_stack([x, x[:, 0] + x[:, 11] / 2]))
    line = ("train", "t.csv", "-t", "y", "-a", "linear", "-x", "l")
    said = fityard(server.url, *line).stdout
    bars = [each.split() for each in said.splitlines() if "█" in each]
    assert [each[0] for each in bars if each[-1] != "chance"] == ["a"]
    assert len(bars) > 1
    assert "l: It is named by --ignore" in said


@on_sqlite
def test_every_option_reaches_the_service(server):
    options = (
        "-a bagging -p members=3 -p base.algorithm=c45 -x island -x sex --task classification "
        "--validation holdout -s validation.fraction=0.3 -s seed=7 --time-limit 99 "
        "-r category=year -r missing=NA -r missing=male"
    )
    done = as_json(server.url, "train", "-", "-t", "species", *options.split(), stdin=PENGUINS)
    assert done["job"]["request"] == {
        "dataset": done["dataset"]["id"],
        "target": "species",
        "learner": {"algorithm": "bagging", "members": 3, "base": {"algorithm": "c45"}},
        "ignore": ["island", "sex"],
        "task": "classification",
        "validation": {"method": "holdout", "fraction": 0.3},
        "seed": 7,
        "time_limit": 99,
    }
    assert done["dataset"]["columns"][-1]["type"] == "category"
    assert sorted(done["dataset"]["read_as"]["missing"]) == ["NA", "male"]

    by_island = (*QUICK, "--validation", "group:island", "--no-wait")
    job = as_json(server.url, "train", done["dataset"]["id"], "-t", "species", *by_island)["job"]
    model = as_json(server.url, "jobs", job["id"], "--wait")["model"]
    assert (model["dataset"], model["validation"]["column"]) == (done["dataset"]["id"], "island")


@on_sqlite
def test_compare_ranks_the_learners_and_reports_on_them(server):
    said = fityard(server.url, "compare", *SPECIES, "-a", "c45", "-a", "lda").stdout
    job = server.items("jobs")[0]
    assert job["verdict"] in said
    assert said.index("\n  lda ") < said.index("\n  c45 ")
    fityard(server.url, "report", job["id"], "-o", "page.html")
    assert Path("page.html").read_text() == server.http.get(f"/v1/jobs/{job['id']}/report").text


@on_sqlite
def test_a_few_rows_are_read_as_the_training_file_was(server):
    """On their own, these rows would have numbers for codes, and no order in their dates."""
    codes = {"02134": "a", "2134": "b", "1.50": "c", "NA": "d", "x": "e"}
    days = [f"{day:02}/02/2024" for day in range(1, 29)]
    rows = [[code, day, label] for day in days for code, label in codes.items()]
    write("old.csv", ["code", "day", "label"], rows)
    options = ("-t", "label", *QUICK, "--validation", "none", "-r", "missing=")
    model = as_json(server.url, "train", "old.csv", *options)["model"]["id"]
    before = ids(server, "datasets"), ids(server, "jobs")

    for asked, day in (["2134", "1.50"], "2024-02-01"), (["02134", "NA"], "01/02/2024"):
        write("new.csv", ["day", "code"], [[day, code] for code in asked])
        done = as_json(server.url, "predict", model, "new.csv", "--force")
        answers = read(done["output"])
        assert [(each["code"], each["value"]) for each in answers] == [
            (code, codes[code]) for code in asked
        ]
        assert done["warnings"] == []
    assert (ids(server, "datasets"), ids(server, "jobs")) == before


@on_sqlite
def test_what_neither_the_file_nor_the_model_settles_is_asked(server):
    rows = [[f"2024-{month:02}-01", f"{month},5", month] for month in range(1, 13)]
    write("old.csv", ["day", "size", "y"], rows, ";")
    options = ("-t", "y", "-a", "linear", "--task", "regression", "--validation", "none")
    model = as_json(server.url, "train", "old.csv", *options)["model"]["id"]
    write("new.csv", ["day", "size"], [["01/02/2024", "2,500"]], ";")
    predict = (server.url, "predict", model, "new.csv")
    assert "--read date_order=dmy" in fityard(*predict, status=Status.REFUSED).stderr
    assert as_json(*predict, "--read", "date_order=dmy")["warnings"] == []
    [answer] = read("new.predictions.csv")
    assert (answer["day"], answer["size"]) == ("2024-02-01", "2.5")
    assert float(answer["value"]) == pytest.approx(2, abs=0.5)


@on_sqlite
def test_a_file_saved_in_another_country_gets_the_same_answers(server, model):
    Path("german.csv").write_bytes(PENGUINS.replace(b",", b";").replace(b".", b","))
    plain = fityard(server.url, "predict", model["id"], "penguins.csv", "-o", "-").stdout
    assert fityard(server.url, "predict", model["id"], "german.csv", "-o", "-").stdout == plain
    expected = server.predict(model, *read("penguins.csv")).json()["predictions"]
    answers = csv.DictReader(io.StringIO(plain))
    assert [each["value"] for each in answers] == [each["value"] for each in expected]


@on_sqlite
def test_no_file_is_overwritten_unasked_and_the_input_never(server, model):
    Path("link.csv").symlink_to("penguins.csv")
    Path("taken.csv").write_text("mine")
    predict = (server.url, "predict", model["id"], "penguins.csv", "--output")
    assert "table to predict" in fityard(*predict, "link.csv", "--force", status=2).stderr
    assert "--force" in fityard(*predict, "taken.csv", status=2).stderr
    fityard(*predict, "taken.csv", "--force", "--keep", "nope", status=3)
    assert (Path("penguins.csv").read_bytes(), Path("taken.csv").read_text()) == (PENGUINS, "mine")
    fityard(*predict, "taken.csv", "--force", "--keep", "year")
    assert list(read("taken.csv")[0])[:2] == ["year", "value"]


@on_sqlite
@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("train penguins.csv -t speceis", Status.REFUSED, "Did you mean 'species'?"),
        ("train penguins.csv -t sex -a c45 -p min_lef=3", Status.REFUSED, "'min_leaf'"),
        ("train penguins.csv -t sex -r decimal=x", Status.REFUSED, "decimal"),
        ("train dates.csv -t y", Status.REFUSED, "--read date_order=dmy"),
        ("train penguins.csv -t sex -p min_leaf=3", Status.USAGE, "--algorithm"),
        ("train penguins.csv -t sex -a c45 -a tree", Status.USAGE, "fityard compare"),
        ("train penguins.csv -t sex --validation time", Status.REFUSED, "time:COLUMN"),
        ("train penguins.csv -t bill_depth_mm -a c45", Status.REFUSED, "--task classification"),
        ("train penguins.csv -t sex -s seed", Status.USAGE, "NAME=VALUE"),
        ("train penguins.csv -t sex -s seed=NaN", Status.USAGE, "finite"),
        ("train absent.csv -t sex", Status.USAGE, "absent.csv: No such file"),
        ("train . -t sex", Status.USAGE, "directory"),
        ("train penguins.csv -t sex -a c45 --time-limit 1e-9", Status.JOB_FAILED, "time_limit"),
        ("train penguins.csv -t sex --alias taken", Status.REFUSED, "--set force_alias=true"),
        (
            'train dates.csv -t y -r category=day -s features=["day"]',
            Status.REFUSED,
            "--validation none",
        ),
        ("predict taken dates.csv -r category=day", Status.REFUSED, "--set allow_absent=true"),
        ("models ..", Status.REFUSED, "`fityard models` lists them"),
        ("report job_absent", Status.REFUSED, "`fityard jobs` lists them"),
        ("jobs --cancel", Status.USAGE, "job's id"),
    ],
)
def test_a_failure_is_one_line_and_an_exit_code_and_leaves_no_dataset(
    server, model, line, status, words
):
    server.http.put("/v1/aliases/taken", json={"model": model["id"]})
    write("dates.csv", ["day", "y"], [["01/02/2024", 1], ["02/03/2024", 2]])
    before = ids(server, "datasets")
    done = fityard(server.url, *line.split(), "--json", status=status)
    assert done.stderr == json.loads(done.stdout)["error"]["detail"] + "\n"
    assert words in done.stderr
    assert ids(server, "datasets") == before


def test_a_service_that_is_not_running_gets_one_line():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        port = ours.getsockname()[1]
        done = fityard(f"127.0.0.1:{port}", "train", *SPECIES, status=Status.UNREACHABLE)
    line = f"Nothing runs at 127.0.0.1:{port}. Start it with: fityard serve --port {port}\n"
    assert (done.stdout, done.stderr) == ("", line)


def test_the_key_is_sent_and_a_restart_is_outlasted(start, tmp_path):
    first = start("--workers", "0", api_key="sésame")
    assert "needs a key" in fityard(first.url, "jobs", status=Status.NO_ACCESS).stderr
    assert "refuses" in fityard(first.url, "jobs", api_key="x", status=Status.NO_ACCESS).stderr

    training = InTerminal(first.url, tmp_path, "train", *SPECIES, *QUICK, api_key="sésame")
    training.shows("queued")
    first.kill()
    training.shows("Trying again")
    start("--port", first.url.rpartition(":")[2], api_key="sésame")
    assert training.wait() == 0
    assert "What matters most" in training.lines

    # A report's own request works with the reader's key, and does not hold it.
    model = as_json(first.url, "models", api_key="sésame")["items"][0]["id"]
    page = fityard(first.url, "report", model, "-o", "-", api_key="sésame").stdout
    assert "sésame" not in page
    curl = html.unescape(re.sub("<.*?>", "", re.search("curl .*?</", page, re.S)[0][:-2]))
    variables = os.environ | {"FITYARD_API_KEY": "sésame", "no_proxy": "*"}
    answer = subprocess.run(curl, shell=True, capture_output=True, env=variables).stdout
    assert json.loads(answer)["model"] == model


def test_a_second_ctrl_c_ends_a_command_that_gets_no_answer(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        run = InTerminal(f"127.0.0.1:{silent.getsockname()[1]}", tmp_path, "train", *SPECIES)
        with silent.accept()[0]:
            run.shows("reading the file")
            until(lambda: run.process.send_signal(signal.SIGINT) or "Interrupted" in run.raw)
            run.wait()
    assert "Interrupted. The service may keep the upload, and go on with the job." in run.lines


def test_the_exit_codes_are_in_the_manual(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "cli.md").read_text()
    assert [status for status in Status if f"\n| {status.value} | " not in manual] == []


@on_sqlite
def test_lost_answers_make_no_second_dataset_or_job(server):
    lost = []

    class Losing(BaseHTTPRequestHandler):
        """Passes every request on, but drops the first answer on each route."""

        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with httpx.Client(base_url=server.url, trust_env=False) as http:
                answer = http.request(
                    self.command, self.path, content=body, headers=dict(self.headers)
                )
            if self.path not in lost:
                lost.append(self.path)
                return
            self.send_response_only(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = relay

    before = ids(server, "datasets"), ids(server, "jobs")
    with HTTPServer(("127.0.0.1", 0), Losing) as relay:
        Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        done = as_json(f"127.0.0.1:{relay.server_port}", "train", *SPECIES, *QUICK)
        relay.shutdown()
    assert lost[:2] == ["/v1/datasets?name=penguins.csv", "/v1/jobs/train"]
    assert ids(server, "datasets") - before[0] == {done["dataset"]["id"]}
    assert ids(server, "jobs") - before[1] == {done["job"]["id"]}


@on_sqlite
def test_ctrl_c_cancels_a_job_that_it_started_but_not_one_that_it_watches(server, tmp_path):
    Path("slow.csv").write_bytes(noisy_csv(2000))
    before = ids(server, "datasets")
    training = InTerminal(server.url, tmp_path, "train", "slow.csv", "-t", "y", *ENDLESS)
    job = until(lambda: server.items("jobs", status="running"))[0]["id"]

    watching = InTerminal(server.url, tmp_path, "jobs", job, "--wait")
    watching.shows("%")
    watching.process.send_signal(signal.SIGINT)
    assert watching.wait() == Status.INTERRUPTED
    assert f"Interrupted. The job goes on: fityard jobs {job} --wait" in watching.lines
    assert server.job(job)["status"] == "running"

    training.process.send_signal(signal.SIGINT)
    assert training.wait() == Status.INTERRUPTED
    assert f"Interrupted. The job {job} is cancelled." in training.lines
    assert server.job(job)["status"] == "cancelled"
    assert ids(server, "datasets") == before


@on_sqlite
def test_odd_and_long_names_stay_text_within_80_columns(server, tmp_path):
    names = ["[red]a[/red] :smile:", "b\x1b]0;title\x07\x1b[2J", "c\u202e" + "長い名前" * 30]
    names += [f"column {number}" for number in range(197)]
    x = np.random.default_rng(0).normal(size=(150, 200)).round(2)
    target = "[/bold]\x9b31m" + " very long" * 20
    write("wide.csv", [*names, target], np.column_stack([x, x[:, :3].sum(axis=1)]))
    for line in (("train", "wide.csv", "-t", target, "-a", "mars"), ("models",), ("jobs",)):
        run = InTerminal(server.url, tmp_path, *line)
        assert run.wait() == 0, run.raw
        assert "\x1b[" in run.raw
        assert all(line.isprintable() for line in run.lines)
        assert max(map(cell_len, run.lines)) <= 80
        assert "[/bold]" in run.raw
        if line[0] == "train":
            assert "[red]a[/red] :smile:" in run.raw
            assert r"b\x1b]0;title\x07\x1b[2J" in run.raw


def test_a_shell_gives_back_each_quoted_word():
    words = ["plain", "two words", "it's $HOME `id` \\n", "line\n7'\\\x1b[2J\u202e", ""]
    quoted = " ".join(map(shell_word, words))
    assert quoted.isprintable()
    back = subprocess.run(["bash", "-c", f"printf '%s\\0' {quoted}"], capture_output=True)
    assert back.stdout.decode().split("\0")[:-1] == words


@pytest.mark.parametrize(
    ("modules", "spared"),
    [("", {"httpx", "rich"}), (", service.cli.client, service.cli.terminal", set())],
)
def test_the_command_loads_nothing_that_is_slow_to_load(modules, spared):
    code = f"import sys, service.cli{modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    slow = {"numpy", "pyarrow", "pydantic", "sqlalchemy", "fastapi"} | spared
    assert slow & set(loaded.stdout.decode().split()) == set()

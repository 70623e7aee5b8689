"""Predictions over HTTP, beside MLServer.

Fityard answers named, raw cells with labels and probabilities. The peer gets its fastest form:
one matrix of numbers and codes in, and probabilities out.
"""

import shutil
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event, Thread
from typing import Any

import httpx
import numpy as np
import orjson
import pyarrow as pa
from tritonclient.http import InferenceServerClient, InferInput

from benchmarks import servers
from benchmarks.page import Verdict, heading, line, megabytes, title
from benchmarks.race import Result, Tally, best_of, cases, wanted
from benchmarks.servers import Load, Post, Running
from benchmarks.service import Server, csv_of, serving, training
from benchmarks.suites import forest, tree
from benchmarks.suites.answers import ROWS, sample, scikit_learn
from benchmarks.suites.auto import answered
from benchmarks.tables import Case
from core.learner import Learner
from core.learners import Cart

TABLES = "magic spam satellite california adult"
TARGETS = {"tree": 4, "forest": 25}
CONNECTIONS = 16


@dataclass
class Entry:
    """One learner on one table, ours and the peer's."""

    case: Case
    learner: Learner
    estimator: Any

    def __post_init__(self) -> None:
        case = self.case
        self.name = f"{case.name}-{self.learner.algorithm}"
        self.peer_score = scikit_learn(self.estimator, case).score
        self.table, self.matrix = sample(case)

    def train(self, server: Server) -> None:
        case = self.case
        self.request = training(server.upload(csv_of(case.train_table)), case, self.learner)
        server.job(
            "train", self.request | {"validation": {"method": "holdout"}, "alias": self.name}
        )
        self.score = case.score_outputs(answered(server, self.name, case))

    def count(self, tally: Tally, mine: float, theirs: float) -> str:
        return tally.beside(self.case, Result(mine, self.score), Result(theirs, self.peer_score))

    def rows(self, server: Server, count: int) -> Post:
        body = orjson.dumps({"rows": self.table[:count].to_pylist()})
        return Post(f"{server.url}/v1/models/{self.name}/predict", body)

    def csv(self, server: Server) -> Post:
        return Post(self.rows(server, 0).url, csv_of(self.table), {"Content-Type": "text/csv"})

    def tensors(self, server: Server, count: int) -> Post:
        inputs = [
            tensor(name, [count], "BYTES" if isinstance(cells[0], str) else "FP64", cells)
            for name, cells in self.table[:count].to_pydict().items()
        ]
        url = f"{server.url}/v2/models/{self.name}/infer"
        return Post(url, orjson.dumps({"inputs": inputs}))

    def binary(self, server: Server) -> Post:
        inputs = []
        for name, cells in self.table.to_pydict().items():
            is_text = pa.types.is_dictionary(self.table[name].type)
            array = (
                np.array([x or "" for x in cells], object) if is_text else np.array(cells, float)
            )
            inputs.append(InferInput(name, [ROWS], "BYTES" if is_text else "FP64"))
            inputs[-1].set_data_from_numpy(array)
        body, length = InferenceServerClient.generate_request_body(inputs)
        headers = {"Inference-Header-Content-Length": str(length)}
        return Post(self.tensors(server, 1).url, body, headers)

    def for_mlserver(self, peer: Running, count: int) -> Post:
        x = self.matrix[:count]
        output = "predict_proba" if self.case.train.shape.classes else "predict"
        inputs = [tensor("x", x.shape, "FP32", x.ravel().tolist())]
        body = orjson.dumps({"inputs": inputs, "outputs": [{"name": output}]})
        return Post(f"{peer.url}/v2/models/{self.name}/infer", body)


def tensor(name: str, shape: Any, datatype: str, data: list[Any]) -> dict[str, Any]:
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def run(options: Namespace) -> Iterator[Verdict]:
    found = list(cases(TABLES, options))
    if not found or not shutil.which("wrk"):
        title("Serving", "absent: it needs --data, and wrk on the path")
        return
    entries = [Entry(case, Cart(), tree.peer_tree(case)) for case in found]
    entries += [
        Entry(case, forest.ours(case), forest.peer_forest("sklearn", case, options.threads))
        for case in found
        if wanted("forest", options)
    ]
    with ExitStack() as stack:
        server = stack.enter_context(serving())
        peer = stack.enter_context(servers.mlserver({e.name: e.estimator for e in entries}))
        echo = stack.enter_context(servers.echo())
        server.wait_until_compiled()
        for entry in entries:
            entry.train(server)
        seconds = max(1, round(options.seconds))
        yield from one_row(entries, server, peer, echo, seconds)
        yield from many_rows(entries, server, peer, options.seconds / 2)
        latency([each for each in entries if each.case is found[0]], server, peer, 2 * seconds)


def _with_memory(verdict: Verdict, server: Server, peer: Running | None) -> Verdict:
    """What the servers hold, with every model loaded."""
    mine = megabytes(server.process.memory_info().rss)
    theirs = f" ({megabytes(peer.process.memory_info().rss)})" if peer else ""
    return verdict._replace(peak=mine + theirs)


def one_row(
    entries: list[Entry], server: Server, peer: Running | None, echo: Running, seconds: int
) -> Iterator[Verdict]:
    title("One-row requests a second", f"One API process, {CONNECTIONS} connections.")
    heading(["Model", "Fityard", "Fityard, /v2", "MLServer", "Ratio", "Echo", "Share of echo"])
    tallies, shares = {algorithm: Tally() for algorithm in TARGETS}, []

    def rate(post: Post) -> float:
        return servers.load(post, CONNECTIONS, seconds).rate

    for entry in entries:
        post = entry.rows(server, 1)
        ours, bare, v2 = map(rate, [post, post._replace(url=echo.url), entry.tensors(server, 1)])
        shares.append(ours / bare)
        theirs = ["absent", ""]
        if peer:
            other = rate(entry.for_mlserver(peer, 1))
            tally = tallies[entry.learner.algorithm]
            theirs = [f"{other:,.0f}", entry.count(tally, 1 / ours, 1 / other)]
        line(
            [entry.name, f"{ours:,.0f}", f"{v2:,.0f}", *theirs, f"{bare:,.0f}", f"{shares[-1]:.0%}"]
        )
    for name, target in TARGETS.items():
        verdict = tallies[name].verdict(f"One-row requests: `{name}`", "MLServer", target, None)
        yield _with_memory(verdict, server, peer)
    yield Verdict("One-row requests: both", "A bare FastAPI echo", shares, None, 0.7)


def many_rows(
    entries: list[Entry], server: Server, peer: Running | None, seconds: float
) -> Iterator[Verdict]:
    title(
        f"{ROWS:,} rows over HTTP",
        "Milliseconds (ratio), without the client's own parsing. MLServer is always sent one "
        "tensor as JSON. JSON rows repeat the columns' names, and so are up to five times as long.",
    )
    tallies = {name: Tally() for name in ("/v2 JSON", "/v2 binary", "JSON rows", "CSV")}
    heading(["Model", *tallies, "MLServer"])

    def timed(post: Post) -> float:
        send(server.http, post)
        return best_of(partial(send, server.http, post), seconds)[0]

    for entry in entries:
        theirs = timed(entry.for_mlserver(peer, ROWS)) if peer else None
        posts = [entry.tensors(server, ROWS), entry.binary(server)]
        posts += [entry.rows(server, ROWS), entry.csv(server)]
        cells = [
            f"{1000 * mine:.3g}" + (f" ({entry.count(tally, mine, theirs)})" if theirs else "")
            for tally, mine in zip(tallies.values(), map(timed, posts), strict=True)
        ]
        line([entry.name, *cells, f"{1000 * theirs:.3g}" if theirs else "absent"])
    for name, tally in tallies.items():
        verdict = tally.verdict(f"{ROWS:,} rows over HTTP: {name}", "MLServer", 2, 1)
        yield _with_memory(verdict, server, peer)


def send(http: httpx.Client, post: Post) -> None:
    http.post(post.url, content=post.body, headers=post.headers).raise_for_status()


def latency(entries: list[Entry], server: Server, peer: Running | None, seconds: int) -> None:
    title(
        "One row at a time",
        "Median and 99th percentile, in milliseconds. The job is Fityard's, on every core. The "
        "large requests go to the server timed.",
    )
    heading(["Model", "Server", "Idle", "While a job trains", f"Beside {ROWS:,}-row requests"])
    for entry in entries:
        posts = {"Fityard": partial(entry.rows, server)}
        posts |= {"MLServer": partial(entry.for_mlserver, peer)} if peer else {}
        for name, post in posts.items():
            found: list[Load] = [servers.load(post(1), 1, seconds)]
            for busy in (busy_training(server, entries[-1]), repeating(post(ROWS))):
                with busy:
                    found.append(servers.load(post(1), 1, seconds))
            line([entry.name, name, *(f"{each.median:.2f}, {each.p99:.2f}" for each in found)])


@contextmanager
def busy_training(server: Server, entry: Entry) -> Iterator[None]:
    body = entry.request | {"validation": {"method": "kfold", "folds": 100}}
    job = f"/v1/jobs/{server.call('POST', '/v1/jobs/train', json=body)['id']}"
    while not server.call("GET", job)["progress"]["fraction"]:
        time.sleep(0.05)
    yield
    server.call("POST", f"{job}/cancel")  # which fails if the job ended before the timing did
    time.sleep(1)


@contextmanager
def repeating(post: Post) -> Iterator[None]:
    stop = Event()

    def repeat() -> None:
        with httpx.Client(trust_env=False, timeout=60) as http:
            while not stop.is_set():
                send(http, post)

    (thread := Thread(target=repeat)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()

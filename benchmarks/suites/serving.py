"""Predictions in process and over HTTP, beside scikit-learn, ONNX Runtime and MLServer.

Fityard answers named, raw cells with labels and probabilities. The peers get their fastest form:
one matrix of numbers and codes in, and probabilities out.
"""

import shutil
import statistics
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from threading import Event, Thread
from typing import Any

import httpx
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
from threadpoolctl import threadpool_limits
from tritonclient.http import InferenceServerClient, InferInput

from benchmarks import servers
from benchmarks.race import best_of, heading, line
from benchmarks.servers import Load, Post
from benchmarks.service import Server, serving
from benchmarks.suites import forest, tree
from benchmarks.suites.tree_answers import ROWS, onnx_runtime, scikit_learn
from benchmarks.tables import Case, load
from core.answers import Asking
from core.assess.postprocess import Postprocessor
from core.data.table import encode_table
from core.learner import Learner
from core.learners.tree.cart import Cart
from core.predictor import Predictor
from core.run import Run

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
        self.answer, self.export = scikit_learn(self.estimator, case)
        picked = np.random.default_rng(0).integers(case.test.rows, size=ROWS)
        self.table = case.table.filter(case.is_test).take(picked).select(case.roles.features)
        self.matrix = case.test.subset(picked).dense().T

    def rows(self, server: Server, count: int) -> Post:
        body = orjson.dumps({"rows": self.table[:count].to_pylist()})
        return Post(f"{server.http.base_url}/v1/models/{self.name}/predict", body)

    def csv(self, server: Server) -> Post:
        return Post(self.rows(server, 0).url, csv_of(self.table), {"Content-Type": "text/csv"})

    def tensors(self, server: Server, count: int) -> Post:
        inputs = [
            tensor(name, [count], "BYTES" if isinstance(cells[0], str) else "FP64", cells)
            for name, cells in self.table[:count].to_pydict().items()
        ]
        url = f"{server.http.base_url}/v2/models/{self.name}/infer"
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

    def for_mlserver(self, url: str, count: int) -> Post:
        x = self.matrix[:count]
        output = "predict_proba" if self.case.train.shape.classes else "predict"
        inputs = [tensor("x", x.shape, "FP32", x.ravel().tolist())]
        body = orjson.dumps({"inputs": inputs, "outputs": [{"name": output}]})
        return Post(f"{url}/v2/models/{self.name}/infer", body)


def tensor(name: str, shape: Any, datatype: str, data: list[Any]) -> dict[str, Any]:
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def csv_of(table: pa.Table) -> bytes:
    pyarrow.csv.write_csv(table, file := BytesIO())
    return file.getvalue()


def run(options: Namespace) -> None:
    """`--peers` takes the parts to run: process, one, many, latency."""
    parts = options.peers or ["process", "one", "many", "latency"]
    cases = [load(name, options.data) for name in options.tables or TABLES.split()]
    if not all(cases) or not shutil.which("wrk"):
        print("\n### Serving\n\nabsent: it needs --data, and wrk on the path")
        return
    entries = [Entry(case, Cart(), tree.peer_tree(case)) for case in cases]
    entries += [
        Entry(case, forest.ours(case), forest.peer_forest("sklearn", case, options.threads))
        for case in cases
    ]
    if "process" in parts:
        in_process(entries, options)
    if parts == ["process"]:
        return
    with ExitStack() as stack:
        server = stack.enter_context(serving())
        peer = stack.enter_context(servers.mlserver({e.name: e.estimator for e in entries}))
        echo = stack.enter_context(servers.echo())
        server.wait_until_compiled()
        datasets = {case.name: server.upload(csv_of(case.train_table)) for case in cases}
        for entry in entries:
            submit(server, entry, datasets[entry.case.name], {"method": "holdout"}, wait=300)
        seconds = max(1, round(options.seconds))
        if "one" in parts:
            one_row(entries, server, peer, echo, seconds)
        if "many" in parts:
            many_rows(entries, server, peer, options.seconds / 2)
        if "latency" in parts:
            first = [entry for entry in entries if entry.case is cases[0]]
            latency(first, server, peer, datasets[cases[0].name], 2 * seconds)


def submit(server: Server, entry: Entry, dataset: str, validation: Any, wait: int) -> str:
    roles = entry.case.roles
    body = {"dataset": dataset, "target": roles.target, "task": roles.task}
    body |= {"features": list(roles.features), "validation": validation}
    body |= {"learner": entry.learner.model_dump(mode="json", by_alias=True)}
    job = server.call("POST", f"/v1/jobs/train?wait={wait}", json=body)
    if wait:
        server.call("PUT", f"/v1/aliases/{entry.name}", json={"model": job["result"]["model"]})
    return job["id"]


def summary(what: str, ratios: list[float], goal: str) -> None:
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\n{what}: geometric mean {mean:.3g}x, lowest {min(ratios):.3g}x ({goal}).")


def in_process(entries: list[Entry], options: Namespace) -> None:
    print(f"\n### {ROWS:,} rows in process: milliseconds on one thread\n")
    print("Ours is from typed columns to answers, with encoding and the checks for warnings.\n")
    heading(["Model", "Fityard", "scikit-learn", "ONNX Runtime", "Ratio"])
    ratios = []
    for entry in entries:
        schema, data, _ = encode_table(entry.case.train_table, entry.case.roles)
        model = entry.learner.fit(data, Run(threads=options.threads))
        predictor = Predictor(schema, entry.learner, model, Postprocessor(schema))
        x = entry.matrix.astype(np.float32, order="C")
        calls = [
            partial(predictor.answer_table, entry.table, Asking()),
            partial(entry.answer, x),
            partial(onnx_runtime(entry.export), x),
        ]
        with threadpool_limits(1):
            calls[0]()
            times = [best_of(call, options.seconds / 4)[0] for call in calls]
        ratios.append(min(times[1:]) / times[0])
        line([entry.name, *(f"{1000 * each:.3g}" for each in times), f"{ratios[-1]:.1f}x"])
    summary("Against the faster peer", ratios, "target 2x, floor 1x")


def one_row(
    entries: list[Entry], server: Server, peer: str | None, echo: str, seconds: int
) -> None:
    print(f"\n### One-row requests a second: one API process, {CONNECTIONS} connections\n")
    heading(["Model", "Fityard", "Fityard, /v2", "MLServer", "Ratio", "Echo", "Share of echo"])
    ratios: dict[str, list[float]] = {algorithm: [] for algorithm in TARGETS}
    shares = []

    def rate(post: Post) -> float:
        return servers.load(post, CONNECTIONS, seconds).rate

    for entry in entries:
        post = entry.rows(server, 1)
        ours, bare, v2 = map(rate, [post, post._replace(url=echo), entry.tensors(server, 1)])
        shares.append(ours / bare)
        theirs = ["absent", ""]
        if peer:
            other = rate(entry.for_mlserver(peer, 1))
            ratios[entry.learner.algorithm].append(ours / other)
            theirs = [f"{other:,.0f}", f"{ours / other:.1f}x"]
        line(
            [entry.name, f"{ours:,.0f}", f"{v2:,.0f}", *theirs, f"{bare:,.0f}", f"{shares[-1]:.0%}"]
        )
    for algorithm, target in TARGETS.items():
        summary(f"`{algorithm}` against MLServer", ratios[algorithm], f"target {target}x")
    summary("Against the echo", shares, "floor 0.7x")


def many_rows(entries: list[Entry], server: Server, peer: str | None, seconds: float) -> None:
    print(f"\n### {ROWS:,} rows over HTTP: milliseconds, without the client's own parsing\n")
    print("The ratio is of /v2 in JSON, the protocol that both speak.\n")
    heading(["Model", "Fityard, /v2", "/v2, binary", "JSON rows", "CSV", "MLServer", "Ratio"])
    ratios, as_rows, as_bytes = [], [], []
    for entry in entries:
        posts = [entry.tensors(server, ROWS), entry.binary(server)]
        posts += [entry.rows(server, ROWS), entry.csv(server)]
        posts += [entry.for_mlserver(peer, ROWS)] if peer else []
        times = []
        for post in posts:
            send(server.http, post)
            times.append(best_of(partial(send, server.http, post), seconds)[0])
        cells = [f"{1000 * each:.3g}" for each in times]
        if peer:
            ratios.append(times[-1] / times[0])
            as_bytes.append(times[-1] / times[1])
            as_rows.append(times[-1] / times[2])
        line([entry.name, *cells, *([f"{ratios[-1]:.1f}x"] if peer else ["absent", ""])])
    summary("/v2 against MLServer", ratios, "target 2x, floor 1x")
    summary("/v2 binary against MLServer", as_bytes, "which is sent JSON")
    summary("JSON rows against MLServer", as_rows, "each row repeats the names")


def send(http: httpx.Client, post: Post) -> None:
    http.post(post.url, content=post.body, headers=post.headers).raise_for_status()


def latency(
    entries: list[Entry], server: Server, peer: str | None, dataset: str, seconds: int
) -> None:
    print("\n### One row at a time: median and 99th percentile, in milliseconds\n")
    print("The job is Fityard's, on every core. The large requests go to the server timed.\n")
    heading(["Model", "Server", "Idle", "While a job trains", f"Beside {ROWS:,}-row requests"])
    for entry in entries:
        posts = {"Fityard": partial(entry.rows, server)}
        posts |= {"MLServer": partial(entry.for_mlserver, peer)} if peer else {}
        for name, post in posts.items():
            found: list[Load] = [servers.load(post(1), 1, seconds)]
            for busy in (training(server, entries[-1], dataset), repeating(post(ROWS))):
                with busy:
                    found.append(servers.load(post(1), 1, seconds))
            line([entry.name, name, *(f"{each.median:.2f}, {each.p99:.2f}" for each in found)])


@contextmanager
def training(server: Server, entry: Entry, dataset: str) -> Iterator[None]:
    job = f"/v1/jobs/{submit(server, entry, dataset, {'method': 'kfold', 'folds': 100}, wait=0)}"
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

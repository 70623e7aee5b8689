"""Schemathesis over the whole OpenAPI document: no 500, and no answer outside the schema.

Made-up requests seldom get past a 404 or their first wrong field. So each is also taken apart, and
its fields are tried one at a time in a request that works: the document's example, with real ids.
"""

import json
import os
from contextlib import suppress

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode, checks
from schemathesis.core.failures import FailureGroup

from service.openapi.examples import ALIAS, DATASET
from tests.service.conftest import empty_database
from tests.service.support import PENGUINS

EXAMPLES = int(os.environ.get("FITYARD_TEST_EXAMPLES", 4))
"""For each route, this many valid requests and as many invalid ones. Raise it to look harder."""
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
C45 = {"algorithm": "c45"}


def generated(operation):
    cases = []
    for mode in GenerationMode:

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(operation.as_strategy(generation_mode=mode))
        def collect(case):
            cases.append(case)

        with suppress(Unsatisfiable):  # a route that takes nothing cannot be sent anything wrong
            collect()
    return cases


class Site:
    """A server with things in it, and no worker to spend time on made-up jobs."""

    def __init__(self, start, url):
        self.server = server = start("--workers", "0", database_url=url, max_queued_jobs=10**6)
        worker = start("worker", database_url=url)
        self.dataset = server.upload()
        server.train(self.dataset, learner=C45, alias=ALIAS)
        job = server.job(server.submit(self.dataset, learner=C45, alias=ALIAS), wait=300)
        self.job, self.model = job["id"], job["result"]["model"]
        self.file = server.http.get(f"/v1/models/{self.model}/download").content
        worker.stop()

    def working(self, operation):
        """The parts of a request that succeeds."""
        path = operation.path
        real = {"id": self.job, "ref": self.model, "name": ALIAS, "version": self.model}
        if "datasets" in path:
            real["id"] = self.server.upload() if operation.method == "delete" else self.dataset
        elif path.endswith("cancel"):
            real["id"] = self.server.submit(self.dataset, learner=C45)
        elif operation.method == "delete" and "models" in path:  # one that no alias holds
            real["ref"] = self.server.http.post("/v1/models/import", content=self.file).json()["id"]
        parts = {"path_parameters": {p.name: real[p.name] for p in operation.path_parameters}}
        plain = operation.schema[path.replace("/versions/{version}/infer", "/infer")]
        content = plain[operation.method].definition.raw.get("requestBody", {}).get("content", {})
        if "application/octet-stream" in content:
            body = PENGUINS if "datasets" in path else self.file
            return parts | {"body": body, "media_type": "application/octet-stream"}
        if content:
            first = next(iter(content["application/json"].get("examples", {}).values()), {})
            body = json.loads(json.dumps(first.get("value", {})).replace(DATASET, self.dataset))
            return parts | {"body": body, "media_type": "application/json"}
        return parts

    def requests(self, operation, cases):
        working = self.working(operation)
        yield operation.Case(**working)
        for case in cases:
            yield case
            changes = [{"query": {name: value}} for name, value in (case.query or {}).items()]
            changes += [{"headers": dict(case.headers)}] if case.headers else []
            if isinstance(case.body, dict) and isinstance(working.get("body"), dict):
                changes += [{"body": working["body"] | {k: v}} for k, v in case.body.items()]
            yield from (operation.Case(**working | change) for change in changes)

    def check(self, operation, cases, session):
        """What is wrong with the answers."""
        for number, case in enumerate(self.requests(operation, cases)):
            if "wait" in (case.query or {}):  # with no worker, it would wait all that time
                case.query.pop("wait")
            answer = case.call(base_url=self.server.url, session=session, timeout=320)
            if number == 0 and answer.status_code >= 300:
                yield f"{operation.label} was not reached: {answer.text}"
            try:
                case.validate_response(answer, checks=CHECKS)
            except FailureGroup as failures:
                yield failures.message


def test_no_request_gets_a_500_or_an_answer_outside_the_schema(start, tmp_path):
    """On Postgres, which refuses more than SQLite does: a NUL in text, for one."""
    with empty_database("postgres", tmp_path) as postgres, requests.Session() as session:
        session.trust_env = False
        site = Site(start, postgres)
        document = site.server.http.get("/openapi.json").json()
        operations = [
            each.ok() for each in schemathesis.openapi.from_dict(document).get_all_operations()
        ]
        assert len(operations) == sum(map(len, document["paths"].values()))
        operations.sort(key=lambda each: each.method == "delete")
        faults = []
        for operation in operations:
            faults += site.check(operation, generated(operation), session)
    assert not faults, "\n".join(faults)

"""/docs as the front door: its document, its examples, and the page in a real browser."""

import json
import re

import pytest

from core.learners import LEARNERS
from service.jobs.kinds import KINDS
from service.openapi.examples import ALIAS, DATASET
from service.openapi.outline import TAGS, TITLES
from tests.service.browser import watched_page
from tests.service.support import PENGUINS
from tests.service.terminal import on_sqlite


@pytest.fixture
def document(server):
    return server.http.get("/openapi.json").json()


def operations(document):
    return {
        operation["operationId"]: operation | {"method": method, "path": path}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def examples(operation):
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    return {key: each["value"] for key, each in body.get("examples", {}).items()}


def within(node, document, seen):
    """Every object inside `node`, through references too."""
    if isinstance(node, dict):
        yield node
        name = node.get("$ref", "").rpartition("/")[2]
        if name and name not in seen:
            seen.add(name)
            yield from within(document["components"]["schemas"][name], document, seen)
    if isinstance(node, dict | list):
        for each in node.values() if isinstance(node, dict) else node:
            yield from within(each, document, seen)


def gaps(name, schema, required):
    choices = schema.get("anyOf", [schema])
    if "const" in schema or schema.get("format") == "binary":  # the operation describes its file
        return
    if not schema.get("description"):
        yield f"{name} has no description"
    nullable = any(each.get("type") == "null" for each in choices)  # FastAPI drops `default: null`
    told = "default" in schema or "by default" in (schema.get("description") or "").lower()
    if not (required or nullable or told):
        yield f"{name} has no default"
    numbers = [each for each in choices if each.get("type") in ("integer", "number")]
    is_label = any(each.get("type") == "boolean" for each in choices)
    if not is_label and any(not {"minimum", "exclusiveMinimum"} & set(each) for each in numbers):
        yield f"{name} has no range"


@on_sqlite
def test_everything_that_can_be_sent_is_described(document):
    found, seen = [], set()
    for name, operation in operations(document).items():
        if not operation.get("description"):
            found.append(f"{name} has no docstring")
        for each in operation.get("parameters", []):
            schema = each["schema"] | {"description": each.get("description")}
            found += gaps(f"{name}: {each['name']}", schema, each.get("required"))
        for node in within(operation.get("requestBody"), document, seen):
            for field, schema in node.get("properties", {}).items():
                required = field in node.get("required", [])
                found += gaps(f"{node.get('title', name)}.{field}", schema, required)
    assert {"TrainRequest", "C45"} <= seen
    assert found == []
    assert {"Bagging", "Learner"} <= seen  # each under one name, or client generators drop them


@on_sqlite
def test_every_operation_has_its_title_and_its_place(document):
    found = operations(document)
    assert sorted(found) == sorted(TITLES)
    assert len(found) == sum(map(len, document["paths"].values()))
    assert list(dict.fromkeys(each["tags"][0] for each in found.values())) == list(TAGS)


@on_sqlite
def test_refusals_are_declared_as_they_are_given(server, document):
    refusals = 0
    for operation in operations(document).values():
        for headers in ({}, {"Origin": "http://elsewhere.example"}):
            path = re.sub(r"{\w+}", "absent", operation["path"])
            answer = server.http.request(operation["method"], path, headers=headers)
            declared = operation["responses"][str(answer.status_code)]
            if answer.is_error:
                schema = declared["content"][answer.headers["content-type"]]["schema"]
                shape = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
                assert set(shape["required"]) <= set(answer.json()), operation["operationId"]
                refusals += 1
            elif headers:
                assert operation["security"] == []
    assert refusals > len(TITLES)


@on_sqlite
def test_every_example_runs(server, document):
    found = operations(document)
    trained = {
        each.get("learner", {}).get("algorithm")
        for each in examples(found["submit_train"]).values()
    }
    assert trained >= {kind.model_fields["algorithm"].default for kind in LEARNERS}
    assert [kind for kind in KINDS if not examples(found[f"submit_{kind}"])] == []
    assert [
        name for name, each in document["components"]["schemas"].items() if "examples" in each
    ] == []

    dataset = server.upload(server.http.get("/docs/penguins.csv").content)
    for name, operation in found.items():
        path = operation["path"].format(id="", ref=ALIAS, name="another", version="1")
        query = {"wait": 300} if name.startswith("submit_") else {}
        for key, body in examples(operation).items():
            content = json.dumps(body).replace(DATASET, dataset)
            answer = server.http.request(operation["method"], path, content=content, params=query)
            assert answer.is_success, (name, key, answer.text)
            assert not query or answer.json()["status"] == "succeeded", (name, key, answer.text)


@on_sqlite
def test_a_browser_does_the_main_job_through_the_docs_alone(server):
    def step(title):
        link = page.locator(f".info a:text-is('{title}')")
        link.click()
        form = page.locator(link.get_attribute("href"))
        form.get_by_text(title).click()
        return form

    def execute(form):
        with page.expect_response("**/v1/**", timeout=120_000) as answered:
            form.locator("button.execute").click()
        assert answered.value.ok, answered.value.text()
        assert answered.value.request.headers["authorization"] == "Bearer open sesame"
        return answered.value.json()

    with watched_page(server) as page:
        page.goto(server.url)
        page.click(".auth-wrapper button.authorize")
        page.fill(".auth-container input", "open sesame")
        page.click(".auth-btn-wrapper button.authorize")
        page.click(".auth-btn-wrapper button.btn-done")

        with page.expect_download() as download:
            page.click("text=these penguins")
        assert download.value.path().read_bytes() == PENGUINS
        form = step("Upload a table")
        form.locator("input[type=file]").set_input_files(download.value.path())
        dataset = execute(form)["id"]

        form = step("Train a model")
        body = form.locator("textarea")
        body.fill(body.input_value().replace(DATASET, dataset))
        assert execute(form)["status"] == "succeeded"
        verdict = execute(step("See how good a model is"))["verdict"]
        assert execute(step("Predict some rows"))["predictions"][0]["value"] == "Chinstrap"

        page.goto(page.locator("text=its report").evaluate("link => link.href"))
        assert verdict in page.inner_text("body")
    assert page.errors == []
    assert [url for url in page.asked if not url.startswith(server.url)] == []

"""What the OpenAPI document and the page at /docs say beyond the routes themselves."""

from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Response

from service.openapi.errors import declare_errors
from service.openapi.examples import ALIAS, DATASET, add_examples
from service.openapi.outline import TAGS, TITLES
from service.openapi.recursion import simplified

EXAMPLE_TABLE = "/docs/penguins.csv"


def _step(tag: str, operation: str) -> str:
    """Not a Markdown link, which the page would open in a new tab, without the key."""
    return f'<a href="#operations-{tag}-{operation}" target="_self">{TITLES[operation]}</a>'


DESCRIPTION = f"""Train models on tables, and get their predictions. To try it here, open each step,
fill it in and press **Execute**.

1. {_step("datasets", "upload_dataset")}, your own or [these penguins]({EXAMPLE_TABLE[1:]}).
   Copy the `id` from the answer.
2. {_step("jobs", "submit_train")}: put that id in place of `{DATASET}`, and name the `target`
   column. The example calls its model `{ALIAS}`.
3. {_step("models", "get_model")} in its `verdict`, or open [its report](v1/models/{ALIAS}/report).
4. {_step("predictions", "predict")}. For a table of your own, start from the model's
   `example_request`.

If the service has keys, press **Authorize** first, and fetch reports with `fityard report`. A
refusal has a stable `code`, and a `detail` that says what would work.
"""

_PAGE = {
    "tryItOutEnabled": True,
    "defaultModelsExpandDepth": 0,
    "showCommonExtensions": True,  # each parameter's range
    "displayRequestDuration": True,
}
_KEY = {"type": "http", "scheme": "bearer", "description": "An API key, without the word Bearer."}
_NAMED = {
    "id": "The id that was given when it was made.",
    "ref": "A model's id (`mdl_...`), or an alias.",
    "name": "The alias.",
}


def complete_openapi(app: FastAPI, guarded: bool) -> None:
    """Add what the routes do not show, because the guard and the error handlers supply it."""
    from_routes = app.openapi
    app.swagger_ui_parameters = (app.swagger_ui_parameters or {}) | _PAGE
    app.add_api_route(EXAMPLE_TABLE, _example_table, include_in_schema=False)

    @cache
    def openapi() -> dict[str, Any]:
        document = simplified(from_routes())
        document["tags"] = [{"name": name, "description": text} for name, text in TAGS.items()]
        document["components"]["securitySchemes"] = {"key": _KEY}
        document["security"] = [{"key": []}] if guarded else [{}, {"key": []}]
        paths, document["paths"] = document["paths"], {}
        operations = [(path, *each) for path, methods in paths.items() for each in methods.items()]
        for path, method, operation in sorted(operations, key=lambda each: _rank(each[2])):
            document["paths"].setdefault(path, {})[method] = operation
            operation["summary"] = TITLES.get(operation["operationId"], operation["summary"])
            for parameter in operation.get("parameters", []):
                if parameter["in"] == "path" and parameter["name"] in _NAMED:
                    parameter.setdefault("description", _NAMED[parameter["name"]])
            declare_errors(document, method, path, operation)
            add_examples(operation)
            _name_body(document, operation)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _rank(operation: dict[str, Any]) -> int:
    """An operation without a title comes last."""
    return [*TITLES, operation["operationId"]].index(operation["operationId"])


def _name_body(document: dict[str, Any], operation: dict[str, Any]) -> None:
    """A route that parses its own body spells its schema out. Generated clients need a name."""
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    if "properties" in (schema := body.get("schema", {})):
        document["components"]["schemas"][schema["title"]] = schema
        body["schema"] = {"$ref": f"#/components/schemas/{schema['title']}"}


def _example_table() -> Response:
    table = files("service").joinpath("example/penguins.csv").read_bytes()
    return Response(table, media_type="text/csv", headers={"Content-Disposition": "attachment"})

"""What the OpenAPI document says beyond the routes."""

from typing import Any

from fastapi import FastAPI

from service.web.problems import Problem

DESCRIPTION = """Train models on tables, and get their predictions.

1. `POST /v1/datasets` with a file.
2. `POST /v1/jobs/train?wait=60` with the dataset's id and a target column.
3. `GET /v1/models/{ref}` for the model's figures and an example request.
4. `POST /v1/models/{ref}/predict`.
"""


def complete_openapi(app: FastAPI, guarded: bool) -> None:
    """Add what the routes do not show, because the guard and the error handlers supply it."""
    from_routes = app.openapi

    def openapi() -> dict[str, Any]:
        document = from_routes()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        if guarded:
            document["components"]["securitySchemes"] = {
                "key": {"type": "http", "scheme": "bearer"}
            }
            document["security"] = [{"key": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]

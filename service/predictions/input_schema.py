"""A JSON Schema of one model's requests, for validators, form builders and code generators."""

from typing import Any

from core.answers import Asking
from core.data.schema import Feature
from service.models.cache import Served

_MOST_LABELS = 1000


def request_schema(served: Served, most_rows: int, example: dict[str, Any]) -> dict[str, Any]:
    """It describes plain JSON. What would only be flagged, such as a new label, is valid."""
    schema = served.predictor.schema
    row = {
        "type": "object",
        "properties": {feature.name: _cell(feature) for feature in schema.features},
    }
    complete = {"items": {"required": list(row["properties"])}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"Rows for predicting {schema.target}",
        "description": f"A body for POST /v1/models/{served.id}/predict.",
        "type": "object",
        "properties": {
            "rows": {"type": "array", "items": row, "maxItems": most_rows},
            **Asking.model_json_schema()["properties"],
        },
        "required": ["rows"],
        "additionalProperties": False,
        "if": {"properties": {"allow_absent": {"const": True}}, "required": ["allow_absent"]},
        "else": {"properties": {"rows": complete}},
        "examples": [example],
    }


def _cell(feature: Feature) -> dict[str, Any]:
    match feature.spelling.type:
        case "number":
            seen = "From {:g} to {:g} in training.".format(*feature.range) if feature.range else ""
            return {"type": ["number", "null"], "description": seen or "Empty in training."}
        case "boolean":
            return {"type": ["boolean", "null"]}
        case "date":
            return {
                "type": ["string", "null"],
                "pattern": r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$",
                "description": "A date in ISO 8601, with or without a time.",
            }
    return {
        "type": ["string", "null"],
        "description": f"One of {len(feature.categories):,} labels. Any other counts as unknown.",
        "examples": feature.categories[:_MOST_LABELS],
    }

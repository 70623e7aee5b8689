"""The refusals that each operation can give."""

from typing import Any

from service.web.problems import MEDIA_TYPE, InferenceError, Problem
from service.web.scopes import is_inference, scopes_for

_CONFLICTS = {
    "delete_dataset": "A job that is still open needs the dataset.",
    "delete_model": "An alias points at the model, or a job that is still open needs it.",
    "cancel_job": "The job has already succeeded or failed.",
    "delete_job": "The job is still open.",
    "put_alias": "The model is unlike the present one, and `force` is not set.",
    "roll_back_alias": "There is no model to go back to, or it is unlike the present one.",
}


def declare_errors(document: dict[str, Any], method: str, path: str, operation: Any) -> None:
    """In place of any that FastAPI supposes. A route's own are kept."""
    name, has_body = operation["operationId"], "requestBody" in operation
    submits, guarded = name.startswith("submit_"), bool(scopes_for(method.upper(), path))
    reasons = {
        "401": guarded and "The key is missing or wrong.",
        "403": guarded and "The key may not do this, or a foreign web page sent the request.",
        "404": ("{" in path or submits) and "Something that the request names does not exist.",
        "409": _CONFLICTS.get(name),
        "413": has_body and "The request is past a limit, whose setting `detail` names.",
        "422": (has_body or "parameters" in operation)
        and "The request cannot be used; `detail` names the field and what would work.",
        "429": submits and "Too many jobs are queued. Try again after `Retry-After` seconds.",
        "503": not path.endswith("/live") and "The database does not answer. Try again.",
        "default": "Any other failure.",
    }
    if not guarded:
        operation["security"] = []
    shape, media_type = (
        (InferenceError, "application/json") if is_inference(path) else (Problem, MEDIA_TYPE)
    )
    document["components"]["schemas"].setdefault(shape.__name__, shape.model_json_schema())
    content = {media_type: {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}}
    declared = {
        status: {"description": reason, "content": content}
        for status, reason in reasons.items()
        if reason
    }
    own = {status: each for status, each in operation["responses"].items() if status.isdigit()}
    operation["responses"] = dict(sorted((declared | own).items()))

"""What a key must allow for a request. Rules, not a list of routes: a new route is guarded."""

import re

DOCS_FILES = "/docs/files"

_PUBLIC = re.compile(
    rf"/|(/v2)?/health/(live|ready)|/docs(/penguins\.csv)?|/openapi\.json|{DOCS_FILES}/\w[\w.-]*",
)
_PREDICTION = re.compile(r"/v1/models/[^/]+/predict|/v2/models/[^/]+(/versions/[^/]+)?/infer")


def is_inference(path: str) -> bool:
    """Whether the path belongs to the Open Inference Protocol."""
    return path == "/v2" or path.startswith("/v2/")


def scopes_for(method: str, path: str) -> tuple[str, ...]:
    """Any one of these will do. None at all: the route is public."""
    if method not in ("GET", "HEAD"):
        return ("predict",) if method == "POST" and _PREDICTION.fullmatch(path) else ("write",)
    if _PUBLIC.fullmatch(path):
        return ()
    # The protocol's clients ask for a model's metadata and readiness before they predict.
    return ("predict", "read") if is_inference(path) else ("read",)

"""Requests that run as they stand on the example table, once its id is filled in."""

from inspect import getdoc
from typing import Any

from core.learners import LEARNERS

DATASET, ALIAS = "ds_...", "penguins"

_SPECIES = {"dataset": DATASET, "target": "species"}
_MASS = {"dataset": DATASET, "target": "body_mass_g"}
_PENGUIN = {
    "island": "Dream",
    "bill_length_mm": 50.5,
    "bill_depth_mm": 19.6,
    "flipper_length_mm": 201,
    "body_mass_g": 4050,
    "sex": "male",
    "year": 2007,
}
_TENSORS = [
    {
        "name": name,
        "shape": [1],
        "datatype": "BYTES" if isinstance(cell, str) else "FP64",
        "data": [cell],
    }
    for name, cell in _PENGUIN.items()
]

Examples = dict[str, tuple[str, dict[str, Any]]]
"""By key: a title and a body."""


def _each_learner() -> Examples:
    examples: Examples = {}
    for kind in LEARNERS:
        name = kind.model_fields["algorithm"].default
        table = _SPECIES if "classification" in kind.tasks else _MASS
        summary = (getdoc(kind) or "").partition("\n")[0]
        examples[name] = (f"{name}: {summary}", table | {"learner": {"algorithm": name}})
    return examples


_FIRST = {"algorithm": LEARNERS[0].model_fields["algorithm"].default}
_BODIES: dict[str, Examples] = {
    "submit_train": {
        "auto": ("The best that 5 seconds can find", _SPECIES | {"alias": ALIAS, "time_limit": 5}),
        **_each_learner(),
    },
    "submit_compare": {"default": ("The usual three learners", _SPECIES)},
    "submit_tune": {"default": ("Eight settings", _SPECIES | {"learner": _FIRST, "trials": 8})},
    "submit_evaluate": {"one": ("One model", {"models": [ALIAS], "dataset": DATASET})},
    "submit_predict": {
        "keep": ("With a column kept", {"model": ALIAS, "dataset": DATASET, "keep": ["island"]})
    },
    "submit_bootstrap": {
        "median": (
            "A column's median",
            {"dataset": DATASET, "column": "body_mass_g", "statistic": "median"},
        ),
        "prediction": (
            "A learner's prediction",
            _SPECIES | {"learner": _FIRST, "rows": [_PENGUIN], "replicates": 50},
        ),
    },
    "submit_traits": {"one": ("One learner", _SPECIES | {"learners": [_FIRST]})},
    "predict": {
        "plain": ("One row", {"rows": [_PENGUIN]}),
        "explained": (
            "With its likely labels, and reasons",
            {"rows": [_PENGUIN], "interval": 0.9, "explain": True},
        ),
    },
    "infer": {"one": ("One row", {"inputs": _TENSORS})},
    "put_alias": {"same": ("Where another alias points", {"model": ALIAS})},
}
_PARAMETERS = {"ref": ALIAS, "wait": 60}


def add_examples(operation: dict[str, Any]) -> None:
    for parameter in operation.get("parameters", []):
        if parameter["name"] in _PARAMETERS:
            parameter["example"] = _PARAMETERS[parameter["name"]]
    if examples := _BODIES.get(operation["operationId"]):
        operation["requestBody"]["content"]["application/json"]["examples"] = {
            key: {"summary": title, "value": body} for key, (title, body) in examples.items()
        }

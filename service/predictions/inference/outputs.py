"""Answers as output tensors, in JSON or as bytes."""

from typing import Any, NamedTuple

import numpy as np
import orjson
from fastapi import Response

from core.answers import Answers
from core.arrays import Array
from core.data.schema import Schema
from core.errors import InvalidInput, nearest
from service.predictions.inference.schemas import (
    HEADER_LENGTH,
    Datatype,
    InferenceRequest,
    WantedOutput,
)

_DATATYPES: dict[str, Datatype] = {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}


class _Output(NamedTuple):
    values: Array
    columns: dict[str, Any] | None = None
    """Says what the columns of a matrix are."""


def label_array(schema: Schema) -> Array:
    """The values that `value` takes, in the type of its tensor."""
    is_text = any(isinstance(label, str) for label in schema.classes)
    return np.array(schema.classes, object if is_text else None)


def describe(name: str, values: Array, columns: dict[str, Any] | None = None) -> dict[str, Any]:
    datatype = _DATATYPES[values.dtype.kind]
    # A parameter cannot be a list. MLServer's clients choose their codec by `content_type`.
    parameters: dict[str, Any] = {"content_type": "str" if datatype == "BYTES" else "np"}
    for key, names in (columns or {}).items():
        parameters[key] = orjson.dumps(names).decode()
    return {"name": name, "datatype": datatype, "shape": values.shape, "parameters": parameters}


def write_response(head: dict[str, Any], asked: InferenceRequest, answers: Answers) -> Response:
    usual = _usual_outputs(answers)
    all_binary = (asked.parameters or {}).get("binary_data_output") is True
    outputs, tails = [], []
    for wanted in asked.outputs or [WantedOutput(name=name) for name in usual]:
        values, columns = usual.get(wanted.name) or _other_output(wanted.name, answers, usual)
        output = describe(wanted.name, values, columns)
        if (wanted.parameters or {}).get("binary_data", all_binary):
            tails.append(_as_bytes(values))
            output["parameters"]["binary_data_size"] = len(tails[-1])
        else:
            output["data"] = values.tolist() if values.dtype == object else values.ravel()
        outputs.append(output)
    if answers.rule:
        head = head | {"parameters": {"rule": answers.rule.text}}
    content = orjson.dumps(head | {"outputs": outputs}, option=orjson.OPT_SERIALIZE_NUMPY)
    if not tails:
        return Response(content, media_type="application/json")
    headers = {HEADER_LENGTH: str(len(content))}
    return Response(b"".join([content, *tails]), 200, headers, "application/octet-stream")


def _usual_outputs(answers: Answers) -> dict[str, _Output]:
    schema, classes = answers.schema, {"classes": answers.schema.classes}
    if answers.chosen is None:
        outputs = {"value": _Output(answers.outputs[:, 0])}
    else:
        outputs = {
            "value": _Output(label_array(schema)[answers.chosen]),
            "probabilities": _Output(answers.outputs, classes),
        }
    if answers.limits is not None:
        outputs["low"], outputs["high"] = map(_Output, answers.limits.T)
    if answers.sets is not None:
        outputs["labels"] = _Output(np.array(answers.label_texts(answers.sets), object))
    if answers.explanation:
        shares, features = answers.explanation.shares, [each.name for each in schema.features]
        outputs["base"] = _Output(shares[:, 0])
        outputs["contributions"] = _Output(shares[:, 1:], {"features": features})
    if answers.warnings:
        outputs["warnings"] = _warnings(answers)
    return outputs


def _other_output(name: str, answers: Answers, usual: dict[str, _Output]) -> _Output:
    """One flat column, as a data frame wants it."""
    if name == "warnings":
        return _warnings(answers)
    columns = answers.columns()
    if name not in columns:
        known = {*usual, *columns}
        raise InvalidInput(
            "unknown_output",
            f"There is no output {name[:200]!r}.{nearest(name, known)} This request has "
            f"{', '.join(usual)}.",
        )
    return _Output(columns[name].to_numpy())


def _warnings(answers: Answers) -> _Output:
    return _Output(np.array([text or "" for text in answers.warning_texts()], object))


def _as_bytes(values: Array) -> bytes:
    if values.dtype != object:
        return values.tobytes()
    texts = values.tolist()
    encoded = {text: text.encode() for text in set(texts)}
    framed = {text: len(raw).to_bytes(4, "little") + raw for text, raw in encoded.items()}
    return b"".join(map(framed.__getitem__, texts))

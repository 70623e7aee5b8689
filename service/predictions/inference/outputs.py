"""Answers as output tensors, in JSON or as bytes."""

from typing import Any

import numpy as np
import orjson
from fastapi import Response

from core.answers import Answers
from core.arrays import Array
from core.data.schema import Schema
from core.errors import InvalidInput, nearest
from service.predictions.inference.schemas import HEADER_LENGTH, Datatype, InferenceRequest

_DATATYPES: dict[str, Datatype] = {"b": "BOOL", "i": "INT64", "f": "FP64", "O": "BYTES"}


def label_array(schema: Schema) -> Array:
    """The values that `value` takes, in the type of its tensor."""
    is_text = any(isinstance(label, str) for label in schema.classes)
    return np.array(schema.classes, object if is_text else None)


def describe(name: str, values: Array, schema: Schema) -> dict[str, Any]:
    datatype = _DATATYPES[values.dtype.kind]
    # A parameter cannot be a list. MLServer's clients choose their codec by `content_type`.
    parameters = {"content_type": "str" if datatype == "BYTES" else "np"}
    if name == "probabilities":
        parameters["classes"] = orjson.dumps(schema.classes).decode()
    elif name == "contributions":
        parameters["features"] = orjson.dumps(list(schema.by_name)).decode()
    return {"name": name, "datatype": datatype, "shape": values.shape, "parameters": parameters}


def write_response(head: dict[str, Any], asked: InferenceRequest, answers: Answers) -> Response:
    wanted = {each.name: each.parameters for each in asked.outputs or ()}
    all_binary = (asked.parameters or {}).get("binary_data_output") is True
    outputs, tails = [], []
    for name, values in _outputs(answers, list(wanted)).items():
        output = describe(name, values, answers.schema)
        if (wanted.get(name) or {}).get("binary_data", all_binary):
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


def _outputs(answers: Answers, wanted: list[str]) -> dict[str, Array]:
    """The usual ones, unless some are wanted. Those may be flat columns, as for a data frame."""
    if answers.chosen is None:
        usual = {"value": answers.outputs[:, 0]}
    else:
        values = label_array(answers.schema)[answers.chosen]
        usual = {"value": values, "probabilities": answers.outputs}
    usual |= answers.additions()
    if answers.explanation:
        usual["contributions"] = answers.explanation.shares[:, 1:]
    if answers.warnings or "warnings" in wanted:
        usual["warnings"] = texts = np.full(len(answers.outputs), "", object)
        for row, notices in answers.warnings.items():
            texts[row] = " ".join(
                f"{each.column}: {each.message}" if each.column else each.message
                for each in notices
            )
    known = answers.columns() | usual if wanted - usual.keys() else usual
    for name in wanted:
        if name not in known:
            raise InvalidInput(
                "unknown_output",
                f"There is no output {name[:200]!r}.{nearest(name, {*known, 'warnings'})} This "
                f"request has {', '.join(usual)}.",
            )
    return {name: known[name] for name in wanted or usual}


def _as_bytes(values: Array) -> bytes:
    if values.dtype != object:
        return values.tobytes()
    texts = values.tolist()
    encoded = {text: text.encode() for text in set(texts)}
    framed = {text: len(raw).to_bytes(4, "little") + raw for text, raw in encoded.items()}
    return b"".join(map(framed.__getitem__, texts))

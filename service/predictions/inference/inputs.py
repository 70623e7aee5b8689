"""Input tensors, as JSON or as bytes, to the columns that a predictor answers."""

from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import simdjson
from msgspec import Raw

from core.arrays import Array, Floats
from core.data.arrow import framed_texts
from core.data.cells import Column
from core.data.rows import FEW_ROWS, tidy_names
from core.data.schema import Feature, Schema
from core.errors import InvalidInput
from service.predictions.inference.body import parsed
from service.predictions.inference.schemas import Input
from service.predictions.pacing import give_way

_DTYPES = {
    "BOOL": "u1",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_NARROW = ("FP16", "FP32")
_MANY_ROWS = 256


def count_rows(inputs: list[Input], schema: Schema) -> int:
    """The one length of the features' tensors.

    A tensor is renamed if its name is a feature's but for padding, as a data frame keeps it.
    """
    features = schema.by_name
    if absent := features.keys() - [tensor.name for tensor in inputs]:
        tidied = tidy_names([tensor.name for tensor in inputs])
        for tensor in inputs:
            if tidied[tensor.name] in absent:
                tensor.name = tidied[tensor.name]
    if not (used := [tensor for tensor in inputs if tensor.name in features]):
        raise InvalidInput(
            "absent_feature",
            f"No input is named after a feature, such as {min(features)!r}. Send one tensor for "
            "each feature, as the model's metadata lists them.",
        )
    first, seen = used[0], set()
    for tensor in used:
        name, shape = tensor.name, tensor.shape
        if name in seen:
            raise _invalid(tensor, "is sent twice")
        seen.add(name)
        if len(shape) != 1 and shape[1:] != [1]:
            raise _invalid(tensor, f"has the shape {shape[:5]}, but must be [N] or [N, 1]")
        if shape[0] != first.shape[0]:
            raise _invalid(tensor, f"has {shape[0]} rows, but {first.name!r} has {first.shape[0]}")
    return first.shape[0]


def read_inputs(inputs: list[Input], schema: Schema, tail: memoryview) -> dict[str, Column]:
    """`tail` is what follows the JSON: the binary tensors, in their order."""
    columns: dict[str, Column] = {}
    features = schema.by_name
    for tensor in inputs:
        raw = None
        if tensor.parameters and (size := tensor.parameters.get("binary_data_size")) is not None:
            if type(size) is not int or not 0 <= size <= len(tail):
                raise _invalid(
                    tensor,
                    f"has a binary_data_size that is not within the {len(tail):,} bytes left after "
                    "the JSON, whose length Inference-Header-Content-Length gives",
                )
            raw, tail = tail[:size], tail[size:]
        if (feature := features.get(tensor.name)) is None:
            columns[tensor.name] = []  # a misspelt name is then suggested
        elif raw is not None:
            cells = _texts(tensor, raw) if tensor.datatype == "BYTES" else _values(tensor, raw)
            # Only Arrow's numbers can be dates, as a file's 20240131 is.
            is_few = len(cells) <= FEW_ROWS and feature.spelling.type != "date"
            columns[tensor.name] = cells.tolist() if is_few else pa.array(cells)
        elif tensor.shape[0] < _MANY_ROWS:
            columns[tensor.name] = _listed(tensor)
        else:
            columns[tensor.name] = _at_once(tensor, feature) or _listed(tensor)
            give_way()
    if tail:
        raise InvalidInput("invalid_tensor", f"{len(tail):,} bytes follow the last binary tensor.")
    return columns


def _at_once(tensor: Input, feature: Feature) -> pa.Array | None:
    """A flat list of numbers alone, or of texts, without a Python object for each cell."""
    if type(tensor.data) is not Raw or _is_nested_json(tensor):
        return None
    text, column = bytes(tensor.data), None
    if text.rfind(b"[") != 0:
        return None
    with suppress(TypeError, ValueError, RuntimeError):
        if feature.spelling.type == "number":
            cells: Any = simdjson.Parser().parse(text)
            numbers = np.frombuffer(cells.as_buffer(of_type="d"))
            column = pa.array(_narrowed(tensor, numbers) if tensor.datatype in _NARROW else numbers)
        elif feature.spelling.type == "category":
            # Cut at each comma. One within a text leaves parts that are no JSON by themselves.
            parts = pc.split_pattern(pa.array([text[1:-1]]), ",").values.dictionary_encode()
            labels = orjson.loads(b"[%b]" % b",".join(parts.dictionary.to_pylist()))
            if len(labels) == len(parts.dictionary):
                column = pa.DictionaryArray.from_arrays(parts.indices, pa.array(labels, "string"))
    return column if column and len(column) == tensor.shape[0] else None


def _is_nested_json(tensor: Input) -> bool:
    """MLServer sends a column of mixed types with each cell as a JSON text."""
    return bool(tensor.parameters and tensor.parameters.get("content_type") == "pd_json")


def _listed(tensor: Input) -> list[Any]:
    data = tensor.data
    cells = parsed(bytes(data), tensor.name) if type(data) is Raw else data
    if not isinstance(cells, list):
        raise _invalid(tensor, "needs a list as its data")
    if cells and type(cells[0]) is list:
        cells = [row[0] if type(row) is list and len(row) == 1 else row for row in cells]
    if len(cells) != tensor.shape[0]:
        raise _invalid(tensor, f"has {len(cells):,} values, but its shape is {tensor.shape}")
    if _is_nested_json(tensor):
        try:
            return [orjson.loads(cell) for cell in cells]
        except orjson.JSONDecodeError:
            raise _invalid(tensor, "is marked pd_json, but holds other text than JSON") from None
    if tensor.datatype not in _NARROW:
        return cells
    wide = np.array([x if type(x) in (int, float) and abs(x) < 1e300 else 0 for x in cells], float)
    meant = _narrowed(tensor, wide)
    for row in np.flatnonzero(meant != wide).tolist():
        cells[row] = meant.item(row)
    return cells


def _narrowed(tensor: Input, wide: Floats) -> Floats:
    """Clients widen a float32 before they write it as JSON: 0.1 comes as 0.10000000149."""
    with np.errstate(over="ignore"):
        narrow = wide.astype(_DTYPES[tensor.datatype])
    return np.where(narrow == wide, _as_written(narrow), wide)


def _values(tensor: Input, raw: memoryview) -> Array:
    dtype = np.dtype(_DTYPES[tensor.datatype])
    if len(raw) != tensor.shape[0] * dtype.itemsize:
        raise _invalid(tensor, f"has {len(raw):,} bytes, which do not fit its shape and datatype")
    values: Array = np.frombuffer(raw, dtype).copy()  # aligned
    if tensor.datatype in _NARROW:
        return _as_written(values)
    return values != 0 if tensor.datatype == "BOOL" else values


def _as_written(narrow: Array) -> Floats:
    """By way of text, a float32's 0.1 is the 0.1 of a CSV, and on the same side of every cut."""
    if narrow.itemsize == 2:
        return narrow.astype(str).astype(np.float64)
    return np.asarray(pa.array(narrow).cast(pa.string()).cast(pa.float64()))


def _texts(tensor: Input, raw: memoryview) -> pa.Array:
    if (cells := framed_texts(raw, tensor.shape[0])) is None:
        raise _invalid(tensor, f"does not hold {tensor.shape[0]:,} texts, each after its length")
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        whole = [cell.decode(errors="ignore").encode() == cell for cell in cells.to_pylist()]
        raise _invalid(tensor, f"has text that is not UTF-8, in row {whole.index(False)}") from None


def _invalid(tensor: Input, fault: str) -> InvalidInput:
    return InvalidInput("invalid_tensor", f"The input {tensor.name[:200]!r} {fault}.")

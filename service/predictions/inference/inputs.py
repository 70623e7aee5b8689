"""Input tensors, as JSON or as bytes, to the columns that a predictor answers."""

from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from core.arrays import Array, Floats
from core.data.cells import Column
from core.data.rows import tidy_names
from core.data.schema import Schema
from core.errors import InvalidInput
from service.predictions.inference.schemas import Input
from service.predictions.pacing import give_way

_DTYPES = {
    "BOOL": "u1",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_NARROW = ("FP16", "FP32")
_MANY_ROWS = 1000


def match_names(inputs: list[Input], features: frozenset[str]) -> None:
    """Rename the tensors whose names are features' but for padding, as a data frame keeps it."""
    if absent := features.difference(tensor.name for tensor in inputs):
        tidied = tidy_names([tensor.name for tensor in inputs])
        for tensor in inputs:
            if tidied[tensor.name] in absent:
                tensor.name = tidied[tensor.name]


def count_rows(inputs: list[Input], features: frozenset[str]) -> int:
    """The one length of the features' tensors."""
    rows: dict[str, int] = {}
    for tensor in inputs:
        if tensor.name not in features:
            continue
        if tensor.name in rows:
            raise _invalid(tensor, "is sent twice")
        if not tensor.shape or tensor.shape[1:] not in ([], [1]):
            raise _invalid(tensor, f"has the shape {tensor.shape[:5]}, but must be [N] or [N, 1]")
        rows[tensor.name] = tensor.shape[0]
        first = next(iter(rows))
        if rows[first] != tensor.shape[0]:
            raise _invalid(tensor, f"has {tensor.shape[0]} rows, but {first!r} has {rows[first]}")
    if not rows:
        raise InvalidInput(
            "absent_feature",
            f"No input is named after a feature, such as {min(features)!r}. Send one tensor for "
            "each feature, as the model's metadata lists them.",
        )
    return next(iter(rows.values()))


def read_inputs(inputs: list[Input], schema: Schema, tail: memoryview) -> dict[str, Column]:
    """`tail` is what follows the JSON: the binary tensors, in their order."""
    columns: dict[str, Column] = {}
    ignored: dict[str, Column] = {}
    for tensor in inputs:
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is not None and (type(size) is not int or not 0 <= size <= len(tail)):
            raise _invalid(
                tensor,
                f"has a binary_data_size that is not within the {len(tail):,} bytes left after "
                "the JSON, whose length Inference-Header-Content-Length gives",
            )
        raw, tail = tail[: size or 0], tail[size or 0 :]
        if tensor.name not in schema.names:
            ignored[tensor.name] = []  # a misspelt name is then suggested
            continue
        columns[tensor.name] = _listed(tensor) if size is None else _binary(tensor, raw)
        if tensor.shape[0] > _MANY_ROWS:
            give_way()
    if tail:
        raise InvalidInput("invalid_tensor", f"{len(tail):,} bytes follow the last binary tensor.")
    return columns | ignored


def _listed(tensor: Input) -> list[Any]:
    cells = tensor.data
    if not isinstance(cells, list):
        raise _invalid(tensor, "needs a list as its data")
    if cells and type(cells[0]) is list:
        cells = [row[0] if type(row) is list and len(row) == 1 else row for row in cells]
    if len(cells) != tensor.shape[0]:
        raise _invalid(tensor, f"has {len(cells):,} values, but its shape is {tensor.shape}")
    if tensor.parameters and tensor.parameters.get("content_type") == "pd_json":  # MLServer's
        try:
            return [orjson.loads(cell) for cell in cells]
        except orjson.JSONDecodeError:
            raise _invalid(tensor, "is marked pd_json, but holds other text than JSON") from None
    if tensor.datatype not in _NARROW:
        return cells
    floats = np.array([cell if type(cell) is float else 0.0 for cell in cells])
    meant = zip(cells, _narrowed(tensor, floats).tolist(), strict=True)
    return [number if type(cell) is float else cell for cell, number in meant]


def _narrowed(tensor: Input, wide: Floats) -> Floats:
    """Clients widen a float32 before they write it as JSON: 0.1 comes as 0.10000000149."""
    with np.errstate(over="ignore"):
        narrow = wide.astype(_DTYPES[tensor.datatype])
    return np.where(narrow == wide, _as_written(narrow), wide)


def _binary(tensor: Input, raw: memoryview) -> Column:
    if tensor.datatype == "BYTES":
        return _texts(tensor, bytes(raw))
    dtype = np.dtype(_DTYPES[tensor.datatype])
    if len(raw) != tensor.shape[0] * dtype.itemsize:
        raise _invalid(tensor, f"has {len(raw):,} bytes, which do not fit its shape and datatype")
    values = np.frombuffer(raw, dtype).copy()  # aligned
    if tensor.datatype in _NARROW:
        return pa.array(_as_written(values))
    return pa.array(values != 0 if tensor.datatype == "BOOL" else values)


def _as_written(narrow: Array) -> Floats:
    """By way of text, a float32's 0.1 is the 0.1 of a CSV, and on the same side of every cut."""
    if narrow.itemsize == 2:
        return narrow.astype(str).astype(np.float64)
    return np.asarray(pa.array(narrow).cast(pa.string()).cast(pa.float64()))


def _texts(tensor: Input, raw: bytes) -> list[str]:
    """Each is four bytes of length, and then its own."""
    texts, end = [], 0
    try:
        for _ in range(min(tensor.shape[0], len(raw))):
            start = end + 4
            end = start + int.from_bytes(raw[end:start], "little")
            texts.append(raw[start:end].decode())
    except UnicodeDecodeError:
        raise _invalid(tensor, f"has text that is not UTF-8, in row {len(texts)}") from None
    if end != len(raw) or len(texts) != tensor.shape[0]:
        raise _invalid(tensor, f"does not hold {tensor.shape[0]:,} texts, each after its length")
    return texts


def _invalid(tensor: Input, fault: str) -> InvalidInput:
    return InvalidInput("invalid_tensor", f"The input {tensor.name[:200]!r} {fault}.")

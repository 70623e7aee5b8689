"""The saved form of a model: a zip of flat arrays and one JSON manifest. Nothing is pickled."""

import io
import json
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import DTypeLike

from core.arrays import Array
from core.errors import CorruptModel

FORMAT = 2
"""In 2, a tree may leave out its leaves' arrays. Every earlier format is read as it is."""
MANIFEST = "manifest.json"
_DTYPES = frozenset({"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8"})
_DEEPEST = 16
_UNREADABLE = (
    zipfile.BadZipFile,
    struct.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class Saved:
    """Arrays, JSON values, and the saved models that this one is made of."""

    arrays: dict[str, Array] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    parts: list["Saved"] = field(default_factory=list)

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> Array:
        """The named array, which must have this type and shape (`None` admits any length)."""
        found = self.arrays.get(name)
        require(
            found is not None
            and found.dtype == dtype
            and found.ndim == len(shape)
            and all(want in (None, have) for want, have in zip(shape, found.shape, strict=True)),
            f"its array {name!r} is missing or has the wrong type or shape",
        )
        return self.arrays[name]


def require(condition: object, fault: str) -> None:
    """Refuse a saved model unless `condition` holds."""
    if not condition:
        raise damaged(fault)


def damaged(fault: str) -> CorruptModel:
    return CorruptModel("corrupt_model", f"The model is damaged: {fault}.")


def pack(saved: Saved) -> bytes:
    write(saved, file := io.BytesIO())
    return file.getvalue()


def write(saved: Saved, file: IO[bytes]) -> None:
    """The same model always gives the same bytes. The file must be able to seek."""
    with zipfile.ZipFile(file, "w") as archive:

        def describe(part: Saved, folder: str) -> dict[str, Any]:
            arrays = {}
            for name, array in part.arrays.items():
                archive.writestr(zipfile.ZipInfo(folder + name), array.ravel().view(np.uint8).data)
                arrays[name] = {"dtype": array.dtype.str, "shape": array.shape}
            parts = [describe(each, f"{folder}{i}/") for i, each in enumerate(part.parts)]
            return {"values": part.values, "arrays": arrays, "parts": parts}

        manifest = {"format": FORMAT, **describe(saved, "arrays/")}
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False))


def unpack(packed: bytes) -> Saved:
    """Read what `pack` wrote. The zip's checksums catch damage; learners check the meaning."""
    with opened(packed) as archive:
        manifest = orjson.loads(archive.read(MANIFEST))
        require_format(manifest["format"], FORMAT)
        unread = {entry.filename: entry for entry in archive.infolist()}

        def read(entry: dict[str, Any], folder: str) -> Saved:
            require(folder.count("/") <= _DEEPEST, "its parts are nested too deeply")
            arrays = {
                name: _array(name, archive.read(unread.pop(folder + name)), layout, len(packed))
                for name, layout in entry["arrays"].items()
            }
            parts = [read(part, f"{folder}{i}/") for i, part in enumerate(entry["parts"])]
            return Saved(arrays, {**entry["values"]}, parts)

        return read(manifest, "arrays/")


@contextmanager
def opened(packed: bytes) -> Iterator[zipfile.ZipFile]:
    """An archive whose entries together hold no more than it does.

    Whatever fails while it is read counts as damage.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            entries = archive.infolist()
            require(
                all(each.compress_type == zipfile.ZIP_STORED for each in entries),
                "its entries are compressed, which Fityard's never are",
            )
            require(
                sum(max(each.file_size, each.compress_size) for each in entries) <= len(packed)
                and len({each.filename for each in entries}) == len(entries),
                "its entries overlap",
            )
            yield archive
    except _UNREADABLE as error:
        raise damaged("its archive cannot be read") from error


def require_format(found: Any, known: int) -> None:
    require(type(found) is int and found > 0, "it states no format")
    if found > known:
        raise CorruptModel(
            "unknown_model_format",
            f"The model has format {found}, and this release of Fityard reads up to {known}. "
            "Upgrade Fityard to open it.",
        )


def _array(name: str, content: bytes, layout: dict[str, Any], longest: int) -> Array:
    """`longest` bounds each side even of an empty array, since loops run along them."""
    dtype, shape = layout["dtype"], layout["shape"]
    require(
        dtype in _DTYPES and all(type(side) is int and 0 <= side <= longest for side in shape),
        f"its array {name[:100]!r} has an impossible type or shape",
    )
    require(
        dtype != "|b1" or not content.strip(b"\0\1"),
        f"its array {name[:100]!r} holds a boolean that is neither true nor false",
    )
    return np.frombuffer(content, dtype).reshape(shape).copy()  # writable, as kernels expect

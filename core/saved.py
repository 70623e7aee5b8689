"""The saved form of a model: a zip of flat arrays and one JSON manifest. Nothing is pickled."""

import io
import json
import math
import zipfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from core.arrays import Array
from core.errors import CorruptModel

FORMAT = 1
_MANIFEST = "manifest.json"
_DTYPES = frozenset({"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8"})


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
    """The same model always gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:

        def describe(part: Saved, folder: str) -> dict[str, Any]:
            arrays = {}
            for name, array in part.arrays.items():
                archive.writestr(zipfile.ZipInfo(folder + name), array.tobytes())
                arrays[name] = {"dtype": array.dtype.str, "shape": array.shape}
            parts = [describe(each, f"{folder}{i}/") for i, each in enumerate(part.parts)]
            return {"values": part.values, "arrays": arrays, "parts": parts}

        manifest = {"format": FORMAT, **describe(saved, "arrays/")}
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
    return buffer.getvalue()


def unpack(packed: bytes) -> Saved:
    """Read what `pack` wrote. The zip's checksums catch damage; learners check the meaning."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            entries = archive.infolist()
            require(all(each.compress_type == zipfile.ZIP_STORED for each in entries), "compressed")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise CorruptModel(
                    "unknown_model_format",
                    f"The model has format {manifest['format']!r}, and this release of Fityard "
                    f"reads format {FORMAT}. Upgrade Fityard to open it.",
                )
            return _read(archive, manifest, "arrays/")
    except (
        zipfile.BadZipFile,
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
        EOFError,
    ) as error:
        raise damaged("its archive cannot be read") from error


def _read(archive: zipfile.ZipFile, entry: dict[str, Any], folder: str) -> Saved:
    arrays = {}
    for name, layout in dict(entry["arrays"]).items():
        require(layout["dtype"] in _DTYPES, f"its array {name!r} has an unknown type")
        flat = np.frombuffer(archive.read(folder + name), layout["dtype"])
        require(flat.size == math.prod(layout["shape"]), f"its array {name!r} is cut short")
        arrays[name] = flat.reshape(layout["shape"]).copy()  # writable, as kernels were compiled
    parts = [_read(archive, part, f"{folder}{i}/") for i, part in enumerate(entry["parts"])]
    return Saved(arrays, dict(entry["values"]), parts)

"""A model as a file: its stored archive, with one more entry for all that the API says of it."""

import re
import shutil
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import orjson
from pydantic import ValidationError

from core.data.schema import Label
from core.errors import CorruptModel, TooLarge
from core.predictor import Predictor
from core.saved import MANIFEST, damaged, opened, require, require_format, unpack, write
from core.untrusted import load_untrusted
from service.models.schemas import Model
from service.store.blobs import CHUNK, open_blob, scratch
from service.store.database import Database
from service.store.tables import ID_PATTERN, ModelRow

_CARD = "card.json"
_CARD_FORMAT = 1
_ENTRY = b"PK\x01\x02"
"""How each line of a zip's table of contents starts."""
_BYTES_AN_ENTRY = 64
"""About what the manifest takes to describe an array."""


def exported(db: Database, row: ModelRow, folder: Path) -> tuple[int, Iterator[bytes]]:
    """The file's size and its pieces. A large one waits on disk, and not in memory."""
    card = orjson.dumps({"format": _CARD_FORMAT, "model": Model.of(row).card()})
    file = scratch(folder)
    shutil.copyfileobj(open_blob(db, row.blob), file, CHUNK)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_CARD), card)
    return file.tell(), _pieces(file)


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, CHUNK), b"")


def read_export(file: bytes, most_json: int, copy: IO[bytes]) -> tuple[Model, Predictor]:
    """The card and the predictor. `copy` gets what is to be stored, without stray entries."""
    card = _read_card(file, most_json)
    write(unpack(file), copy)
    predictor = load_untrusted(file)
    _require_agreement(card, predictor)
    return card, predictor


def _read_card(file: bytes, most_json: int) -> Model:
    """Arrays cost no more than their size. JSON and entries do, and have a tighter limit."""
    if not file.startswith(b"PK\x03\x04") or MANIFEST.encode() not in file:
        raise CorruptModel(
            "not_a_model",
            "The file is not a Fityard model, or is cut short. Send one from "
            "GET /v1/models/{ref}/download, unchanged.",
        )
    _require_small(file.count(_ENTRY) * _BYTES_AN_ENTRY, most_json)
    with opened(file) as archive:
        _require_small(
            sum(archive.getinfo(each).file_size for each in (_CARD, MANIFEST)), most_json
        )
        card = orjson.loads(archive.read(_CARD))
        require_format(card["format"], _CARD_FORMAT)
        try:
            return Model.model_validate(card["model"])
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))[:200]
            raise damaged(f"its card is not valid at {where!r}, or is of a newer release") from None


def _require_small(size: int, most: int) -> None:
    if size > most:
        raise TooLarge(
            "too_large_model",
            f"The model's description, without its arrays, is larger than {most:,} bytes. "
            "FITYARD_MAX_REQUEST_BYTES sets that limit.",
        )


def _require_agreement(card: Model, predictor: Predictor) -> None:
    """Clients, aliases and reports go by the card, so it must describe this very model."""
    schema, post = predictor.schema, predictor.post
    names, classes = {feature.name for feature in schema.features}, len(schema.classes)
    positives: tuple[Label | None, ...] = schema.classes if classes == 2 else (None,)
    if post.positive is not None:
        positives = (schema.classes[post.positive],)
    agrees = {
        "id": all(re.fullmatch(ID_PATTERN, key) for key in (card.id, card.dataset, card.job)),
        "target": (card.target, card.task) == (schema.target, schema.shape.task),
        "classes": orjson.dumps(card.classes or []) == orjson.dumps(schema.classes),
        "positive_class": card.positive_class in positives,
        "rule": card.rule == post.rule,
        "features": len(card.features) == len(names)
        and all(
            (said.name, said.type) == (real.name, real.spelling.type)
            and said.spelling in (None, real.spelling)
            for said, real in zip(card.features, schema.features, strict=True)
        ),
        "bounds": (card.bounds or (None, None)) == schema.bounds,
        "learner": card.learner == predictor.learner,
        "rows": 0 < card.rows < 2**53 and 0 <= card.held_out_rows < 2**53,
        "confusion": card.confusion is None
        or [len(row) for row in card.confusion] == [classes] * classes,
        "importance": all(each.feature in names for each in card.importance),
        "dependence": all(each.feature in names for each in card.dependence),
        "metrics": not card.metrics or ("accuracy" if classes else "rmse") in card.metrics,
    }
    for field, holds in agrees.items():
        require(holds, f"its card contradicts it at {field!r}")

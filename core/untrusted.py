"""The checks on a predictor that was made elsewhere, beyond those that every load makes."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from core.answers import Answers, Asking
from core.arrays import Floats
from core.data.data import MAX_CLASSES
from core.data.encoded import Encoded
from core.data.rows import json_row
from core.data.schema import Feature, Schema, label_text
from core.errors import CorruptModel
from core.predictor import Predictor
from core.saved import damaged, require

_TRIAL_ROWS = 16
_TRIAL_LEVEL = 0.5
_TRIAL_DATES = (0.0, 2e9)
"""Seconds since 1970."""


def load_untrusted(packed: bytes) -> Predictor:
    """Load it and, once all is checked, try it: whatever it is asked must come out as JSON."""
    with trying("it does not work"):
        predictor = Predictor.from_bytes(packed)
        _check_schema(predictor.schema)
        _try_out(predictor)
    return predictor


@contextmanager
def trying(fault: str) -> Iterator[None]:
    """Whatever goes wrong is the model's fault. Its numbers may overflow without a warning."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (CorruptModel, MemoryError):
        raise
    except Exception as error:
        raise damaged(fault) from error


def _check_schema(schema: Schema) -> None:
    names = [feature.name for feature in schema.features]
    require(len({*names, schema.target}) == len(names) + 1, "a column is named twice")
    require(all(map(_is_sound, schema.features)), "a feature does not suit its type")
    classes, (low, high) = schema.classes, schema.bounds
    require(
        len(classes) != 1
        and len({label_text(label) for label in classes}) == len(classes) <= MAX_CLASSES
        and len({float if type(label) is int else type(label) for label in classes}) <= 1,
        "its classes are impossible",
    )
    require(
        (low is None or high is None or low < high)
        and not (classes and (schema.never_negative or schema.bounds != (None, None))),
        "its bounds are impossible",
    )


def _is_sound(feature: Feature) -> bool:
    kind, labels = feature.spelling.type, feature.categories
    wanted = {"category": str, "boolean": bool}.get(kind)
    return (
        all(type(label) is wanted for label in labels)
        and len(set(labels)) == len(labels)
        and (feature.range is None or (kind == "number" and feature.range[0] <= feature.range[1]))
    )


def _try_out(predictor: Predictor) -> None:
    def ask(inputs: Floats, **options: Any) -> Answers:
        return predictor.answer(Encoded(predictor.schema, inputs, json_row), Asking(**options))

    inputs, nonconformity = _trial_inputs(predictor.schema), predictor.post.nonconformity
    gives_intervals = nonconformity is not None and math.isfinite(nonconformity.at(_TRIAL_LEVEL))
    answers = ask(inputs, interval=_TRIAL_LEVEL if gives_intervals else None)
    explained = ask(inputs[:, -1:].copy(), explain=predictor.explainer is not None)
    numbers = [each.numbers().tolist() for each in (answers, explained)]
    json.dumps([numbers, predictor.structure()], allow_nan=False)
    require(
        not predictor.schema.classes
        or (answers.outputs.min() >= 0 and np.allclose(answers.outputs.sum(axis=1), 1, atol=1e-4)),
        "its probabilities do not add up to 1",
    )


def _trial_inputs(schema: Schema) -> Floats:
    """Rows within what the model was trained on; the first has nothing known."""
    rng, columns = np.random.default_rng(0), []
    for feature in schema.features:
        share = np.append(np.nan, rng.random(_TRIAL_ROWS - 1))
        if feature.is_coded:
            values = np.floor(share * (len(feature.categories) or np.nan))
        else:
            is_date = feature.spelling.type == "date"
            low, high = _TRIAL_DATES if is_date else feature.range or (0.0, 0.0)
            values = low * (1 - share) + high * share
        columns += feature.expand(values)
    return np.array(columns)

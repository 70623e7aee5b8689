"""Weka's ARFF. liac-arff splits the rows; the declared types are applied by the typing layer."""

import io
import re

import arff

from core.data.date_text import DateOrder
from core.data.spelling import Spelling
from core.errors import InvalidInput
from service.tables.grid import Grid, column_names, gather
from service.tables.options import ReadAs, ReadLimits, ReadOptions
from service.tables.shapes import BOOLEAN_WORDS

_ATTRIBUTE = re.compile(
    r"""(?i)@attribute\s++('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s{]++)\s*+"""
    r"""(?:\{(?P<labels>.*)\}|(?P<kind>numeric|real|integer|string|date)\b(?P<rest>.*))(\s*%.*)?"""
)
_ORDERS: dict[str, DateOrder] = {"d": "dmy", "M": "mdy", "y": "ymd"}


class _Decoder(arff.ArffDecoder):  # type: ignore[misc]
    """Reads declarations itself.

    The library's own way refuses dates, truncates under `integer`, and takes exponential time
    over a list of labels that lacks its closing brace.
    """

    def __init__(self, limits: ReadLimits) -> None:
        super().__init__()
        self.limits = limits
        self.spellings: list[Spelling | None] = []

    def _decode_relation(self, line: str) -> str:
        return ""

    def _decode_comment(self, line: str) -> str:
        return ""

    def _decode_attribute(self, line: str) -> tuple[str, str | list[str]]:
        self.limits.enforce("max_columns", len(self.spellings) + 1)
        found = _ATTRIBUTE.fullmatch(line.strip())
        if not found:
            raise arff.BadAttributeType
        name, kind = arff._unquote(found[1]) or "", (found["kind"] or "").lower()
        if not kind:
            labels = arff._parse_values(found["labels"].strip())
            boolean = all(str(label).lower() in BOOLEAN_WORDS for label in labels)
            self.spellings.append(Spelling(type="boolean" if boolean else "category"))
            return name, labels
        if kind == "date":
            first = re.search("[dMy]", found["rest"])
            self.spellings.append(Spelling(type="date", date_order=first and _ORDERS[first[0]]))
        else:
            self.spellings.append(None if kind == "string" else Spelling(type="number"))
        return name, "STRING"


def read(data: bytes, read_as: ReadAs, options: ReadOptions, limits: ReadLimits) -> Grid:
    decoder = _Decoder(limits)
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8")
    try:
        content = decoder.decode(map(str.strip, lines), return_type=arff.DENSE_GEN)
        rows = ((decoder._current_line, row) for row in content["data"])
        columns, numbers = gather(rows, limits, sparse=True)
    except arff.ArffException as error:
        cause = {
            arff.BadAttributeName: "repeats an attribute's name",
            arff.BadAttributeType: "declares no numeric, string, date or nominal attribute",
            arff.BadDataFormat: "does not have one value for each attribute",
            arff.BadNominalValue: "has a value that its attribute does not declare",
        }.get(type(error), "is out of place, or has a stray quote or space")
        raise InvalidInput(
            "bad_arff", f"In this ARFF file, line {decoder._current_line} {cause}."
        ) from error
    names = column_names([name for name, _ in content["attributes"]])
    declared = {name: kind for name, kind in zip(names, decoder.spellings, strict=True) if kind}
    return Grid(names, columns, numbers, read_as, declared)

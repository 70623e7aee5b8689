"""From a file to a typed table, with its profile and warnings."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv

from core.data.spelling import ColumnType, Spelling, parse
from core.errors import InvalidInput, Notice
from service.tables.options import ReadAs, ReadLimits, ReadOptions, enforce
from service.tables.profile import ColumnProfile, profile


@dataclass(frozen=True)
class Reading:
    table: pa.Table
    columns: list[ColumnProfile]
    read_as: ReadAs
    warnings: list[Notice]


def read_table(path: Path, options: ReadOptions, limits: ReadLimits) -> Reading:
    """Read a plain CSV file."""
    try:
        names = arrow_csv.open_csv(path).schema.names
        as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        text = arrow_csv.read_csv(path, convert_options=as_text)
    except pa.ArrowInvalid as error:
        raise InvalidInput("damaged_file", str(error)) from error
    enforce(limits, "max_columns", len(names), "The number of columns")
    kinds: tuple[ColumnType, ...] = ("number", "boolean", "date", "category")
    columns, profiles = [], []
    for name, cells in zip(names, text.columns, strict=True):
        for kind in ("category",) if name in options.category else kinds:
            spelling = Spelling(type=kind)
            values, unreadable = parse(cells.combine_chunks(), spelling)
            yes_no = kind == "boolean" and str(cells[0]).lower() not in ("true", "false")
            if not unreadable.any() and not yes_no:
                break
        columns.append(values.dictionary_encode() if kind == "category" else values)
        profiles.append(profile(name, columns[-1], spelling))
    return Reading(pa.table(columns, names=names), profiles, ReadAs(format="csv"), [])

"""What a caller may say about a file, the limits on it, and the record of how it was read."""

from typing import Literal

from pydantic import BaseModel, Field

from core.data.date_text import DateOrder
from core.data.number_text import DecimalMark
from core.errors import TooLarge

Format = Literal["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "arff"]
_COUNTED = {
    "max_columns": "The number of columns, {:,} or more,",
    "max_json_depth": "The depth of nesting in the JSON",
    "max_expanded_bytes": "The file's expanded size, {:,} bytes or more,",
}


class ReadOptions(BaseModel):
    """Overrides. Each is found from the file when left out."""

    format: Format | None = Field(default=None, description="The file's format, gzip aside.")
    delimiter: str | None = Field(
        default=None, description="The separator in a CSV: one character, `tab` or `space`."
    )
    encoding: str | None = Field(
        default=None,
        description="The text encoding, such as `cp1250` or `shift_jis`. "
        "UTF-8, UTF-16 and Windows-1252 need no override.",
    )
    decimal: DecimalMark | None = Field(
        default=None, description="The decimal mark, which settles what `1,234` means."
    )
    date_order: DateOrder | None = Field(
        default=None, description="The order of day, month and year in a date like `01/02/2024`."
    )
    missing: list[str] | None = Field(
        default=None,
        description="A mark for a missing value, in place of the usual ones (`NA`, `?`, `NULL` "
        "and so on); repeatable. An empty cell is always missing, so `missing=` means no others.",
    )
    sheet: str | None = Field(
        default=None, description="A workbook's sheet, by name or by number from 1."
    )
    header: bool | None = Field(
        default=None,
        description="Whether the first row names the columns. If not, they are `column_1`, "
        "`column_2` and so on.",
    )
    category: list[str] = Field(default=[], description="A column to read as labels; repeatable.")
    number: list[str] = Field(
        default=[],
        description="A column to read as numbers, other cells becoming missing; repeatable.",
    )
    date: list[str] = Field(
        default=[],
        description="A column to read as dates, other cells becoming missing; repeatable.",
    )


class ReadLimits(BaseModel):
    """Bounds on a table. Each is the setting FITYARD_ followed by its name in capitals."""

    max_columns: int = Field(default=10_000, ge=1, description="Columns in a table.")
    max_cell_length: int = Field(default=100_000, ge=1, description="Characters in one cell.")
    max_json_depth: int = Field(
        default=16, ge=1, le=200, description="Levels of nesting in a JSON record, itself included."
    )
    max_expanded_bytes: int = Field(
        default=2**30,
        ge=1,
        description="Bytes that a compressed or sparse file (gzip, xlsx, Parquet, JSON, ARFF) "
        "may expand to.",
    )

    def enforce(self, name: str, found: int, what: str = "") -> None:
        """Refuse `found` if it is past the limit called `name`. `what` says what was counted."""
        if found > (limit := getattr(self, name)):
            raise TooLarge(
                name.replace("max_", "too_large_"),
                f"{what or _COUNTED[name].format(found)} is past the limit of {limit:,}. "
                f"FITYARD_{name.upper()} sets that limit.",
            )


class ReadAs(BaseModel):
    """How a file was read. What does not apply to its format is left out."""

    format: Format
    compression: Literal["gzip"] | None = Field(default=None, exclude_if=lambda v: v is None)
    encoding: str | None = Field(default=None, exclude_if=lambda v: v is None)
    delimiter: str | None = Field(default=None, exclude_if=lambda v: v is None)
    sheet: str | None = Field(default=None, exclude_if=lambda v: v is None)
    header: bool | None = Field(default=None, exclude_if=lambda v: v is None)
    decimal: DecimalMark | None = Field(default=None, exclude_if=lambda v: v is None)
    date_order: DateOrder | None = Field(default=None, exclude_if=lambda v: v is None)
    missing: list[str] = Field(default=[], description="The marks that were taken as missing.")
    skipped_rows: list[int] = Field(
        default=[], description="Titles, totals and notes left out, numbered as in a spreadsheet."
    )

"""Small files in each format, written by libraries other than the reader's own code."""

import csv
import io
from types import SimpleNamespace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq


def csv_text(rows, lineterminator="\r\n", **dialect):
    lines = []  # the csv module quotes only the line breaks that its own terminator has
    csv.writer(SimpleNamespace(write=lines.append), **dialect).writerows(rows)
    return "".join(line.removesuffix("\r\n") + lineterminator for line in lines)


def column(*cells, delimiter=","):
    """A CSV whose column `x` holds the cells from row 2 on, beside a column of text."""
    return csv_text([["x", "other"], *([cell, "k"] for cell in cells)], delimiter=delimiter)


def workbook(sheets, edit=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def parquet(columns, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


def cells(reading, name="x"):
    return reading.table[name].to_pylist()


def warning(reading, code):
    """The message of the one warning with this code."""
    (found,) = [notice for notice in reading.warnings if notice.code == code]
    return found.message


def codes(reading):
    return {notice.code for notice in reading.warnings}

"""Files to typed Arrow tables and back. Knows nothing of HTTP or SQL."""

from service.tables.export import csv_chunks, read_rows
from service.tables.options import ReadAs, ReadLimits, ReadOptions
from service.tables.profile import ColumnProfile
from service.tables.reading import Reading, read_table
from service.tables.stored import read_parquet, write_parquet

__all__ = [
    "ColumnProfile",
    "ReadAs",
    "ReadLimits",
    "ReadOptions",
    "Reading",
    "csv_chunks",
    "read_parquet",
    "read_rows",
    "read_table",
    "write_parquet",
]

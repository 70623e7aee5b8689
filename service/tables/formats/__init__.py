"""Telling a file's format from its bytes, and reading it into a grid."""

import codecs
import gzip
import io
import re
import sys

from core.errors import FityardError, InvalidInput
from service.tables.grid import Grid, shown
from service.tables.options import Format, ReadAs, ReadLimits, ReadOptions

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_FORMATS = "CSV, TSV, JSON records, JSON Lines, Parquet, xlsx or ARFF"
_JSON = re.compile(rb'\s*+(?:(?://|#|```)[^\r\n]*+\s*+)*+(\{\s*+["}]|\[\s*+[\[{\]])')
_ARFF = re.compile(rb"(?i)\s*+(%[^\r\n]*+\s*+)*+@relation\s")
_MARKUP = re.compile(rb"(?i)\s*+<(!doctype|html|\?xml|table)\b")


def read_grid(data: bytes, options: ReadOptions, limits: ReadLimits) -> Grid:
    """Read the cells of a file in any format."""
    read_as = ReadAs(format=options.format or "csv")
    try:
        if data.startswith(b"\x1f\x8b"):
            read_as.compression = "gzip"
            data = _unzipped(data, limits)
        read_as.format = options.format or _binary_format(data) or "csv"
        if read_as.format not in ("parquet", "xlsx"):
            data, read_as.encoding = _as_utf8(data, options.encoding)
            read_as.format = options.format or _text_format(data)
        return _read(data, read_as, options, limits)
    except (FityardError, MemoryError):
        raise
    except Exception as error:  # on damaged bytes, the libraries raise errors of every kind
        kind = read_as.format if data[:2] != b"\x1f\x8b" else "gzip"
        cause = shown(str(error) or type(error).__name__)
        raise InvalidInput(
            "damaged_file", f"The file is damaged, cut short or not {kind}: {cause}."
        ) from error


def _read(data: bytes, read_as: ReadAs, options: ReadOptions, limits: ReadLimits) -> Grid:
    """Hand over to the format's reader, importing its library only now."""
    match read_as.format:
        case "csv" | "tsv":
            from service.tables.formats.delimited import read
        case "json" | "jsonl":
            from service.tables.formats.records import read
        case "parquet":
            from service.tables.formats.parquet import read
        case "xlsx":
            from service.tables.formats.workbook import read
        case "arff":
            from service.tables.formats.weka import read
    return read(data, read_as, options, limits)


def _unzipped(data: bytes, limits: ReadLimits) -> bytes:
    """A file past the limit is unpacked no further."""
    with gzip.open(io.BytesIO(data)) as stream, io.BytesIO() as unpacked:
        while unpacked.write(stream.read(2**20)):
            limits.enforce("max_expanded_bytes", unpacked.tell())
        return unpacked.getvalue()


def _binary_format(data: bytes) -> Format | None:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidInput(
            "unsupported_format",
            "This is an old Excel file (.xls) or one with a password. Save it as xlsx, "
            "without a password, or as CSV.",
        )
    if data.startswith(b"PK\x03\x04"):
        return "xlsx"
    # A CSV may have a first column named PAR1, but then text follows.
    return "parquet" if re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", data) else None


def _text_format(data: bytes) -> Format:
    if _MARKUP.match(data):
        raise InvalidInput("unsupported_format", f"This is a web page or XML, not {_FORMATS}.")
    return "json" if _JSON.match(data) else "arff" if _ARFF.match(data) else "csv"


def _as_utf8(data: bytes, override: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 without a byte-order mark, and the encoding that it came in."""
    import chardet

    # All of it is examined. Under any smaller bound, chardet copies the bytes twice.
    encoding = (
        override
        or chardet.detect(
            data, max_bytes=sys.maxsize, include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
    )
    if encoding is None:
        raise InvalidInput(
            "unsupported_format", f"The file is not {_FORMATS}. If it is text, pass its encoding."
        )
    if override or encoding not in ("ascii", "utf-8"):
        try:
            data = data.decode(encoding).encode()
        except (LookupError, ValueError) as error:
            raise InvalidInput(
                "bad_encoding",
                f"The file cannot be read as {shown(encoding)} ({str(error)[:150]}). Pass its "
                "encoding, such as encoding=cp1250, or save it as UTF-8.",
            ) from error
    return data.removeprefix(codecs.BOM_UTF8), "utf-8" if encoding == "ascii" else encoding

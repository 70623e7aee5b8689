"""A table gives the same result however it was saved, and damage never escapes as a crash."""

import contextlib
import csv
import gzip
import io
import json
import random
import unicodedata
import zipfile
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from core.errors import InvalidInput, TooLarge
from service.tables import write_parquet
from tests.tables.files import csv_text, parquet, workbook

EXAMPLE = Path(__file__).parents[2] / "service" / "example" / "penguins.csv"
LABELS = [
    "München",
    "a, b",
    'say "hi"',
    "x;y|z",
    "two\nlines",
    "tab\there",
    "=1+1",
    "l'été",
    "None",
]
DATE_FORMS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def random_table(rng):
    """Columns of every type. The first row leaves no doubt of a decimal mark or a date's order."""
    makers = {
        "prix €": (1234.5, lambda: round(rng.uniform(-1, 1) * 10 ** rng.randrange(7), 3)),
        "count": (7.0, lambda: float(rng.randrange(-5, 900))),
        "CO(GT)": ("plain", lambda: rng.choice(LABELS)),
        "zip": ("01067", lambda: f"{rng.randrange(10**5):05}"),
        "paid": (True, lambda: rng.random() < 0.5),
        "day": (
            datetime(2024, 1, 31),
            lambda: datetime(2020, 1, 1) + timedelta(rng.randrange(2000)),
        ),
    }
    rows = rng.randrange(1, 40)
    table = {}
    for place, name in enumerate(rng.sample(list(makers), rng.randrange(2, 7))):
        first, make = makers[name]
        gaps = 0.2 if place > 1 else 0
        table[name] = [first, *(None if rng.random() < gaps else make() for _ in range(rows))]
    return table


def as_people_save(table, rng):
    delimiter, encoding = rng.choice(",;\t|"), rng.choice(ENCODINGS)
    marks = str.maketrans(rng.choice([{",": ""}, {}, {",": ".", ".": ","}, {",": " ", ".": ","}]))
    case = rng.choice([str.lower, str.upper, str.title])
    missing, form = case(rng.choice(["", "NA", "?", "null", "N/A", "nan"])), rng.choice(DATE_FORMS)
    accents = "NFC" if encoding == "cp1252" else rng.choice(["NFC", "NFD"])
    pad, end = rng.choice(["", "", " "]), [""] * rng.choice([0, 0, 1, 3])

    def spelt(value):
        match value:
            case None:
                return missing
            case bool():
                return case(str(value))
            case float():
                return f"{value:,}".removesuffix(".0").translate(marks)
            case date():
                return value.strftime(form)
        return unicodedata.normalize(accents, value)

    rows = [list(table), *zip(*table.values(), strict=True)]
    rows = [[pad + spelt(value) + pad for value in row] + end for row in rows]
    blank = [""] * len(rows[0])
    for _ in range(rng.randrange(3)):
        rows.insert(rng.randrange(len(rows) + 1), rng.choice([[], blank]))
    rows = rng.choice([[], [], [["Übersicht"], []], [["Sales 2024", *blank[1:]], blank]]) + rows
    text = csv_text(
        rows,
        delimiter=delimiter,
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    data = (rng.choice(["", "", "", f"sep={delimiter}\n"]) + text).encode(encoding)
    return gzip.compress(data) if rng.random() < 0.2 else data


def in_other_formats(table):
    rows = list(zip(*table.values(), strict=True))
    records = [dict(zip(table, row, strict=True)) for row in rows]
    text = [
        [f"{x:f}" if isinstance(x, float) else "?" if x is None else repr(str(x)) for x in row]
        for row in rows
    ]
    header = "".join(f"@attribute '{name}' string\n" for name in table)
    return {
        "json": json.dumps(records, default=str, indent=1).encode(),
        "jsonl": "\n".join(json.dumps(record, default=str) for record in records).encode(),
        "xlsx": workbook({"S": [list(table), *rows]}, keep_text),
        "parquet": parquet(table),
        "arff": (f"@relation r\n{header}@data\n" + "\n".join(map(",".join, text))).encode(),
    }


def keep_text(book):
    for row in book["S"]:
        for cell in row:
            if cell.data_type == "f":
                cell.data_type = "s"


@pytest.mark.parametrize("seed", range(10))
def test_random_tables_in_random_dialects(read, seed):
    rng = random.Random(seed)
    for _ in range(40):
        table = random_table(rng)
        content = as_people_save(table, rng)
        assert read(content).table.to_pydict() == table, content


@pytest.mark.parametrize("seed", range(10))
def test_random_tables_in_every_format(read, seed):
    table = random_table(random.Random(seed))
    for name, content in in_other_formats(table).items():
        reading = read(content)
        assert (reading.read_as.format, reading.table.to_pydict()) == (name, table)
    stored = io.BytesIO()
    write_parquet(reading.table, stored)
    assert read(stored.getvalue()).table.equals(reading.table)


def test_the_example_saved_again(read):
    def value(cell):
        return None if cell == "NA" else float(cell) if cell[0].isdigit() else cell

    header, *rows = csv.reader(EXAMPLE.read_text().splitlines())
    table = {name: [value(row[place]) for row in rows] for place, name in enumerate(header)}
    rng = random.Random(0)
    for content in [
        *in_other_formats(table).values(),
        *(as_people_save(table, rng) for _ in range(60)),
    ]:
        assert read(content).table.to_pydict() == table, content[:300]


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 10])):
        at = rng.randrange(len(data) or 1)
        noise = rng.choice([rng.randbytes(2), bytes([rng.choice(b'"\n,{}[]<>9-.\0')]), b""])
        data[at : at + rng.choice([len(noise), len(noise), 20, len(data)])] = noise
    return bytes(data)


def damaged_inside(content, rng):
    """A workbook that is a sound zip archive, with one part damaged."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        victim = rng.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 8])
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name == victim else old.read(name))
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["csv", "json", "jsonl", "xlsx", "xml", "parquet", "arff"])
def test_damage_is_read_or_refused(read, kind):
    rng = random.Random(kind)
    survived = 0
    for _ in range(10):
        table = random_table(rng)
        files = in_other_formats(table) | {"csv": as_people_save(table, rng)}
        for _ in range(15):
            content = (
                damaged_inside(files["xlsx"], rng) if kind == "xml" else damaged(files[kind], rng)
            )
            with contextlib.suppress(InvalidInput, TooLarge):
                reading = read(content)
                reading.table.validate(full=True)
                json.dumps([column.model_dump() for column in reading.columns], allow_nan=False)
                survived += 1
    assert survived < 150

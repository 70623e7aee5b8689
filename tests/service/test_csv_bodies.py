"""A CSV body gives the answers of the same rows as JSON, however it was saved."""

import pytest

from tests.service.support import refused

pytestmark = pytest.mark.parametrize("server", ["sqlite"], indirect=True, scope="session")

ROWS = [
    {"price": 1234.5, "rate": 1.234, "day": "2024-02-01", "due": "2024-03-25", "zip": "02134"},
    {"price": 7.25, "rate": 2.345, "day": "2024-04-03", "due": "2024-05-06", "zip": "2134"},
]
PLAIN = "price,rate,day,due,zip\n1234.5,1.234,2024-02-01,2024-03-25,02134\n"
PLAIN += "7.25,2.345,2024-04-03,2024-05-06,2134\n"
GERMAN = "price;rate;day;due;zip\r\n1.234,5;1,234;01.02.2024;25.03.2024;02134\r\n"
GERMAN += "7,25;2,345;03.04.2024;06.05.2024;2134\r\n"
AMERICAN = 'zip,due,day,rate,price\n02134,3/25/2024,2/1/2024,1.234,"$1,234.50"\n'
AMERICAN += "2134,5/6/2024,4/3/2024,2.345,$7.25\n"


@pytest.fixture(scope="module")
def models(server):
    """Linear ones, whose answers show any cell that is misread."""
    found = {}
    for name, text in {"plain": PLAIN, "german": GERMAN}.items():
        header, *lines = text.splitlines()
        rows = [
            f"{line},{index + turn % 3}" for turn in range(9) for index, line in enumerate(lines)
        ]
        rows = [f"{header},y", *rows, "2000.5,1000.5,2024-12-31,2024-12-31,00000,9"]
        if name == "german":
            rows = [row[::-1].replace(",", ";", 1)[::-1] for row in rows[:-1]]
            rows.append("2.000,5;1.000,5;31.12.2024;31.12.2024;00000;9")
        found[name] = server.train(
            server.upload("\n".join(rows).encode()),
            target="y",
            task="regression",
            features=list(ROWS[0]),
            learner={"algorithm": "linear"},
            validation={"method": "none"},
        )
    return found


def post(server, model, text, **options):
    content, path = text.encode() if isinstance(text, str) else text, f"/v1/models/{model['id']}"
    headers = {"Content-Type": "text/csv; charset=utf-8"}
    return server.http.post(f"{path}/predict", content=content, headers=headers, params=options)


@pytest.mark.parametrize("trained", ["plain", "german"])
@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        GERMAN,
        AMERICAN,
        "\ufeffsep=;\r\n" + GERMAN,
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace(",", " , ").replace("\n", ",\n") + "\n\n",
    ],
)
def test_every_spelling_gives_the_same_answers(server, models, trained, text):
    assert (
        post(server, models[trained], text).json() == server.predict(models[trained], *ROWS).json()
    )


def test_a_cell_in_doubt_is_read_as_in_training_or_refused(server, models):
    text = "price;rate;day;due;zip\n7;1.234;01/02/2024;2024-03-25;2134\n"
    row = {"price": 7, "rate": 1234, "day": "2024-02-01", "due": "2024-03-25", "zip": "2134"}
    german, plain = models["german"], models["plain"]
    assert post(server, german, text).json() == server.predict(german, row).json()
    refused(post(server, plain, text), 422, "ambiguous_date", "'day'", "date_order")
    given = {"date_order": "dmy", "decimal": ","}
    assert post(server, plain, text, **given).json() == server.predict(plain, row).json()
    other = server.predict(german, row | {"rate": 1.234, "day": "2024-01-02"})
    assert post(server, german, text, date_order="mdy", decimal=".").json() == other.json()
    thousands = PLAIN.splitlines()[0] + '\n"1,234",2,2024-02-01,2024-03-25,2134'
    refused(post(server, plain, thousands), 422, "ambiguous_decimal", "'price'", "decimal=")


def test_rows_that_are_no_data_are_named(server, models):
    header, first, second = PLAIN.splitlines()
    lines = ["Prices;;", "", header, first, ",,,,", second, first, "2476.25,4.813,,,Total"]
    found = post(server, models["plain"], "\n".join(lines)).json()
    assert (
        found["predictions"]
        == server.predict(models["plain"], *ROWS, ROWS[0]).json()["predictions"]
    )
    assert [(each["code"], each["message"].split(":")[0]) for each in found["warnings"]] == [
        ("title_skipped", "Skipped row 1"),
        ("totals_skipped", "Skipped row 8"),
        ("blank_rows", "Skipped row 5"),
    ]
    assert post(server, models["plain"], header).json()["predictions"] == []


def test_faults_are_named_by_row_and_options_come_in_the_query(server, models):
    model, dashed = models["plain"], PLAIN.replace("7.25", "-")
    refused(post(server, model, dashed), 422, "invalid_cell", "Row 3", "'-'", "'price'")
    unknown = server.predict(model, ROWS[0], ROWS[1] | {"price": None}).json()
    assert post(server, model, dashed, missing=["x", "-"]).json() == unknown
    renamed = PLAIN.replace("zip", "ZIP")
    refused(post(server, model, renamed), 422, "absent_feature", "'zip'", "'ZIP'")
    assert post(server, model, renamed, allow_absent=True).status_code == 200
    unseen = PLAIN.replace(",2134", ",9")
    refused(post(server, model, unseen, strict=True), 422, "unseen_category", "Row 3")
    refused(post(server, model, PLAIN, strcit=True), 422, "unknown_field", "'strict'")
    refused(post(server, model, PLAIN + "1,2\n" + PLAIN), 422, "uneven_row", "line 4")
    untyped = server.http.post(f"/v1/models/{model['id']}/predict", content=PLAIN)
    refused(untyped, 422, "invalid_json", "text/csv")

"""`predict`: a file in, a file out, and nothing left in the service."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from service.cli import show
from service.cli.failure import Failure, Status, usage
from service.cli.files import check_output
from service.cli.options import AsJson, Fields, Force, Read, Table
from service.cli.pairs import Json, Query, path_of, query_of, with_fields
from service.cli.session import Session, require_success, session

_FORMATS = {".csv": "csv", ".parquet": "parquet", "": "csv"}
_BESIDE_THE_POINT = (
    "identifier",
    "constant_column",
    "empty_column",
    "rare_classes",
    "duplicate_rows",
    "twin_labels",
    "unused_mark",
)
"""An upload's warnings that matter only for training."""


def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A model's id or alias.")],
    file: Table,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv or .parquet file, or - for standard output. By default "
            "NAME.predictions.csv, in this folder.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column to carry over. Repeatable. By default all."),
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="SHARE", help="Add a range that holds this share of the truths, as 0.9."),
    ] = None,
    read: Read = None,
    fields: Fields = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Predict every row of a table, into a new file."""
    with session(as_json) as now:
        body = with_fields({"model": model, "keep": keep, "interval": interval}, fields)
        query, output = query_of(read), _output_for(file, output)
        check_output(output, force, as_json)
        card = now.api.get(path_of("models", body["model"]))
        dataset = now.stored(file, query) or _upload_for(card, now, file, query)
        body.setdefault("keep", [column["name"] for column in dataset["columns"]])
        body |= {"model": card["id"], "dataset": dataset["id"]}
        job = now.api.post("/jobs/predict", json=body)
        try:
            job = now.follow(job, cancel=True)
        finally:
            now.discard_at_end("jobs", job["id"])
        require_success(job)
        now.discard_at_end("datasets", made := job["result"]["dataset"])
        kind = _FORMATS[output.suffix.lower()]
        now.save(path_of("datasets", made, "download"), output, format=kind)

        warnings = [each for each in dataset["warnings"] if each["code"] not in _BESIDE_THE_POINT]
        warnings += job["warnings"]
        if str(output) == "-":
            show.warnings(now.err, warnings)
        else:
            done = {"model": card["id"], "rows": dataset["rows"], "output": str(output)}
            now.answer(done | {"warnings": warnings}, show.predicted)


def _output_for(file: Path, output: Path | None) -> Path:
    if output is None:
        stem = Path(file.name.removesuffix(".gz")).stem
        output = Path("-" if str(file) == "-" else f"{stem}.predictions.csv")
    if output.exists() and file.exists() and output.samefile(file):
        raise usage(f"{output} is the table to predict. Choose another --output.")
    if output.suffix.lower() not in _FORMATS:
        raise usage(f"Predictions are written as .csv or .parquet, not as {output.suffix}.")
    return output


def _upload_for(model: Json, now: Session, file: Path, query: Query) -> Json:
    """A file is typed on its own, so it may be spelt anyhow. But a few rows can mislead: codes
    look like numbers, and 01/02/2024 has no order. The model's spelling then settles it."""
    forced = {name for kind in ("category", "number", "date") for name in query.get(kind, [])}
    spellings = {
        each["name"]: each.get("spelling") or {"type": each["type"]}
        for each in model["features"]
        if each["name"] not in forced
    }

    def as_text(names: list[str]) -> Query:
        """The model reads text as it read its training file, missing marks included."""
        marks = [set(each["missing"]) for each in spellings.values() if "missing" in each]
        shared = {"missing": sorted(set.intersection(*marks)) or [""]} if marks else {}
        return shared | query | {"category": sorted({*query.get("category", []), *names})}

    codes = [name for name, each in spellings.items() if each["type"] == "category"]
    refusal = None
    while True:
        try:
            dataset = now.upload(file, query)
            break
        except Failure as failure:
            if refusal and failure.code == "unknown_column":  # of our naming, not the user's
                raise refusal from None
            hint = _settling(failure.code, spellings.values())
            wider = as_text(codes) if hint is None else hint | query
            if failure.status != Status.REFUSED or wider == query:
                raise
            query, refusal = wider, failure

    guessed = {each.get("column") for each in dataset["warnings"] if each["code"] == "thousands"}
    misread = [
        column["name"]
        for column in dataset["columns"]
        if column["name"] in spellings
        and _differ(column["spelling"], spellings[column["name"]], column["name"] in guessed)
    ]
    return now.upload(file, as_text(misread)) if misread and as_text(misread) != query else dataset


def _settling(code: str, spellings: Iterable[Json]) -> Query | None:
    """For a refusal as ambiguous: the override that the training file showed, if it showed one."""
    if code == "ambiguous_date":
        name, shown = "date_order", {each.get("date_order") for each in spellings} - {None}
    elif code == "ambiguous_decimal":
        marked = [each for each in spellings if each.get("grouped") or each.get("decimal") == ","]
        name, shown = "decimal", {each["decimal"] for each in marked}
    else:
        return None
    return {name: [str(shown.pop())]} if len(shown) == 1 else {}


def _differ(read: Json, trained: Json, guessed: bool) -> bool:
    compared = ["type", "missing", *(["decimal"] if guessed else [])]
    return any(read[key] != trained[key] for key in compared if key in trained)

"""`predict`: a file in, a file out, and nothing left in the service."""

from collections.abc import Iterable
from pathlib import Path

from service.cli import show
from service.cli.client import Json, path_of
from service.cli.failure import Failure, Status, usage
from service.cli.pairs import Query, query_of, with_fields
from service.cli.session import Session, check_output, is_stored, require_success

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


def predict_file(
    now: Session,
    file: Path,
    read: list[str] | None,
    body: Json,
    fields: list[str] | None,
    output: Path | None,
    force: bool,
) -> None:
    body, query = with_fields(body, fields), query_of(read)
    if output is None:
        stem = Path(file.name.removesuffix(".gz")).stem
        output = Path("-" if str(file) == "-" else f"{stem}.predictions.csv")
    if output.exists() and file.exists() and output.samefile(file):
        raise usage(f"{output} is the table to predict. Choose another --output.")
    if output.suffix.lower() not in _FORMATS:
        raise usage(f"Predictions are written as .csv or .parquet, not as {output.suffix}.")
    check_output(output, force, now.as_json)

    model = now.api.get(path_of("models", body["model"]))
    dataset = now.stored(file, query) if is_stored(file) else _upload_for(model, now, file, query)
    body.setdefault("keep", [column["name"] for column in dataset["columns"]])
    body |= {"model": model["id"], "dataset": dataset["id"]}
    job = now.api.post("/jobs/predict", json=body)
    try:
        job = now.follow(job, cancel=True)
    finally:
        now.discard_at_end("jobs", job["id"])
    require_success(job)
    made = job["result"]["dataset"]
    now.discard_at_end("datasets", made)
    now.save(path_of("datasets", made, "download"), output, format=_FORMATS[output.suffix.lower()])

    read_so = [each for each in dataset["warnings"] if each["code"] not in _BESIDE_THE_POINT]
    done = {
        "model": model["id"],
        "rows": dataset["rows"],
        "output": str(output),
        "warnings": read_so + job["warnings"],
    }
    if str(output) == "-":
        show.warnings(now.err, done["warnings"])
    else:
        now.answer(done, show.predicted)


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

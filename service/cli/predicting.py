"""`predict`: a file in, a file out, and nothing left in the service."""

from pathlib import Path

from service.cli import show
from service.cli.client import Json, path_of
from service.cli.failure import Failure, Status, usage
from service.cli.pairs import Query, query_of, with_fields
from service.cli.session import Session, check_output, is_stored, require_success

_FORMATS = {".csv": "csv", ".parquet": "parquet", "": "csv"}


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

    # How well the table would do for training is beside the point here.
    read_so = [each for each in dataset["warnings"] if each["code"] not in show.ABOUT_TRAINING]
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
    """A file is typed on its own, and a few rows can mislead: codes without a leading zero look
    like numbers, and 01/02/2024 has no order. Such columns are sent again as text, which the
    model reads as it read its training file. A file that is plain on its own may be spelt anyhow.
    """
    features = model["features"]
    marks = [set(each["spelling"]["missing"]) for each in features if each.get("spelling")]
    query = ({"missing": sorted(set.intersection(*marks)) or [""]} if marks else {}) | query
    forced = {name for kind in ("category", "number", "date") for name in query.get(kind, [])}
    types = {each["name"]: each["type"] for each in features if each["name"] not in forced}

    def as_text(names: list[str]) -> Json:
        return now.upload(file, query | {"category": [*query.get("category", []), *names]})

    try:
        dataset = now.upload(file, query)
    except Failure as first:
        if first.status != Status.REFUSED:
            raise
        try:
            return as_text(list(types))
        except Failure as second:
            raise first if second.code == "unknown_column" else second from None
    guessed = {each.get("column") for each in dataset["warnings"] if each["code"] == "thousands"}
    doubtful = [
        column["name"]
        for column in dataset["columns"]
        if column["name"] in types
        and column["type"] != "category"
        and (column["type"] != types[column["name"]] or column["name"] in guessed)
    ]
    return as_text(doubtful) if doubtful else dataset

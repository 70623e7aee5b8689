"""`train` and `compare`: a file in, a model and an account of it out."""

from pathlib import Path

from service.cli import show
from service.cli.client import Json, path_of
from service.cli.failure import Failure, usage
from service.cli.pairs import query_of, with_fields
from service.cli.session import Session, is_stored, require_success


def request(
    target: str,
    alias: str | None,
    ignore: list[str] | None,
    task: str | None,
    validation: str | None,
    time_limit: float | None,
) -> Json:
    body: Json = {
        "target": target,
        "alias": alias,
        "ignore": ignore,
        "task": task,
        "time_limit": time_limit,
    }
    if validation:
        method, _, column = validation.partition(":")
        body["validation"] = {"method": method} | ({"column": column} if column else {})
    return body


def learners(kind: str, algorithms: list[str], parameters: list[str] | None) -> Json:
    named = [with_fields({"algorithm": name}, parameters, "--param") for name in algorithms]
    if parameters and not named:
        raise usage("--param needs --algorithm, to say whose parameter it is.")
    if kind == "compare":
        return {"learners": named or None}
    if named[1:]:
        raise usage("train takes one --algorithm. `fityard compare` takes several.")
    return {"learner": named[0] if named else None}


def fit(
    now: Session,
    kind: str,
    file: Path,
    read: list[str] | None,
    body: Json,
    fields: list[str] | None,
    wait: bool,
) -> None:
    """An upload is kept only if a model comes of it, or still may."""
    body, query = with_fields(body, fields), query_of(read)
    dataset = now.stored(file, query) if is_stored(file) else now.upload(file, query)
    if not now.as_json:
        show.dataset(now.out, dataset)
    job = now.api.post(f"/jobs/{kind}", json=body | {"dataset": dataset["id"]})
    if wait:
        job = now.follow(job, cancel=True)
        require_success(job)
    now.keep()
    show_job(now, job, dataset=dataset)


def show_job(now: Session, job: Json, **more: Json) -> None:
    """With the model that it made, unless that has been deleted since."""
    model = None
    if made := show.model_made(job):
        try:
            model = now.api.get(path_of("models", made))
        except Failure as failure:
            if failure.code != "model_not_found":
                raise
    now.answer({**more, "job": job, "model": model}, show.outcome)

"""`train` and `compare`: a file in, a model and an account of it out."""

from typing import Annotated

from typer import Context, Option

from service.cli import show
from service.cli.failure import Failure, usage
from service.cli.options import AsJson, Fields, Read, Table
from service.cli.pairs import Json, path_of, query_of, with_fields
from service.cli.session import Session, require_success, session


def fit(
    context: Context,
    file: Table,
    target: Annotated[
        str, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")
    ],
    algorithm: Annotated[
        list[str] | None,
        Option(
            "--algorithm",
            "-a",
            metavar="NAME",
            help="A learner; /docs lists them. train takes one, by default auto, which tries "
            "several. compare takes many, by default a network, an SVM and a tree.",
        ),
    ] = None,
    param: Annotated[
        list[str] | None,
        Option(
            "--param",
            "-p",
            metavar="NAME=VALUE",
            help="A parameter of each learner named, such as members=200. Repeatable.",
        ),
    ] = None,
    alias: Annotated[
        str | None, Option(metavar="NAME", help="A name that will stand for the new model.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option("--ignore", "-x", metavar="COLUMN", help="A column to leave out. Repeatable."),
    ] = None,
    task: Annotated[
        str | None,
        Option(metavar="NAME", help="classification or regression. By default, from the target."),
    ] = None,
    validation: Annotated[
        str | None,
        Option(
            metavar="METHOD",
            help="How to test: kfold, holdout, bootstrap, time:COLUMN, group:COLUMN or none. By "
            "default, from the data.",
        ),
    ] = None,
    time_limit: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="What auto plans for (default 60). Any other job fails past it (default 3600).",
        ),
    ] = None,
    read: Read = None,
    fields: Fields = None,
    no_wait: Annotated[
        bool, Option("--no-wait", help="Return at once. Otherwise Ctrl-C cancels the job.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Each of the two commands is named as its kind of job. An upload is kept only if a model
    comes of it, or still may."""
    kind = str(context.command.name)
    with session(as_json) as now:
        body: Json = {"target": target, "alias": alias, "ignore": ignore, "task": task}
        body |= {"time_limit": time_limit, **_learners(kind, algorithm or [], param)}
        if validation:
            method, _, column = validation.partition(":")
            body["validation"] = {"method": method} | ({"column": column} if column else {})
        body, query = with_fields(body, fields), query_of(read)
        dataset = now.stored(file, query) or now.upload(file, query)
        if not as_json:
            show.dataset(now.out, dataset)
        job = now.api.post(f"/jobs/{kind}", json=body | {"dataset": dataset["id"]})
        if not no_wait:
            job = now.follow(job, cancel=True)
            require_success(job)
        now.keep()
        show_job(now, job, dataset=dataset)


def _learners(kind: str, algorithms: list[str], parameters: list[str] | None) -> Json:
    named = [with_fields({"algorithm": name}, parameters, "--param") for name in algorithms]
    if parameters and not named:
        raise usage("--param needs --algorithm, to say whose parameter it is.")
    if kind == "compare":
        return {"learners": named or None}
    if named[1:]:
        raise usage("train takes one --algorithm. `fityard compare` takes several.")
    return {"learner": named[0] if named else None}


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

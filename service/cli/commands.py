"""The client commands' options. Their work is imported only when one runs, so `--help` is quick."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

client_commands = Typer()

Table = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A table (CSV, xlsx, JSON, Parquet, ARFF), - for standard input, or a dataset's id.",
    ),
]
Read = Annotated[
    list[str] | None,
    Option(
        "--read",
        "-r",
        metavar="NAME=VALUE",
        help="How to read the file, such as date_order=dmy, decimal=, sheet=2, missing=-999 or "
        "category=zip. Repeatable.",
    ),
]
Target = Annotated[str, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")]
Ignore = Annotated[
    list[str] | None,
    Option("--ignore", "-x", metavar="COLUMN", help="A column to leave out. Repeatable."),
]
Task = Annotated[
    str | None,
    Option(metavar="NAME", help="classification or regression. By default, from the target."),
]
Validation = Annotated[
    str | None,
    Option(
        metavar="METHOD",
        help="How to test: kfold, holdout, bootstrap, time:COLUMN, group:COLUMN or none. By "
        "default, from the data.",
    ),
]
TimeLimit = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        help="What auto plans for (default 60). Any other job fails past it (default 3600).",
    ),
]
Alias = Annotated[
    str | None, Option(metavar="NAME", help="A name that will stand for the new model.")
]
Fields = Annotated[
    list[str] | None,
    Option(
        "--set",
        "-s",
        metavar="NAME=VALUE",
        help="Any other field of the job's request, such as seed=1 or validation.folds=10. "
        "Repeatable.",
    ),
]
NoWait = Annotated[bool, Option("--no-wait", help="Submit the job and return at once.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Force = Annotated[bool, Option("--force", "-f", help="Replace the output file if it exists.")]
Limit = Annotated[int, Option(min=1, max=500, metavar="N", help="How many to list.")]


@client_commands.command()
def train(
    file: Table,
    target: Target,
    algorithm: Annotated[
        str | None,
        Option(
            "--algorithm",
            "-a",
            metavar="NAME",
            help="The learner; /docs lists them. By default auto, which tries several.",
        ),
    ] = None,
    param: Annotated[
        list[str] | None,
        Option(
            "--param",
            "-p",
            metavar="NAME=VALUE",
            help="A parameter of that learner, such as members=200. Repeatable.",
        ),
    ] = None,
    alias: Alias = None,
    ignore: Ignore = None,
    task: Task = None,
    validation: Validation = None,
    time_limit: TimeLimit = None,
    read: Read = None,
    fields: Fields = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Train a model on a table, and say how good it is.

    Ctrl-C cancels the job.
    """
    from service.cli import fitting
    from service.cli.session import session

    with session(as_json) as now:
        body = fitting.request(target, alias, ignore, task, validation, time_limit)
        body |= fitting.learner(algorithm, param)
        fitting.fit(now, "train", file, read, body, fields, wait=not no_wait)


@client_commands.command()
def compare(
    file: Table,
    target: Target,
    algorithm: Annotated[
        list[str] | None,
        Option(
            "--algorithm",
            "-a",
            metavar="NAME",
            help="A learner to try. Repeatable. By default a network, an SVM and a tree.",
        ),
    ] = None,
    alias: Alias = None,
    ignore: Ignore = None,
    task: Task = None,
    validation: Validation = None,
    time_limit: TimeLimit = None,
    read: Read = None,
    fields: Fields = None,
    no_wait: NoWait = False,
    as_json: AsJson = False,
) -> None:
    """Test several learners alike, and keep the best model.

    Ctrl-C cancels the job.
    """
    from service.cli import fitting
    from service.cli.session import session

    with session(as_json) as now:
        body = fitting.request(target, alias, ignore, task, validation, time_limit)
        if algorithm:
            body["learners"] = [{"algorithm": name} for name in algorithm]
        fitting.fit(now, "compare", file, read, body, fields, wait=not no_wait)


@client_commands.command()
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
    from service.cli.predicting import predict_file
    from service.cli.session import session

    with session(as_json) as now:
        body = {"model": model, "keep": keep, "interval": interval}
        predict_file(now, file, read, body, fields, output, force)


@client_commands.command()
def report(
    ref: Annotated[str, Argument(metavar="ID", help="A model's id or alias, or a job's id.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="By default ID.html. - is standard output."),
    ] = None,
    browse: Annotated[bool, Option("--open", help="Open it in the browser too.")] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Save a report with plots, as one HTML page."""
    from service.cli.browsing import save_report
    from service.cli.session import session

    with session(as_json) as now:
        save_report(now, ref, output, force, browse)


@client_commands.command()
def models(
    ref: Annotated[str | None, Argument(metavar="[MODEL]", help="A model's id or alias.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest models, or describe one."""
    from service.cli.browsing import show_models
    from service.cli.session import session

    with session(as_json) as now:
        show_models(now, ref, limit)


@client_commands.command()
def jobs(
    job: Annotated[str | None, Argument(metavar="[JOB]", help="A job's id.")] = None,
    wait: Annotated[
        bool, Option("--wait", help="Follow JOB to its end. Ctrl-C leaves it running.")
    ] = False,
    cancel: Annotated[bool, Option("--cancel", help="Stop JOB.")] = False,
    status: Annotated[
        str | None,
        Option(metavar="NAME", help="List only queued, running, succeeded, failed or cancelled."),
    ] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, or show, follow or cancel one."""
    from service.cli.browsing import show_jobs
    from service.cli.session import session

    with session(as_json) as now:
        show_jobs(now, job, wait, cancel, status, limit)

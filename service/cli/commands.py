"""The client commands' options. Their work is imported only when one runs, so `--help` is quick."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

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
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Force = Annotated[bool, Option("--force", "-f", help="Replace the output file if it exists.")]
Limit = Annotated[int, Option(min=1, max=500, metavar="N", help="How many to list.")]


@client_commands.command("compare", help="Test several learners alike, and keep the best model.")
@client_commands.command("train", help="Train a model on a table, and say how good it is.")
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
    """Each of the two commands is named as its kind of job."""
    from service.cli import fitting
    from service.cli.session import session

    kind = str(context.command.name)
    with session(as_json) as now:
        body = fitting.request(target, alias, ignore, task, validation, time_limit)
        body |= fitting.learners(kind, algorithm or [], param)
        fitting.fit(now, kind, file, read, body, fields, wait=not no_wait)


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
    ref: Annotated[str | None, Argument(metavar="MODEL", help="A model's id or alias.")] = None,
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
    job: Annotated[str | None, Argument(metavar="JOB", help="A job's id.")] = None,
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

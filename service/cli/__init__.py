"""The `fityard` command. Each subcommand imports what it needs, so that the command starts fast."""

from pathlib import Path
from typing import Annotated

import typer

from service.cli import browsing, fitting, predicting
from service.cli.keys import keys
from service.process.startup import prepare_process

main = typer.Typer(
    help="Train models on tables, and serve their predictions.\n\n"
    "Start with `fityard serve`. Then, in another terminal: "
    "`fityard train FILE --target COLUMN`.",
    epilog="FITYARD_URL says where the service is (by default http://127.0.0.1:8000), and "
    "FITYARD_API_KEY holds its key, if it has one.",
    callback=lambda: prepare_process(is_child=False),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help, since loading rich would double the time that it takes
    context_settings={"help_option_names": ["-h", "--help"]},
)
main.add_typer(keys, name="keys", short_help="Make, list and revoke API keys.")

_WORKERS = "How many jobs run at once (default 1)."


@main.command()
def serve(
    host: Annotated[
        str, typer.Option(help="Beyond loopback, requests need a key; one is made if none is set.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    workers: Annotated[int | None, typer.Option(min=0, help=f"{_WORKERS} 0: API only.")] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Train on an example, and print a request to try.")
    ] = False,
) -> None:
    """Run the API and a worker."""
    from service.cli.run import run_server, settings_or_exit

    with settings_or_exit(workers) as settings:
        run_server(settings, host, port, demo)


@main.command(short_help="Run a worker alone.")
def worker(workers: Annotated[int | None, typer.Option(min=1, help=_WORKERS)] = None) -> None:
    """Run a worker alone, on the database that FITYARD_DATABASE_URL names."""
    from service.cli.run import run_worker, settings_or_exit

    with settings_or_exit(workers) as settings:
        run_worker(settings)


@main.command(short_help="Copy the SQLite database to a file.")
def backup(file: Annotated[Path, typer.Argument(help="The new file to write.")]) -> None:
    """Copy the SQLite database to a file, even while the service writes to it."""
    from service.cli.run import settings_or_exit
    from service.store.backup import back_up
    from service.store.database import Database

    with settings_or_exit(None, kernels=False) as settings:
        back_up(Database(settings.database), file)


@main.command(name="compile", short_help="Compile every learner now.")
def compile_kernels() -> None:
    """Compile every learner now, rather than in the background after the first start."""
    from service.cli.run import settings_or_exit

    with settings_or_exit(None):
        from service.jobs.kernels import compile_all

        compile_all()


main.command("train", help="Train a model on a table, and say how good it is.")(fitting.fit)
main.command("compare", help="Test several learners alike, and keep the best model.")(fitting.fit)
for each in (predicting.predict, browsing.report, browsing.models, browsing.jobs):
    main.command()(each)

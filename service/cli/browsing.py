"""`report`, `models` and `jobs`: looking at what the service holds."""

import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from service.cli import show
from service.cli.failure import usage
from service.cli.files import check_output
from service.cli.fitting import show_job
from service.cli.options import AsJson, Force
from service.cli.pairs import path_of
from service.cli.session import require_success, session

Limit = Annotated[int, Option(min=1, max=500, metavar="N", help="How many to list.")]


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
    with session(as_json) as now:
        kind = "jobs" if ref.startswith("job_") else "models"
        now.api.get(path_of(kind, ref))  # so that a file is named only after something that exists
        output = output or Path(f"{ref}.html")
        check_output(output, force, as_json)
        now.save(path_of(kind, ref, "report"), output)
        if str(output) != "-":
            now.answer({"output": str(output)}, lambda out, _: out.verbatim(f"Wrote {output}"))
            if browse and not webbrowser.open(output.absolute().as_uri()):
                now.err.say("No browser was found to open it.", "yellow")


def models(
    ref: Annotated[str | None, Argument(metavar="MODEL", help="A model's id or alias.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest models, or describe one."""
    with session(as_json) as now:
        if ref is not None:
            now.answer(now.api.get(path_of("models", ref)), show.model)
            return
        page = now.api.get("/models", limit=limit)
        while page["next_cursor"] and (left := limit - len(page["items"])):  # wide ones come few
            more = now.api.get("/models", limit=left, cursor=page["next_cursor"])
            page = more | {"items": page["items"] + more["items"]}
        now.answer(page, show.models)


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
    with session(as_json) as now:
        if job is None:
            if wait or cancel:
                raise usage("--wait and --cancel need a job's id. `fityard jobs` lists them.")
            now.answer(now.api.get("/jobs", limit=limit, status=status), show.jobs)
            return
        path = path_of("jobs", job)
        found = now.api.post(f"{path}/cancel") if cancel else now.api.get(path)
        if wait and not cancel:
            found = now.follow(found, cancel=False)
            require_success(found)
        show_job(now, found)

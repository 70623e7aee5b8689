"""`models`, `jobs` and `report`: looking at what the service holds."""

import webbrowser
from pathlib import Path

from service.cli import show
from service.cli.client import path_of
from service.cli.failure import usage
from service.cli.fitting import show_job
from service.cli.session import Session, check_output, require_success


def show_models(now: Session, ref: str | None, limit: int) -> None:
    if ref is None:
        page = now.api.get("/models", limit=limit)
        while page["next_cursor"] and (left := limit - len(page["items"])):  # wide ones come few
            more = now.api.get("/models", limit=left, cursor=page["next_cursor"])
            page = more | {"items": page["items"] + more["items"]}
        now.answer(page, show.models)
    else:
        now.answer(now.api.get(path_of("models", ref)), show.model)


def show_jobs(
    now: Session, key: str | None, wait: bool, cancel: bool, status: str | None, limit: int
) -> None:
    if key is None:
        if wait or cancel:
            raise usage("--wait and --cancel need a job's id. `fityard jobs` lists them.")
        now.answer(now.api.get("/jobs", limit=limit, status=status), show.jobs)
        return
    path = path_of("jobs", key)
    job = now.api.post(f"{path}/cancel") if cancel else now.api.get(path)
    if wait and not cancel:
        job = now.follow(job, cancel=False)
        require_success(job)
    show_job(now, job)


def save_report(now: Session, ref: str, output: Path | None, force: bool, browse: bool) -> None:
    kind = "jobs" if ref.startswith("job_") else "models"
    now.api.get(path_of(kind, ref))  # so that a file is named only after something that exists
    output = output or Path(f"{ref}.html")
    check_output(output, force, now.as_json)
    now.save(path_of(kind, ref, "report"), output)
    if str(output) != "-":
        now.answer({"output": str(output)}, lambda out, _: out.verbatim(f"Wrote {output}"))
        if browse and not webbrowser.open(output.absolute().as_uri()):
            now.err.say("No browser was found to open it.", "yellow")

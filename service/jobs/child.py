"""In a child process: do the jobs that a worker hands over."""

from importlib import import_module

from core.learners import LEARNERS
from service.engine.attempts import Attempt
from service.engine.child import Handler, Message, Tell
from service.jobs.context import Context
from service.jobs.kernels import compile_all, is_compiled, make_ready
from service.jobs.kinds import KINDS
from service.process import memory
from service.settings import Settings
from service.store.database import PATIENCE, Database
from service.store.tables import JobRow


def start(settings: Settings) -> Handler:
    db = Database(settings.database, PATIENCE)
    import_module("pyarrow.parquet")  # like the kernels that all learners share, ahead of need
    if is_compiled(LEARNERS[0]):
        make_ready(LEARNERS[0])

    def perform(request: Message, tell: Tell) -> Message:
        attempt = Attempt(**request)
        row = attempt.row(db)
        job, part = (db.get(JobRow, row.parent), row) if row.parent else (row, None)
        if job.id not in memory.kept:
            memory.kept.clear()
        kind = KINDS[job.kind]
        kind.perform(
            kind.plan.model_validate(job.plan), Context(settings, db, job, attempt, tell, part)
        )
        return {}

    return perform


def start_compiler(_settings: Settings) -> Handler:
    """A child that fills the kernel cache and then ends."""
    compile_all()
    raise SystemExit

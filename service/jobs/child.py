"""In a child process: do the jobs that a worker hands over."""

from functools import partial
from typing import Any

from core.learners import LEARNERS
from service.engine.attempts import Attempt
from service.engine.child import Handler, Message, Tell
from service.jobs.context import Context
from service.jobs.kernels import compile_all, is_compiled, make_ready
from service.jobs.kinds import KINDS
from service.settings import Settings
from service.store.database import Database, patiently
from service.store.tables import JobRow


def start(settings: Settings) -> Handler:
    db = Database(settings.database)
    if is_compiled(LEARNERS[0]):
        make_ready(LEARNERS[0])

    memos: dict[str, dict[str, Any]] = {}

    def perform(request: Message, tell: Tell) -> Message:
        attempt = Attempt(**request)
        row = patiently(lambda: attempt.row(db))
        job = patiently(partial(db.get, JobRow, row.parent)) if row.parent else row
        memo = memos.pop(job.id, {})
        memos.clear()
        kind = KINDS[job.kind]
        plan = kind.plan.model_validate(job.plan)
        kind.perform(
            plan, Context(settings, db, job, attempt, tell, row if row.parent else None, memo)
        )
        memos[job.id] = memo
        return {"keep": bool(memo)}

    return perform


def start_compiler(_settings: Settings) -> Handler:
    """A child that fills the kernel cache and then ends."""
    compile_all()
    raise SystemExit

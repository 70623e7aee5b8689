"""In a child process: do the jobs that a worker hands over."""

from core.learners import LEARNERS
from service.engine.attempts import Attempt
from service.engine.child import Handler, Message, Tell
from service.jobs.kinds import KINDS
from service.jobs.work import Work
from service.kernels import compile_all, is_compiled, make_ready
from service.settings import Settings
from service.store.database import Database, patiently


def start(settings: Settings) -> Handler:
    db = Database(settings.database)
    if is_compiled(LEARNERS[0]):
        make_ready(LEARNERS[0])

    def perform(request: Message, tell: Tell) -> Message:
        attempt = Attempt(**request)
        job = patiently(lambda: attempt.row(db))
        kind = KINDS[job.kind]
        kind.perform(kind.plan.model_validate(job.plan), Work(settings, db, job, attempt, tell))
        return {}

    return perform


def start_compiler(_settings: Settings) -> Handler:
    """A child that fills the kernel cache and then ends."""
    compile_all()
    raise SystemExit

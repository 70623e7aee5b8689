"""In a child process: do the jobs that a worker hands over."""

import time
from threading import Lock

from core.learners import LEARNERS
from core.run import Run
from service.engine.attempts import Attempt
from service.engine.child import Handler, Message, Tell
from service.jobs.plan import TrainPlan
from service.jobs.train import run_training
from service.kernels import compile_all, is_compiled, make_ready
from service.settings import Settings
from service.store.database import Database, patiently
from service.store.tables import JobRow

_REPORT_EVERY = 0.2


def start(settings: Settings) -> Handler:
    db = Database(settings.database)
    if is_compiled(LEARNERS[0]):
        make_ready(LEARNERS[0])

    def perform(request: Message, tell: Tell) -> Message:
        job = patiently(lambda: db.get(JobRow, request["job"]))
        plan = TrainPlan.model_validate(job.plan)
        kinds = [type(each) for each in plan.learner.nested(plan.task)]
        if not is_compiled(*kinds):
            tell({"fraction": 0.0, "stage": "compiling"})
        for kind in kinds:
            make_ready(kind)
        tell({"clock": True})
        deadline = time.monotonic() + job.time_limit
        run = Run(settings.job_threads, (plan.seed,), deadline, _Progress(tell))
        run_training(db, Attempt(job.id, request["attempt"]), job.dataset, plan, run)
        return {}

    return perform


def start_compiler(_settings: Settings) -> Handler:
    """A child that fills the kernel cache and then ends."""
    compile_all()
    raise SystemExit


class _Progress:
    """Adds up a run's advances, and tells the worker now and then."""

    def __init__(self, tell: Tell) -> None:
        self._tell, self._lock = tell, Lock()
        self._fraction, self._told = 0.0, time.monotonic()

    def __call__(self, advance: float, stage: str) -> None:
        with self._lock:
            self._fraction += advance
            if time.monotonic() > self._told + _REPORT_EVERY:
                self._told = time.monotonic()
                self._tell({"fraction": min(round(self._fraction, 4), 0.99), "stage": stage})

"""What every process of the service starts, with or without HTTP."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from threading import Thread

from service.engine.pool import Child
from service.engine.queue import Queue
from service.engine.worker import Worker
from service.jobs.kernels import is_compiled
from service.settings import Settings
from service.store.database import Database
from service.store.migrate import opened


@contextmanager
def backend(settings: Settings) -> Iterator[tuple[Database, Queue]]:
    """The migrated database and its queue; a worker if one is wanted; a compiler if needed."""
    with ExitStack() as stack:
        db = stack.enter_context(opened(settings.database))
        if not is_compiled():
            compiler = Child("service.jobs.child:start_compiler", settings)
            stack.enter_context(closing(compiler))
            Thread(target=compiler.wait, daemon=True).start()
        queue = Queue(db)
        if settings.workers:
            stack.enter_context(Worker(settings, db, queue, "service.jobs.child:start"))
        yield db, queue

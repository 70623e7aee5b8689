"""Starting and stopping the long-running commands."""

import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from pydantic import ValidationError

from core.cache import seed_cache, use_cache
from core.errors import FityardError
from service.errors import CannotStart
from service.process.access import is_loopback, key_file
from service.process.logs import configure_logs
from service.settings import Settings

_STOP_SECONDS = 15


@contextmanager
def settings_or_exit(workers: int | None, kernels: bool = True) -> Iterator[Settings]:
    """What the operator must mend ends the command with one line, not a traceback.

    Import the learners only within the block: the kernel cache has to be chosen before Numba loads.
    """
    try:
        settings = Settings() if workers is None else Settings(workers=workers)
        if kernels:
            folder = use_cache(settings.cache_dir)
            if settings.cache_seed:
                seed_cache(folder, settings.cache_seed)
    except ValidationError as error:
        first = error.errors()[0]
        sys.exit(f"FITYARD_{str(first['loc'][0]).upper()}: {first['msg']}.")
    except OSError as error:
        sys.exit(f"FITYARD_CACHE_DIR must be a folder that can be written to: {error}")
    configure_logs(settings.log_level, settings.log_exception_text)
    try:
        yield settings
    except (FityardError, OSError) as error:
        sys.exit(str(error))


def run_server(settings: Settings, host: str, port: int, demo: bool) -> None:
    with _listen(host, port) as listener:
        import uvicorn

        from service.cli.backend import backend
        from service.store.keys import ensure_key

        stop = _stop_on_signal()  # uvicorn passes its signal on when it has drained requests
        with backend(settings) as (db, queue):
            from service.app import create_app  # while the worker's children start

            exposed = not is_loopback(listener.getsockname()[0])
            made = ensure_key(db, settings.home) if exposed and not settings.api_key else None
            app = create_app(settings, db, queue, lambda: server.should_exit, exposed)
            config = uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                ws="none",
                timeout_graceful_shutdown=settings.drain_seconds,
            )
            server: uvicorn.Server = uvicorn.Server(config)
            url = _url_of(listener)
            listener.listen(config.backlog)
            print(f"Fityard is at {url}, with its docs at {url}/docs", flush=True)
            if made:
                print(f"Requests need the API key in {key_file(settings.home)}", flush=True)
            if demo:
                from service.cli.demo import show_demo

                Thread(target=show_demo, args=(url, settings.api_key or made), daemon=True).start()
            if not stop.is_set():
                server.run([listener])


def run_worker(settings: Settings) -> None:
    from service.cli.backend import backend

    stop = _stop_on_signal()
    with backend(settings.model_copy(update={"workers": max(settings.workers, 1)})):
        print("The worker is waiting for jobs.", flush=True)
        stop.wait()


def _stop_on_signal() -> Event:
    """DBOS waits for ever for a database that is away, so stopping is given only so long."""
    stop = Event()

    def end_late() -> None:
        stop.wait()
        time.sleep(_STOP_SECONDS)
        os._exit(1)

    Thread(target=end_late, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _listen(host: str, port: int) -> socket.socket:
    """Bind first, so that a wrong address is refused before anything else is started."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise CannotStart(
            "cannot_listen", f"Cannot listen on {host}, port {port}: {error.strerror}. Try --port."
        ) from None
    return listener


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

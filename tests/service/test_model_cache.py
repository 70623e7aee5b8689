"""The cache and the lanes, in process, where a test can hold a thread at the worst moment."""

import asyncio
import time
from threading import Event, current_thread, main_thread
from types import SimpleNamespace

import pytest
from fastapi import Request, Response
from sqlalchemy.exc import OperationalError

from core.answers import PLAINLY, Asking
from core.predictor import Predictor
from service.errors import NotFound
from service.models import cache as module
from service.models.cache import ModelCache
from service.predictions.pacing import Work, respond
from service.settings import Settings
from service.store import aliases
from service.store.database import Database

QUICK = {"learner": {"algorithm": "c45"}, "validation": {"method": "none"}}


@pytest.fixture
def db(server):
    database = Database(server.database_url)
    yield database
    database.engine.dispose()


@pytest.fixture
def ids(server, penguins):
    yield [server.train(penguins, **QUICK)["id"] for _ in range(3)]
    server.http.delete("/v1/aliases/cached")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(module, "monotonic", lambda: clock.now)
    return clock


def point(server, key):
    server.http.put("/v1/aliases/cached", json={"model": key}).raise_for_status()


class Gate:
    """Wraps a function, counts its calls, and while shut holds them before or after the work."""

    def __init__(self, monkeypatch, owner, name, after=False):
        self.calls, self.open, self.reached, work = 0, Event(), Event(), getattr(owner, name)
        self.open.set()

        def gated(*arguments):
            self.calls += 1
            result = work(*arguments) if after else None
            if not self.open.is_set():
                self.reached.set()
                assert self.open.wait(60)
            return result if after else work(*arguments)

        monkeypatch.setattr(owner, name, gated)

    async def holding(self, work):
        self.open.clear()
        task = asyncio.ensure_future(work)
        assert await asyncio.to_thread(self.reached.wait, 60)
        return task


def test_a_model_is_loaded_once_and_holds_up_no_other(db, ids, monkeypatch):
    async def run():
        cache, loads = ModelCache(db, 2**30), Gate(monkeypatch, Predictor, "from_bytes")
        await cache.serve(ids[0])
        crowd = await loads.holding(asyncio.gather(*(cache.serve(ids[1]) for _ in range(50))))
        monkeypatch.setattr(module, "_TRUSTED_SECONDS", 0)
        monkeypatch.setattr(module, "_FRESH_SECONDS", 0)
        assert (await cache.serve(ids[0])).id == ids[0]
        loads.open.set()
        assert {each.id for each in await crowd} == {ids[1]}
        assert loads.calls == 2

    asyncio.run(run())


def test_the_least_recently_used_makes_room(db, ids, monkeypatch):
    async def run():
        size = (await ModelCache(db, 0).serve(ids[0])).size
        cache, loads = ModelCache(db, int(2.5 * size)), Gate(monkeypatch, Predictor, "from_bytes")
        counts = [await cache.serve(ids[at]) and loads.calls for at in (0, 1, 0, 2, 0, 1)]
        assert counts == [1, 2, 2, 3, 3, 4]

    asyncio.run(run())


def test_changes_elsewhere_are_seen_within_a_second(server, db, ids, clock):
    async def run():
        cache = ModelCache(db, 2**30)
        point(server, ids[0])
        assert (await cache.serve("cached")).id == (await cache.serve(ids[0])).id
        point(server, ids[1])
        server.http.delete(f"/v1/models/{ids[0]}").raise_for_status()
        clock.now += 0.9
        assert (await cache.serve("cached")).id == ids[1]
        with pytest.raises(NotFound):
            await cache.serve(ids[0])

    asyncio.run(run())


def test_an_alias_is_followed_if_its_model_is_deleted_before_it_is_read(
    server, db, ids, monkeypatch
):
    async def run():
        point(server, ids[0])
        reading = Gate(monkeypatch, module, "open_blob")
        request = await reading.holding(ModelCache(db, 2**30).serve("cached"))
        point(server, ids[1])
        server.http.delete(f"/v1/models/{ids[0]}").raise_for_status()
        reading.open.set()
        assert (await request).id == ids[1]

    asyncio.run(run())


def test_a_move_here_is_not_undone_by_a_lookup_under_way(server, db, ids, monkeypatch, clock):
    async def run():
        point(server, ids[0])
        cache, looking = ModelCache(db, 2**30), Gate(monkeypatch, aliases, "model_id", after=True)
        early = await looking.holding(cache.serve("cached"))
        point(server, ids[1])
        cache.drop("cached")
        looking.open.set()
        assert (await early).id == ids[0]
        assert (await cache.serve("cached")).id == ids[1]

    asyncio.run(run())


def test_a_loaded_model_answers_while_the_database_fails_or_hangs(db, ids, monkeypatch, clock):
    def fail(*_):
        raise OperationalError("", None, OSError())

    async def run():
        cache = ModelCache(db, 2**30)
        await cache.serve(ids[0])
        monkeypatch.setattr(aliases, "model_id", fail)
        clock.now += 5
        assert (await cache.serve(ids[0])).id == ids[0]
        with pytest.raises(OperationalError):
            await cache.serve(ids[1])
        monkeypatch.setattr(module, "_PATIENCE_SECONDS", 0.01)
        clock.now += 5
        looking = Gate(monkeypatch, aliases, "model_id")
        assert (await (await looking.holding(cache.serve(ids[0])))).id == ids[0]
        looking.open.set()

    asyncio.run(run())


def test_work_goes_where_it_stalls_nothing_smaller(db, model):
    state, release = {"models": ModelCache(db, 2**30), "settings": Settings()}, Event()

    async def ask(work, rows=1, body=b"{}", asking=PLAINLY):
        """Whether it was done on the event loop."""

        async def receive():
            return {"type": "http.request", "body": body}

        def answer():
            work()
            return Response(status_code=200 + (current_thread() is main_thread()))

        scope = {"type": "http", "state": state, "headers": [], "path_params": {"ref": model["id"]}}
        found = await respond(Request(scope, receive), lambda *_: Work("", rows, asking, answer))
        return found.status_code == 201

    def compute():
        end = time.thread_time() + 0.06
        while time.thread_time() < end:
            pass

    async def run():
        assert [await ask(compute, rows=8) for _ in range(2)] == [False, False]
        slow = [ask(release.wait, rows=8) for _ in range(20)]
        crowd = asyncio.gather(*slow, *(ask(release.wait, body=bytes(10**5)) for _ in range(20)))
        try:
            places = [await asyncio.wait_for(ask(int), 60) for _ in range(10)]
        finally:
            release.set()
        assert not places[0]
        assert any(places)
        assert not await ask(int, asking=Asking(interval=0.9))  # it may have a kernel to compile
        assert not any(await crowd)

    asyncio.run(run())

"""The engine's pieces, without a server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from service.engine import attempts, pool
from service.engine.parts import parts_of, show_waiting
from service.errors import Crashed
from service.settings import Settings
from service.store.migrate import migrate
from service.store.tables import JobRow
from tests.service.support import until


@pytest.fixture
def first(db):
    """The first attempt at a job."""
    migrate(db)
    with db.write() as session:
        session.add(JobRow(id="job_1", kind="", dataset="", request={}, plan={}, time_limit=9))
    return begin(db, "job_1")


def begin(db, job, after=None):
    begun = attempts.begin(db, job, 5, "", after)
    return begun and begun[0]


def test_a_worker_that_was_taken_over_neither_reports_nor_tries_again(db, first):
    second = begin(db, "job_1")
    first.report(db, 0.5, "late")
    assert begin(db, "job_1", after=first) is None
    assert second.row(db).fraction == 0
    assert begin(db, "job_1", after=second).number == 3


def test_a_divided_job_is_queued_while_its_workers_have_left(db, first):
    def shown():
        job = db.get(JobRow, "job_1")
        return job.status, job.stage

    first.divide(db, [({}, 1)], 0)
    with db.read() as session:
        key = parts_of(session, "job_1")[0].id
    for _ in range(2):
        part = begin(db, key)
        part.report(db, 0.1, "trying")
        show_waiting(db)
        assert shown() == ("running", "trying")
        part.hand_back(db)
        show_waiting(db)
        assert shown() == ("queued", "queued")
    with db.write() as session:
        session.get_one(JobRow, key).status = "succeeded"
    step = begin(db, "job_1")
    assert (step.number, step.step, step.is_current(db)) == (1, 1, True)


def test_children_that_do_not_fit_together_lose_the_largest_and_only_that(monkeypatch, tmp_path):
    (tmp_path / "hang.py").write_text("import time\ndef start(_): time.sleep(600)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    sizes, looks = {}, []
    monkeypatch.setattr(pool, "memory_for_work", lambda: 100)
    monkeypatch.setattr(pool.Child, "memory", lambda child: sizes[child])
    children = pool.Pool("hang:start", Settings(max_memory_bytes=80), size=2, warm=0)

    def work(size):
        with children.child() as child:
            sizes[child] = size
            child.ask({}, lambda _: looks.append(size))

    with ThreadPoolExecutor() as threads:
        try:
            small, large = threads.submit(work, 40), threads.submit(work, 70)
            with pytest.raises(Crashed, match="largest of 2"):
                large.result(30)
            looks.clear()
            until(lambda: len(looks) > 1 or small.done())
            assert not small.done()
        finally:
            children.close()


_SWELLING = """
pinned = []
def start(_):
    def swell(request, tell):
        pieces = [b"x" * request["size"] for _ in range(12_000)]
        pinned.append(pieces[-1])  # at the heap's top, so freeing the others does not shrink it
        return {}
    return swell
"""


def test_a_child_gives_back_the_memory_of_a_large_task(monkeypatch, tmp_path):
    (tmp_path / "swell.py").write_text(_SWELLING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with closing(pool.Child("swell:start", Settings())) as child:
        child.ask({"size": 50_000}, lambda _: None)
        until(lambda: child.memory() < 300e6, seconds=8)
        assert child.is_alive()

"""The engine's pieces, without a server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from service.engine import attempts
from service.engine import pool as children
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
    monkeypatch.setattr(children, "memory_for_work", lambda: 100)
    monkeypatch.setattr(children.Child, "memory", lambda child: sizes[child])
    pool = children.Pool("hang:start", Settings(max_memory_bytes=80), size=2, warm=0)

    def work(size):
        with pool.child() as child:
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
            pool.close()

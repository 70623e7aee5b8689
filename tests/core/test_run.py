import threading

import pytest

from core.compiled.pool import drain
from core.run import Run


def test_map_keeps_the_order_and_really_uses_its_threads():
    meeting = threading.Barrier(3, timeout=60)

    def square_together(number):
        meeting.wait()
        return number**2

    assert Run(threads=3).map(square_together, range(9)) == [n**2 for n in range(9)]


def test_nested_maps_finish_within_the_threads_given():
    run, used = Run(threads=2), set()

    def inner(number):
        used.add(threading.get_ident())
        return number

    totals = run.map(lambda n: sum(run.map(inner, range(n))), range(60))
    assert totals == [sum(range(n)) for n in range(60)]
    assert len(used) <= 2


def test_drain_does_the_items_that_work_returns():
    done = []
    drain(lambda n: done.append(n) or [m for m in (2 * n, 2 * n + 1) if m < 500], [1], threads=3)
    assert sorted(done) == list(range(1, 500))


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Run(threads=2).map(lambda n: 1 / (n - 37), range(100))


def test_parts_have_streams_of_their_own_and_share_the_progress():
    steps = []
    first, second = Run(on_progress=lambda *step: steps.append(step)).split([1, 3], ["a", "b"])
    draws = [run.rng().random() for run in (Run(), first, second, *second.split([1]))]
    assert len(set(draws)) == 4
    first.report(0.5)
    first.report(0.25)
    assert steps == [(0.125, "a"), (0, "a")]

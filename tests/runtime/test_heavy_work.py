import asyncio
import threading
from functools import partial
from itertools import count
from unittest.mock import Mock

import pytest

from sabar.contracts.effort import Abandoned, expect
from sabar.runtime.hosting import heavy_work
from sabar.runtime.hosting.heavy_work import computed, in_thread, use_resting_threads
from tests.support.waiting import until

LONG = 1_000_000


def heavy(then=threading.current_thread):
    def work():
        expect(LONG)
        return then()

    return work


async def test_quick_work_stays_on_the_loop_and_long_work_leaves_it():
    assert await computed("a", threading.current_thread) is threading.current_thread()
    assert await computed("a", heavy()) is not threading.current_thread()
    expect(LONG)


async def test_an_error_in_the_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        await computed("a", heavy(lambda: 1 / 0))


async def test_an_organisations_long_work_leaves_the_other_threads_free():
    gate, begun = threading.Event(), []
    blocked = heavy(lambda: begun.append(1) or gate.wait(30))
    flood = asyncio.gather(*(computed("a", blocked) for _ in range(10)))
    await until(lambda: begun)
    assert await computed("b", heavy(lambda: "served")) == "served"
    assert begun == [1]
    gate.set()
    assert await flood == [True] * 10


async def test_work_that_nobody_awaits_any_more_stops():
    seen = []

    def endless():
        expect(LONG)
        seen.append("begun")
        try:
            while True:
                expect()
        except Abandoned:
            seen.append("stopped")

    task = asyncio.create_task(computed("a", endless))
    await until(lambda: seen)
    task.cancel()
    await until(lambda: seen == ["begun", "stopped"])


@pytest.mark.parametrize("route", [partial(in_thread, "a"), asyncio.to_thread])
async def test_a_long_stretch_in_a_thread_is_followed_by_many_rests_of_a_busy_loop(
    route, monkeypatch
):
    rests, seconds, ticks = [], iter([0, 0.1, 0.1]), count()
    monkeypatch.setattr(heavy_work, "thread_time", lambda: next(seconds))
    monkeypatch.setattr(heavy_work, "perf_counter", count().__next__)
    monkeypatch.setattr(heavy_work, "clock_gettime", lambda _: next(ticks))
    monkeypatch.setattr(heavy_work, "Event", lambda: Mock(wait=rests.append, is_set=lambda: False))
    use_resting_threads()
    await route(lambda: (expect(), expect()))
    assert len(rests) == 1 + 100

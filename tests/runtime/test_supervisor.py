import asyncio

from prometheus_client import REGISTRY

from sabar.runtime.hosting import supervisor
from sabar.runtime.hosting.supervisor import failing_loops, supervise
from tests.support.bare import running
from tests.support.waiting import until


async def test_a_failing_loop_restarts_is_reported_and_ends_no_other(monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_PAUSE_SECONDS", 0.001)
    faults, started = [KeyError(), asyncio.CancelledError(), *[ValueError()] * 3], []

    async def faulty():
        if faults:
            raise faults.pop()
        await sound("faulty")

    async def sound(name="sound"):
        started.append(name)
        await asyncio.Future()

    async with running(lambda: supervise("faulty", faulty), lambda: supervise("sound", sound)):
        await until(lambda: "faulty" in started)
        assert (started, failing_loops()) == (["sound", "faulty"], ["faulty"])
    assert REGISTRY.get_sample_value("sabar_loop_failures_total", {"loop": "faulty"}) == 5
    assert failing_loops() == []


async def test_a_loop_restarts_when_a_task_of_its_group_fails(monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_PAUSE_SECONDS", 0.001)
    faults = [ValueError(), KeyError()]

    async def part():
        if faults:
            raise faults.pop()

    async def loop():
        async with asyncio.TaskGroup() as group:
            group.create_task(part())

    await asyncio.create_task(supervise("grouped", loop))
    assert faults == []

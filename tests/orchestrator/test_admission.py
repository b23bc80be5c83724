import asyncio

import pytest
from nats.js.errors import NoStreamResponseError

from sabar.contracts.messages import BacklogGrew
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar_orchestrator.admission import Admission
from sabar_orchestrator.main import build_sweeper
from tests.engine.simulation import http, start
from tests.support.bare import (
    ORG,
    bare_platform,
    crash_once,
    purge_queue,
    queued,
    running,
    store_run,
)
from tests.support.waiting import until

FLOW = {"start": start("a"), "a": http()}
INLINE = {"start": start("a"), "a": {"type": "set_state", "values": {"done": True}}}


@pytest.fixture
async def platform(servers):
    async with bare_platform(servers, workflow_concurrency=3) as capped:
        yield capped


async def started(platform, at_least=0):
    calls = await queued(platform, Queue.NETWORK)
    return calls if len(calls) >= at_least else None


def admission(platform, driver):
    cap = platform.settings.workflow_concurrency
    return Admission(platform.summaries, driver, platform.bus, cap)


async def test_a_flood_waits_in_mongodb_oldest_first_and_holds_up_no_other_workflow(
    platform, replica
):
    flood = [(await store_run(platform, FLOW, bulk=True)).run for _ in range(10)]
    other = (await store_run(platform, FLOW, bulk=True, name="other")).run
    admitting = admission(platform, replica())
    async with running(admitting.run, admitting.watch_backlogs):
        calls = await until(lambda: started(platform, 4))
        assert {call.run for call in calls} == {*flood[:3], other}
        await replica().handle(next(c for c in calls if c.run != other).finished(output=Output()))
        assert (await until(lambda: started(platform, 5)))[4].run == flood[3]
    assert await platform.database.table("runs").of(ORG).count({"status": "queued"}) == 6


async def test_replicas_that_admit_at_once_keep_to_the_cap(platform, replica):
    for _ in range(10):
        await store_run(platform, FLOW, bulk=True)
    counts = await asyncio.gather(
        *(admission(platform, replica()).admit("acme/flow") for _ in range(4))
    )
    assert sum(counts) == len(await started(platform)) == 3


async def test_a_run_admitted_just_before_a_crash_is_woken(platform, replica, monkeypatch):
    begin, driver = await store_run(platform, FLOW, bulk=True), replica()
    crash_once(monkeypatch, driver, "handle")
    await admission(platform, driver).admit("acme/flow")
    await until(build_sweeper(platform).sweep_runs)
    await replica().handle(*await queued(platform, Queue.RESULTS))
    assert [call.run for call in await started(platform)] == [begin.run]


async def test_an_unavailable_queue_holds_up_only_the_workflows_that_use_it(
    platform, replica, monkeypatch
):
    send, is_down, tries = platform.bus.send, True, []

    async def unless_down(queue, *more):
        if is_down and queue == Queue.NETWORK:
            tries.append(queue)
            raise NoStreamResponseError
        await send(queue, *more)

    async def has_ended(run):
        return (await platform.log.load(ORG, run)).ended

    monkeypatch.setattr(platform.bus, "send", unless_down)
    stuck, driver = await store_run(platform, FLOW, bulk=True), replica()
    admitting = admission(platform, driver)
    async with running(admitting.run, admitting.watch_backlogs):
        await until(lambda: tries)
        other = await store_run(platform, INLINE, bulk=True, name="other")
        admitting.notice(BacklogGrew(org=ORG, workflow="other"))
        await until(lambda: has_ended(other.run))
        # A handler that sends to that queue ends too, and frees its slot.
        later = await store_run(platform, FLOW)
        await driver.handle(later)
        await until(lambda: not admitting._served)

    is_down, sweeper = False, build_sweeper(platform)

    async def both_resent():
        await sweeper.sweep_runs()
        for wake in await queued(platform, Queue.RESULTS):
            await driver.handle(wake)
        await purge_queue(platform, Queue.RESULTS)
        return len(await started(platform)) == 2

    await until(both_resent)
    assert {call.run for call in await started(platform)} == {stuck.run, later.run}


async def test_organisations_take_turns_however_many_workflows_one_has(platform, monkeypatch):
    admitting, served, gate = admission(platform, None), [], asyncio.Event()

    async def admit(backlog):
        served.append(backlog)
        await gate.wait()
        return 0

    monkeypatch.setattr(admitting, "admit", admit)
    async with running(admitting.run):
        for number in range(100):
            admitting.notice(BacklogGrew(org="many", workflow=f"w{number}"))
        await until(lambda: served)
        admitting.notice(BacklogGrew(org="one", workflow="w"))
        await until(lambda: "one/w" in served)
        assert len(served) <= 16
        gate.set()
        await until(lambda: len(served) == 101)

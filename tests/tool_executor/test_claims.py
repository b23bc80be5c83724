import asyncio

import pytest
from pymongo.errors import AutoReconnect

from sabar.contracts.limits import MB
from sabar.contracts.messages import CancelRun
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.runtime.hosting.call_memory import serving_with
from sabar_orchestrator.main import build_driver
from sabar_tool_executor.main import action_contexts, build_claims, executor
from tests.engine.simulation import Simulation, http, start
from tests.support.bare import ORG, Crash, crash_once, queue_depth, queued, running, store_run
from tests.support.waiting import until


def command(**settings):
    return Simulation({"start": start("a"), "a": http(method="POST", **settings)}).call("a")


@pytest.fixture
def claims(platform):
    return build_claims(platform)


class Write:
    def __init__(self, seconds=0.0, text="done"):
        self.count, self.seconds, self.text = 0, seconds, text

    async def __call__(self, sent):
        self.count += 1
        await asyncio.sleep(self.seconds)
        return sent.finished(output=Output(raw=self.text))


async def die(_):
    raise Crash


@pytest.mark.parametrize("text", ["done", "x" * 1_000_000], ids=["small", "large"])
async def test_a_redelivery_gets_the_stored_result(claims, text):
    write = Write(text=text)
    results = [await claims.once(command(), write) for _ in range(2)]
    assert ([each.output.raw for each in results], write.count) == ([text, text], 1)


async def test_a_redelivery_waits_on_a_lease_that_is_being_renewed(claims):
    write = Write(seconds=2.5)
    results = await asyncio.gather(*(claims.once(command(), write) for _ in range(2)))
    assert ([each.output.raw for each in results], write.count) == (["done", "done"], 1)


@pytest.mark.parametrize(("idempotent", "writes"), [(False, 0), (True, 1)])
async def test_a_dead_lease_is_taken_over_only_for_an_idempotent_write(claims, idempotent, writes):
    sent, write = command(idempotent=idempotent), Write()
    with pytest.raises(Crash):
        await claims.once(sent, die)
    results = await asyncio.gather(*(claims.once(sent, write) for _ in range(3)))
    assert write.count == writes
    assert {each.failure and each.failure.code for each in results} == {
        None if idempotent else "outcome_unknown"
    }


async def test_a_claim_whose_confirmation_was_lost_is_still_ours(claims, monkeypatch):
    crash_once(monkeypatch, claims._inserts, "submit", after=True, error=AutoReconnect)
    assert (await claims.once(command(), Write())).output.raw == "done"


@pytest.mark.parametrize("method", ["POST", "GET"])
async def test_a_queued_call_of_a_run_that_has_ended_is_dropped(platform, shop, method):
    begin = await store_run(platform, {"start": start("a"), "a": http(method=method, url=shop.url)})
    driver = build_driver(platform)
    await driver.handle(begin)
    await driver.handle(CancelRun(org=ORG, run=begin.run, id="1"))
    await platform.bus._on_connected()  # As for a worker that starts after the call was sent.

    async def taken():
        return await queue_depth(platform, Queue.NETWORK) == 0

    async with running(executor(platform, Queue.NETWORK, action_contexts(platform)).worker.run):
        await until(taken)
    assert await queued(platform, Queue.RESULTS) == []


async def test_a_second_delivery_holds_no_memory_that_the_first_needs(platform, claims):
    lanes, second_has_memory = action_contexts(platform).lanes, asyncio.Event()

    async def deliver():
        async def write(sent):
            second.append(asyncio.create_task(deliver()))
            await second_has_memory.wait()
            await memory.reserve(60 * MB)
            return sent.finished(output=Output(raw="done"))

        with serving_with(memory := lanes.of(ORG, writes=True)):
            await memory.reserve(40 * MB)
            if second:
                second_has_memory.set()
            return await claims.once(command(), write)

    second = []
    async with asyncio.timeout(20):
        assert await deliver() == await second[0]


async def test_a_stopping_worker_starts_no_write_that_waited_for_memory(
    platform, shop, monkeypatch
):
    monkeypatch.setattr("sabar_tool_executor.executor.memory_for_files", lambda *_: 100 * MB)
    flow = {"start": start("a"), "a": http(method="POST", url=shop.url)}
    contexts, driver = action_contexts(platform), build_driver(platform)
    await driver.handle(await store_run(platform, flow))
    async with running(executor(platform, Queue.NETWORK, contexts).worker.run):
        async with contexts.lanes.large.hold("other", 100 * MB):
            await until(lambda: contexts.lanes.large.waiting)
            platform.shutdown.begin()
        [result] = await until(lambda: queued(platform, Queue.RESULTS))
    await driver.handle(result)
    state = await platform.log.load(ORG, result.run)
    assert (result.failure.code, state.ended, bool(state.wake_at)) == ("throttled", False, True)

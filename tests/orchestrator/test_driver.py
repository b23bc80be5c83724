"""Each test opens one crash window or race, against a real MongoDB and NATS."""

import asyncio

import pytest
from pymongo.errors import AutoReconnect

from sabar.contracts.failures import Failure
from sabar.contracts.messages import CancelRun, FailRun, RetryRun
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.engine.machine.state import RunState
from sabar.runtime.hosting import heavy_work
from sabar.runtime.storage.run_log import Head
from tests.engine.simulation import http, start
from tests.support.bare import ORG, Crash, crash_once, queued, store_run

CHAIN = {"start": start("a"), "a": http(next="b"), "b": http()}
FORK = {"start": start("a", "b", "c"), "a": http(), "b": http(), "c": http()}


async def calls(platform):
    return {command.step: command for command in await queued(platform, Queue.NETWORK)}


async def commits(platform, run):
    return [commit async for commit in platform.log.read(ORG, run)]


async def status(platform, run):
    return (await platform.summaries.get(ORG, run)).status


def done(command):
    return command.finished(output=Output(raw=command.step))


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("point", ["log.append", "bus.send", "summaries.advance"])
async def test_a_redelivery_finishes_whatever_a_crash_left_undone(
    platform, replica, monkeypatch, point, after
):
    begin = await store_run(platform, CHAIN)
    owner, method = point.split(".")
    crash_once(monkeypatch, getattr(platform, owner), method, after=after)
    with pytest.raises(Crash):
        await replica().handle(begin)

    await replica().handle(begin)
    assert len(await commits(platform, begin.run)) == 1
    assert [command.step for command in await queued(platform, Queue.NETWORK)] == ["a"]
    assert await status(platform, begin.run) == "running"


async def test_a_commit_whose_confirmation_was_lost_is_recognised_as_ours(
    platform, replica, monkeypatch
):
    begin = await store_run(platform, CHAIN)
    crash_once(monkeypatch, platform.log._inserts, "submit", after=True, error=AutoReconnect)
    await replica().handle(begin)
    assert len(await commits(platform, begin.run)) == 1
    assert not (await calls(platform))["a"].resent


async def test_the_loser_of_a_race_reads_the_tail_and_decides_again(platform, replica):
    begin, one, other = await store_run(platform, FORK), replica(), replica()
    await one.handle(begin)
    sent = await calls(platform)
    await other.handle(done(sent["a"]))
    await asyncio.gather(one.handle(done(sent["b"])), other.handle(done(sent["c"])))
    state = await platform.log.load(ORG, begin.run)
    outputs = [state.steps[step].context.last.raw for step in "abc"]
    assert (state.status, outputs) == ("succeeded", list("abc"))


async def test_a_stale_cache_does_not_make_an_awaited_result_look_late(platform, replica):
    begin, stale, other = await store_run(platform, CHAIN), replica(), replica()
    await stale.handle(begin)
    await other.handle(done((await calls(platform))["a"]))
    await stale.handle(done((await calls(platform))["b"]))
    assert await status(platform, begin.run) == "succeeded"


async def test_a_commit_that_failed_leaves_the_cache_as_it_was(platform, replica, monkeypatch):
    begin, driver = await store_run(platform, CHAIN), replica()
    await driver.handle(begin)
    result = done((await calls(platform))["a"])
    crash_once(monkeypatch, platform.log, "append")
    with pytest.raises(Crash):
        await driver.handle(result)
    await driver.handle(result)
    assert set(await calls(platform)) == {"a", "b"}


async def test_messages_that_wait_together_share_one_commit(platform, replica):
    begin, driver = await store_run(platform, FORK), replica()
    await driver.handle(begin)
    await asyncio.gather(*(driver.handle(done(call)) for call in (await calls(platform)).values()))
    assert (len(await commits(platform, begin.run)), await status(platform, begin.run)) == (
        3,
        "succeeded",
    )


async def test_many_runs_share_one_write_and_only_the_duplicate_loses(
    platform, replica, monkeypatch
):
    # On a busy machine, one decision could move to a thread and miss the write.
    monkeypatch.setattr(heavy_work, "_SECONDS_ON_THE_LOOP", 60)
    begins = [await store_run(platform, CHAIN) for _ in range(20)]
    await replica().handle(begins[0])
    batches, write = [], platform.log._inserts._write

    async def counting(documents):
        batches.append(await write(documents))
        return batches[-1]

    monkeypatch.setattr(platform.log._inserts, "_write", counting)
    driver = replica()
    await asyncio.gather(*map(driver.handle, begins))
    assert batches == [[False] + [True] * 19]


async def test_a_summary_never_moves_backwards(platform, replica):
    begin, driver = await store_run(platform, CHAIN), replica()
    await driver.handle(begin)
    older = await platform.log.catch_up(Head(RunState(ORG, begin.run)))
    await driver.handle(CancelRun(org=ORG, run=begin.run, id="1"))
    await platform.summaries.advance(older)
    assert await status(platform, begin.run) == "cancelled"


async def test_a_run_cancelled_before_it_started_never_starts(platform, replica):
    begin = await store_run(platform, CHAIN)
    await replica().handle(CancelRun(org=ORG, run=begin.run, id="1"))
    await replica().handle(begin)
    assert (await status(platform, begin.run), await calls(platform)) == ("cancelled", {})


async def test_a_run_that_failed_before_it_started_can_be_retried(platform, replica):
    begin = await store_run(platform, CHAIN)
    await replica().handle(FailRun(org=ORG, run=begin.run, failure=Failure(code="x", message="")))
    await replica().handle(RetryRun(org=ORG, run=begin.run, id="1", retries=0))
    assert (await status(platform, begin.run), set(await calls(platform))) == ("running", {"a"})


async def test_a_worker_can_tell_a_call_that_is_over_from_one_that_is_awaited(platform, replica):
    begin, driver = await store_run(platform, FORK), replica()
    await driver.handle(begin)
    sent = await calls(platform)
    await driver.handle(done(sent["a"]))
    assert [await platform.log.is_closed(sent[step]) for step in "ab"] == [True, False]
    await driver.handle(sent["b"].finished(failure=Failure(code="x", message="")))
    assert await platform.log.is_closed(sent["c"])
    await driver.handle(RetryRun(org=ORG, run=begin.run, id="1", retries=0))
    assert not await platform.log.is_closed((await calls(platform))["c"])


async def test_a_step_does_not_store_again_what_earlier_steps_stored(platform, replica):
    begin, driver = await store_run(platform, CHAIN, "x" * 2_000_000), replica()
    await driver.handle(begin)
    await driver.handle(done((await calls(platform))["a"]))
    first, second = await commits(platform, begin.run)
    assert first.size > 2_000_000 > 2_000 > second.size
    stored = await platform.database.table("commits").unscoped.find().to_list(None)
    assert [(type(each["facts"]), each["format"]) for each in stored] == [(str, 1), (str, 1)]

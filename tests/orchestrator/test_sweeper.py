import time

import pytest

from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.messages import CancelRun
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.runtime.storage.backlogs import Backlogs
from sabar.runtime.storage.overflow import SetAside
from sabar.runtime.storage.summaries.scheduling import DueRun
from sabar_orchestrator.main import build_sweeper
from tests.engine.simulation import http, start
from tests.support.bare import ORG, purge_queue, queued, store_run
from tests.support.waiting import until

FLOW = {"start": start("a"), "a": http(retry={"times": 1, "delay": "1h", "max_delay": "1h"})}


@pytest.fixture
def sweep(platform):
    """Waits until a run is due, sweeps, and gives the messages that await the orchestrator."""

    async def once_due():
        await until(build_sweeper(platform).sweep_runs)
        return await queued(platform, Queue.RESULTS)

    return once_due


async def test_a_run_that_was_stored_but_never_sent_is_started(platform, replica, sweep):
    await store_run(platform, FLOW)
    (wake,) = await sweep()
    await replica().handle(wake)
    assert [command.step for command in await queued(platform, Queue.NETWORK)] == ["a"]


async def test_a_call_is_left_alone_in_a_backlog_and_resent_once_it_is_lost(
    platform, replica, sweep
):
    await replica().handle(await store_run(platform, FLOW))
    (sent,) = await queued(platform, Queue.NETWORK)
    assert await sweep() == []

    await purge_queue(platform, Queue.NETWORK)
    (wake,) = await sweep()
    await replica().handle(wake)
    (resent,) = await queued(platform, Queue.NETWORK)
    assert (resent.call, resent.attempt, resent.resent) == (sent.call, sent.attempt, True)


async def test_a_call_whose_result_still_waits_is_not_lost(platform, replica, sweep):
    await replica().handle(await store_run(platform, FLOW))
    (sent,) = await queued(platform, Queue.NETWORK)
    result = sent.finished(output=Output())
    await platform.bus.send(Queue.RESULTS, result)
    await purge_queue(platform, Queue.NETWORK)
    assert await sweep() == [result]

    await purge_queue(platform, Queue.RESULTS)
    assert [wake.kind for wake in await sweep()] == ["wake_run"]


async def test_a_call_that_came_back_from_the_overflow_is_not_lost_while_its_result_waits(
    platform, replica
):
    await replica().handle(await store_run(platform, FLOW))
    (sent,) = await queued(platform, Queue.NETWORK)
    aside = SetAside("1", Queue.NETWORK, ORG, "flow", sent.run, b"{}", {}, time.time(), 0)
    await platform.overflow.add([aside])
    await purge_queue(platform, Queue.NETWORK)
    await until((sweeper := build_sweeper(platform)).sweep_runs)

    result = sent.finished(output=Output())
    await platform.bus.send(Queue.RESULTS, result)
    await platform.overflow.remove(aside.id)
    await until(sweeper.sweep_runs)
    assert await queued(platform, Queue.RESULTS) == [result]


async def test_a_call_that_has_long_been_queued_is_looked_at_less_often(platform, replica):
    begin, runs, now = (
        await store_run(platform, FLOW),
        platform.database.table("runs").of(ORG),
        time.time(),
    )
    await replica().handle(begin)
    sweeper, run = build_sweeper(platform), await runs.get({"_id": begin.run})
    for age, pause in ((1, 1.5), (10, 5), (3600, 12)):
        await runs.update({"_id": begin.run}, {"$set": {"check_at": run["check_at"]}})
        due = DueRun(ORG, begin.run, run["check_at"], {Queue.NETWORK: now - age})
        check = await sweeper._check(due, dict.fromkeys(Queue, 0), {}, now, parked=False)
        await platform.summaries.scheduling.reschedule([check])
        assert (await runs.get({"_id": begin.run}))["check_at"] == pytest.approx(
            now + pause, abs=0.01
        )


async def test_a_run_is_not_woken_again_while_its_wake_is_still_queued(platform, sweep):
    await store_run(platform, FLOW)
    assert len(await sweep()) == len(await sweep()) == 1
    await purge_queue(platform, Queue.RESULTS)
    assert len(await sweep()) == 1


async def test_a_run_asleep_on_a_timer_is_not_looked_at_before_it(platform, replica):
    begin = await store_run(platform, FLOW)
    await replica().handle(begin)
    (sent,) = await queued(platform, Queue.NETWORK)
    await replica().handle(sent.finished(failure=Failure(code="x", message="", retryable=True)))
    summary = await platform.database.table("runs").of(ORG).get({"_id": begin.run})
    assert summary["check_at"] == summary["wake_at"] > time.time() + 3000


async def test_a_cancel_is_resent_until_its_run_has_taken_it(platform, replica):
    begin = await store_run(platform, FLOW, bulk=True)
    cancel = CancelRun(org=ORG, run=begin.run, id="1")
    await platform.signals.keep(cancel)

    async def resent():
        await build_sweeper(platform).sweep_signals()
        return await queued(platform, Queue.RESULTS)

    assert await until(resent) == [cancel]
    await replica().handle(cancel)
    assert await platform.signals.take_for_resend(float("inf")) is None


async def test_sweeping_and_listing_read_an_index(platform):
    await platform.prepare()
    runs = platform.database.table("runs").unjournaled
    newest = [("order", -1)]
    for query, order in [
        ({"check_at": {"$lte": 1}}, [("check_at", 1)]),
        ({"backlog": "acme/flow"}, [("order", 1)]),
        ({"org": ORG}, newest),
        ({"org": ORG, "status": "failed"}, newest),
        ({"org": ORG, "workflow": "flow", "status": "failed"}, newest),
    ]:
        plan = str((await runs.find(query, sort=order).explain())["queryPlanner"]["winningPlan"])
        assert "IXSCAN" in plan
        assert "'SORT'" not in plan


async def test_turns_behind_another_count_as_queued_and_only_the_next_is_swept(
    platform, replica, sweep
):
    pattern = await store_run(platform, FLOW, bulk=True, name="other")
    origin = pattern.origin.model_copy(update={"workflow": "flow"})
    for number in range(4):
        begin = pattern.model_copy(update={"run": f"run_{number}", "origin": origin})
        await platform.conversations.store_turn(begin, "c", bulk=True)
    with pytest.raises(SabarError, match="already has 4 runs queued"):
        await Backlogs(platform.summaries.scheduling, 4).make_room(ORG, "flow")

    async def are_left_alone():
        await build_sweeper(platform).sweep_runs()
        return not await platform.summaries.scheduling.due(time.time() + 60, 10)

    await until(are_left_alone)
    await replica().handle(CancelRun(org=ORG, run="run_0", id="c"))
    await purge_queue(platform, Queue.RESULTS)
    [wake] = await sweep()
    await replica().handle(wake)
    assert (await platform.summaries.get(ORG, "run_1")).status == "running"
    assert (await platform.backlogs.sizes())[ORG, "flow"] == 2

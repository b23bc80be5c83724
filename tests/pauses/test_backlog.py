"""How paused runs wait, and how they go on."""

import math
import time
from functools import partial
from types import SimpleNamespace

import pytest

from sabar.contracts.access import SYSTEM, Principal, Role
from sabar.contracts.approvals import Verdict
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import RetryRun
from sabar.contracts.subjects import Queue
from sabar.contracts.values import Output
from sabar.runtime.channels.messenger import Sending
from sabar.runtime.hosting.wiring import call_queues
from sabar.runtime.messaging.pause_checks import checking_with
from sabar.runtime.storage.backlogs import Backlogs
from sabar.sdk import ChannelMessage
from sabar_api.wiring import workflow_pauses
from sabar_api.workflow_pauses import NewPause
from sabar_orchestrator.main import build_driver, build_memory_writer, build_sweeper
from sabar_tool_executor.main import action_contexts, build_claims, executor
from tests.channels.test_pacing import Slow
from tests.engine.simulation import Simulation, http, reply, start
from tests.orchestrator.test_memory_turns import KEYED
from tests.pauses.bare import accept, admit, deliver, pause, publish, request_for, resume, take
from tests.support.bare import ORG, Crash, crash_once, queued, running, store_run
from tests.support.waiting import until
from tests.trigger.polling import polling
from tests.trigger.test_schedule_overlap import Daily

TWO_CALLS = {"start": start("a"), "a": http(next="b"), "b": http(method="POST")}


async def answer_calls(platform):
    calls = await take(platform, Queue.NETWORK)
    for call in calls:
        await build_driver(platform).handle(call.finished(output=Output()))
    return [(call.run, call.node) for call in calls]


async def test_runs_go_on_under_the_cap_in_order_of_arrival_and_cost_nothing_meanwhile(platform):
    await publish(platform, TWO_CALLS)
    begun = [await accept(platform) for _ in range(3)]
    await deliver(platform)
    await pause(platform)
    await answer_calls(platform)
    queued_runs = [await accept(platform, bulk=bulk) for bulk in (False, True)]
    await deliver(platform)
    assert await admit(platform) == 0
    assert await platform.summaries.scheduling.due(math.inf, 10) == []
    assert await platform.summaries.scheduling.count_unfinished(ORG, "flow", 0) == (2, 3)

    await resume(platform)
    assert (await admit(platform, cap=2), await admit(platform, cap=2)) == (2, 0)
    assert sorted(await answer_calls(platform)) == sorted((run, "b") for run in begun[:2])
    await pause(platform)
    assert await admit(platform) == 0
    await resume(platform)
    await admit(platform, cap=2)
    assert set(await answer_calls(platform)) == {(begun[2], "b"), (queued_runs[0], "a")}


async def test_a_run_whose_resume_a_crash_cut_off_is_woken(platform, monkeypatch):
    await publish(platform, TWO_CALLS)
    run = await accept(platform)
    await deliver(platform)
    await pause(platform)
    await answer_calls(platform)
    await resume(platform)
    crash_once(monkeypatch, platform.log, "append")
    await admit(platform)
    assert await answer_calls(platform) == []
    await until(build_sweeper(platform).sweep_runs)
    await deliver(platform)
    assert await answer_calls(platform) == [(run, "b")]


async def test_a_start_that_a_crash_kept_from_its_backlog_gets_there(platform, monkeypatch):
    await publish(platform, TWO_CALLS)
    await pause(platform)
    await accept(platform)
    [begin] = await take(platform, Queue.STARTS)
    crash_once(monkeypatch, platform.summaries.scheduling, "hold_start")
    with pytest.raises(Crash):
        await build_driver(platform).handle(begin)
    await build_driver(platform).handle(begin)
    assert await platform.summaries.scheduling.oldest_in("acme/flow", 5) == [begin.run]


@pytest.mark.parametrize("latest", [True, False])
async def test_queued_runs_start_on_the_mended_version_if_it_takes_them(platform, latest):
    await publish(platform, TWO_CALLS)
    await pause(platform)
    fits, misfit = [await accept(platform, value, bulk=True) for value in (1, "one")]
    stricter = start("mended") | {"input_schema": {"type": "integer"}}
    await publish(platform, {"renamed": stricter, "mended": http()})
    await resume(platform, latest=latest)
    await admit(platform)
    calls = set(await answer_calls(platform))
    assert (await platform.summaries.get(ORG, fits)).version == (2 if latest else 1)
    if not latest:
        assert calls == {(fits, "a"), (misfit, "a")}
        return
    assert calls == {(fits, "mended")}
    assert (await platform.summaries.get(ORG, misfit)).error.code == "version_mismatch"
    # Its retry keeps to its own version, and waits out a pause like any other.
    await pause(platform)
    await build_driver(platform).handle(RetryRun(org=ORG, run=misfit, id="again", retries=0))
    assert await answer_calls(platform) == []
    await resume(platform)
    await admit(platform)
    assert await answer_calls(platform) == [(misfit, "a")]


async def test_a_queued_call_is_held_back_but_a_write_that_was_made_gives_its_result(
    platform, shop
):
    calls = {"read": http(url=shop.url), "made": http(url=shop.url, method="POST")}
    await publish(platform, {"start": start(*calls, "write"), **calls, "write": calls["made"]})
    await accept(platform)
    await deliver(platform)
    made = next(call for call in await queued(platform, Queue.NETWORK) if call.node == "made")

    async def write(command):
        return command.finished(output=Output(raw="done"))

    await build_claims(platform).once(made, write)
    await pause(platform)

    async def all_results():
        results = await queued(platform, Queue.RESULTS)
        return len(results) == 3 and {
            each.step: each.failure and each.failure.code for each in results
        }

    async with running(executor(platform, Queue.NETWORK, action_contexts(platform)).worker.run):
        codes = await until(all_results)
    assert codes == {"read": "workflow_paused", "write": "workflow_paused", "made": None}


async def test_a_message_whose_turn_comes_after_the_pause_is_not_sent(platform):
    await publish(platform, TWO_CALLS)
    await accept(platform)
    await deliver(platform)
    [call] = await take(platform, Queue.NETWORK)
    credentials = SimpleNamespace(kind=Slow(), connection=SimpleNamespace(name="slow"))

    async def send(key):
        sending = Sending(ORG, key, credentials, None, "chat", ChannelMessage("Hello"))
        return await platform.messenger.send(sending)

    with checking_with(partial(call_queues(platform).hold_if_paused, call)):
        assert await send("early") == ["early-0"]
        await pause(platform)
        with pytest.raises(SabarError, match="A pause held"):
            await send("late")


async def test_passes_under_one_key_keep_their_order_and_a_draft_does_not_wait_for_them(platform):
    async def at_work():
        return await take(platform, Queue.MODELS)

    await platform.memories.prepare()
    await platform.connections.create(ORG, "openai", "ollama", {"base_url": "http://127.0.0.1:9"})
    await publish(platform, KEYED)
    starts = [await store_run(platform, KEYED, text) for text in ("first", "second", "draft")]
    draft = starts.pop()
    for begin in starts:
        await build_driver(platform).handle(begin)
    [first] = await at_work()
    await pause(platform)
    await build_driver(platform).handle(first.finished(reply=reply("one")))
    origin = draft.origin.model_copy(update={"version": None})
    await build_driver(platform).handle(draft.model_copy(update={"origin": origin}))
    assert [call.run for call in await at_work()] == [draft.run]

    await resume(platform, latest=False)
    await admit(platform)
    assert await at_work() == []
    async with running(build_memory_writer(platform).worker.run):
        await until(lambda: queued(platform, Queue.RESULTS))
        [second] = await until(lambda: _delivered(platform, at_work))
    assert [each.text for each in second.request.messages] == ["first", "one", "second"]


async def _delivered(platform, then):
    await deliver(platform)
    return await then()


async def test_turns_wait_in_line_and_the_sweeper_soon_leaves_them_alone(platform):
    await platform.conversations.prepare()
    await publish(platform, TWO_CALLS)
    await pause(platform)
    turns = [await accept(platform, conversation="talk") for _ in range(2)]
    await deliver(platform)
    [due] = await platform.summaries.scheduling.due(math.inf, 10)
    assert (due.run, due.is_behind) == (turns[1], True)
    await resume(platform)
    await admit(platform)
    made = [await _delivered(platform, lambda: answer_calls(platform)) for _ in range(4)]
    assert made == [[(run, node)] for run in turns for node in "ab"]


async def test_a_full_backlog_refuses_a_caller_who_would_wait(platform, monkeypatch):
    monkeypatch.setattr(platform.waiter, "_backlogs", Backlogs(platform.summaries.scheduling, 1))
    await publish(platform, TWO_CALLS)
    await pause(platform)
    pending = await platform.waiter.start("api", await request_for(platform))
    assert await platform.waiter.answer(pending, 3600, None) is None
    with pytest.raises(SabarError, match="already has 1 runs queued"):
        await platform.waiter.start("api", await request_for(platform))


async def test_a_pause_is_refused_while_the_first_release_may_run(platform, monkeypatch):
    await publish(platform, TWO_CALLS)
    monkeypatch.setattr(platform.first_release, "_gone_at", math.inf)
    caller = Principal(**dict(SYSTEM) | {"org": ORG, "role": Role.EDITOR})
    with pytest.raises(SabarError, match="would ignore a pause"):
        await workflow_pauses(platform).pause(caller, "flow", NewPause())
    assert not await platform.workflows.is_paused(ORG, "flow")


@pytest.mark.parametrize(
    ("overlap", "missed", "skipped", "then"),
    [("allow", "latest", (2, 3), [(1, 4)]), ("queue", "skip", (2, 4), [])],
)
async def test_a_schedule_notes_the_times_of_a_pause_and_runs_only_the_latest(
    platform, overlap, missed, skipped, then
):
    daily = Daily(platform)
    await daily.publish(overlap, missed=missed)
    await daily.tick(1)
    await daily.succeed(1)
    await pause(platform)
    assert await daily.tick(2, 3, 4, 4.1) == []
    await resume(platform)
    assert await daily.tick(4.5, 4.6) == then
    assert await daily.skipped() == [(*skipped, "paused")]
    assert [until for _, until in await daily.tick(5)] == [5]


async def test_a_poll_goes_on_and_its_items_wait_as_runs(servers, shop):
    listed = [{"id": 1}]
    shop.answer = lambda _: listed
    async with polling(servers) as world:
        await world.connect("shop", "http", base_url=shop.url)
        await world.publish({"type": "http", "connection": "shop", "url": "/orders"})
        await world.found()
        await pause(world.platform)
        listed.append({"id": 2})
        assert (await world.found(), await admit(world.platform)) == ([{"id": 2}], 0)
        await resume(world.platform)
        assert (await world.found(), await admit(world.platform)) == ([], 1)


async def test_a_request_keeps_the_time_that_it_had_left_and_then_expires(platform):
    async def seconds_left():
        asked = await platform.approvals.get(ORG, opened.id)
        return round(asked.expires_at.timestamp() - time.time(), -1)

    async def set_pauses(**pauses):
        await platform.workflows.table.of(ORG).update_all({}, {"$set": {"pauses": pauses}})
        platform.pauses.cache.clear()

    ask = {"type": "approval", "message": "Go on?", "expires": 100}
    nodes = {"start": start("ask"), "ask": ask}
    await publish(platform, nodes)
    opened, now = await platform.approvals.open(Simulation(nodes).call("ask"), ""), time.time()
    earlier = {"$inc": dict.fromkeys(("opened_at", "expires_at"), -1000)}
    await platform.approvals.table.of(ORG).update_all({}, earlier)
    await set_pauses(current={"at": now - 960, "by": SYSTEM.model_dump()})
    assert await seconds_left() == 60
    assert await platform.approvals.end(ORG, opened, Verdict(status="expired")) is None
    await set_pauses(past=[[now - 960, now - 80], [now - 10, now]])
    assert await seconds_left() == -20
    assert await platform.approvals.end(ORG, opened, Verdict(status="approved")) is None
    assert await platform.approvals.end(ORG, opened, Verdict(status="expired"))

"""Passes under one memory key take turns, and a renamed memory keeps its history."""

import asyncio

import pytest
from aiohttp import web

from sabar.contracts.conversations import Turn
from sabar.contracts.failures import SabarError
from sabar.contracts.messages import CancelRun, WakeRun
from sabar.contracts.subjects import Queue
from sabar.engine.machine.commands import command_for
from sabar.runtime.storage.backlogs import Backlogs
from sabar_orchestrator.main import build_memory_sweeper, build_memory_writer
from tests.engine.simulation import reply
from tests.engine.test_prompts import remembering
from tests.orchestrator.test_remembering import asked, echoes
from tests.support.approvals import REFUND, awaited, decide, pending
from tests.support.bare import ORG, Crash, crash_once, purge_queue, queued, store_run
from tests.support.chats import MODEL, Gate, agent
from tests.support.provider import Call, Fail, Say, Wait
from tests.support.user import ok
from tests.support.waiting import until

REMEMBERS = {"model": "mini", "memory": "notes"}
KEYED = remembering(memory={"key": "awa"})


def keyed(trigger="manual", memory="notes", **tools):
    uses = {"model": "mini", "memory": memory, "tools": list(tools)}
    start = {"type": trigger, "next": "helper"} | (
        {"path": "in", "auth": "none"} if trigger == "webhook" else {}
    )
    return {
        "start": start,
        "helper": agent(uses=uses, message="{input.text}"),
        "mini": MODEL,
        memory: {"type": "memory", "key": "{input.who}"},
        **tools,
    }


def awa(text):
    return {"who": "awa", "text": text}


def slow_on(text, gate):
    return lambda seen: [Wait(gate), echoes(seen)] if seen.user == text else echoes(seen)


async def stored(author, node="notes"):
    turns = ok(await author.api.get(f"/workflows/flow/memories/{node}?key=awa"))["items"]
    return [turn["messages"][0]["parts"][0]["text"] for turn in reversed(turns)]


async def waits(author, run):
    async def read():
        return (await author.get(run))["status"] == "waiting"

    await until(read)
    return run


async def test_webhooks_under_one_key_take_turns_and_another_key_does_not_wait(author, model):
    model.script = slow_on("1", gate := Gate())
    await author.publish(keyed("webhook"))
    ok(await author.hook(json=awa("1")))
    await until(lambda: gate.reached)
    later = [await waits(author, ok(await author.hook(json=awa(n)))["run_id"]) for n in "23"]
    other = ok(await author.hook(json={"who": "omar", "text": "Hello"}))
    assert (await author.ended(other["run_id"]))["status"] == "succeeded"
    gate.set()
    await author.ended(later[-1])
    assert [asked(seen) for seen in model.requests[2:]] == [["1", "2"], ["1", "2", "3"]]
    assert await stored(author) == ["1", "2", "3"]
    assert "step.queued" in [kind async for _, kind, _ in author.events(later[0])]


async def test_a_splits_items_under_one_key_take_turns_in_their_order(author, model):
    model.script = echoes
    nodes = keyed() | {"each": {"type": "split", "items": "{input}", "next": "helper"}}
    await author.publish(nodes | {"start": {"type": "manual", "next": "each"}})
    assert (await author.run([awa(n) for n in "1234"]))["status"] == "succeeded"
    assert asked(model.requests[-1]) == await stored(author) == list("1234")


@pytest.mark.parametrize("end", ["stopped", "failed", "waiter stopped"])
async def test_a_pass_that_ends_badly_frees_its_key(author, model, end):
    gate = Gate()

    async def fails(seen):
        return (await gate.wait() and Fail(400)) if seen.user == "1" else echoes(seen)

    model.script = fails if end == "failed" else slow_on("1", gate)
    await author.publish(keyed())
    first = (await author.start(awa("1")))["id"]
    await until(lambda: gate.reached)
    second, third = [await waits(author, (await author.start(awa(n)))["id"]) for n in "23"]
    if end != "failed":
        ok(await author.api.post(f"/runs/{first if end == 'stopped' else second}/cancel"))
    gate.set()
    await author.ended(third)
    expected = {"stopped": "123", "failed": "23", "waiter stopped": "13"}[end]
    assert asked(model.requests[-1]) == list(expected)


async def test_a_run_that_failed_while_its_pass_was_queued_queues_again_when_retried(
    author, model, shop
):
    model.script = slow_on("1", gate := Gate())
    shop.answer = lambda _: web.Response(status=404) if len(shop.received) == 2 else {}
    nodes = keyed() | {"read": {"type": "http", "connection": "shop", "url": "/"}}
    await author.publish(nodes | {"start": {"type": "manual", "next": ["helper", "read"]}})
    await author.start(awa("1"))
    await until(lambda: gate.reached and shop.received)
    second = await author.run(awa("2"))
    assert second["status"] == "failed"
    ok(await author.api.post(f"/runs/{second['id']}/retry"))
    await waits(author, second["id"])
    gate.set()
    assert (await author.ended(second["id"]))["status"] == "succeeded"
    assert await stored(author) == ["1", "2"]


@pytest.mark.parametrize("awaits", ["person", "function"])
async def test_a_pass_that_waits_lets_the_next_start_and_is_waited_for_once_it_resumes(
    author, model, awaits
):
    def script(seen):
        if seen.user != "1":
            return echoes(seen)
        return [Wait(gate), Say("Done")] if seen.tool_results else Call("refund", {"amount": 30})

    function = {"type": "function_tool", "description": "Refunds.", "approval": "never"}
    model.script, gate = script, Gate()
    await author.publish(keyed(refund=REFUND if awaits == "person" else function))
    first = (await author.start(awa("1")))["id"]
    call = (await awaited(author, first))["call"]
    assert (await author.run(awa("2")))["status"] == "succeeded"
    assert "Do not make it again" in model.requests[-1].tool_results[0]
    if awaits == "person":
        ok(await decide(author, await pending(author, first)))
    else:
        ok(await author.api.post(f"/runs/{first}/calls/{call}", json={"result": "shipped"}))
    await until(lambda: gate.reached)
    third = await waits(author, (await author.start(awa("3")))["id"])
    gate.set()
    await author.ended(third)
    assert "shipped" in model.requests[-1].tool_results[0]


async def test_a_child_under_its_parents_key_does_not_wait_for_it(author, model):
    def script(seen):
        delegates = seen.history[-1] == ("user", "parent")
        return Call("again", awa("child")) if delegates else echoes(seen)

    again = {"type": "workflow_tool", "workflow": "flow", "description": "Asks again."}
    again |= {"approval": "never", "parameters": {"properties": {"who": {}, "text": {}}}}
    model.script = script
    await author.publish(keyed())
    await author.publish(keyed(again=again))
    assert (await author.run(awa("parent")))["status"] == "succeeded"
    assert await stored(author) == ["child", "parent"]


async def test_a_fork_does_not_wait_for_the_key_of_its_source(author, model):
    model.script = slow_on("2", gate := Gate())
    await author.publish(keyed())
    source, busy = await author.run(awa("1")), await author.start(awa("2"))
    await until(lambda: gate.reached)
    fork = ok(await author.api.post(f"/runs/{source['id']}/fork", json={"from_node": "helper"}))
    assert (await author.ended(fork["id"]))["last_output"] == "re 1"
    gate.set()
    await author.ended(busy["id"])
    assert await stored(author) == ["1", "2"]


async def test_a_renamed_memory_keeps_its_history_apart_from_a_new_one_of_its_old_name(
    author, model
):
    model.script = echoes
    await author.publish(keyed())
    await author.run(awa("1"))
    ok(await author.save(keyed(memory="history")))
    await author.run(awa("2"), draft=True)
    assert (await author.publish(keyed(memory="history")))["warnings"] == []
    await author.run(awa("3"))
    assert asked(model.requests[-1]) == ["1", "2", "3"]

    both = keyed() | keyed(memory="history") | {"other": keyed()["helper"]}
    await author.publish(both | {"start": {"type": "manual", "next": ["helper", "other"]}})
    await author.run(awa("4"))
    assert (await stored(author, "history"), await stored(author)) == (list("1234"), ["4"])
    ok(await author.api.delete("/workflows/flow/memories/history"))
    assert (await stored(author, "history"), await stored(author)) == ([], ["4"])


async def test_publishing_warns_when_it_cannot_tell_a_rename_from_a_new_memory(author):
    await author.publish(keyed())
    nodes = keyed(memory="history")
    nodes |= {"start": {"type": "manual", "next": "other"}, "other": nodes.pop("helper")}
    nodes["history"]["key"] = "{input.customer}"
    [warning] = (await author.publish(nodes))["warnings"]
    assert "without the history of 'notes'" in warning["message"]


@pytest.fixture
async def two(platform):
    """The starts of two runs under one key."""
    await platform.memories.prepare()
    return [await store_run(platform, KEYED, text) for text in ("first", "second")]


async def at_work(platform):
    return [call.request.messages[-1].text for call in await queued(platform, Queue.MODELS)]


async def swept(platform, driver, done):
    async def sweep():
        await build_memory_sweeper(platform).sweep()
        for message in await queued(platform, Queue.RESULTS):
            await driver.handle(message)
        return await at_work(platform) == done

    await until(sweep)


async def test_of_passes_that_race_on_several_replicas_one_begins(platform, replica, two):
    starts = [*two, *[await store_run(platform, KEYED, "more") for _ in range(4)]]
    await asyncio.gather(*(replica().handle(begin) for begin in starts * 2))
    for message in await queued(platform, Queue.RESULTS):
        await replica().handle(message)
    assert len(await at_work(platform)) == 1
    waiting = (
        await platform.database.table("runs").unjournaled.find({"status": "waiting"}).to_list(None)
    )
    assert [run.get("check_at") for run in waiting] == [None] * 5


async def test_the_sweeper_frees_a_key_that_was_taken_for_a_commit_which_never_came(
    platform, replica, two, monkeypatch
):
    crash_once(monkeypatch, platform.log, "append")
    with pytest.raises(Crash):
        await replica().handle(two[0])
    await replica().handle(two[1])
    await replica().handle(CancelRun(org=ORG, run=two[0].run, id="stop"))
    assert await at_work(platform) == []
    await swept(platform, replica(), ["second"])


async def test_the_sweeper_stores_a_stopped_pass_before_it_frees_its_key(
    platform, replica, two, monkeypatch
):
    for begin in two:
        await replica().handle(begin)
    crash_once(monkeypatch, platform.log, "append", after=True)
    with pytest.raises(Crash):
        await replica().handle(CancelRun(org=ORG, run=two[0].run, id="stop"))
    await swept(platform, replica(), ["first", "second"])
    history = (await queued(platform, Queue.MODELS))[1].request.messages
    assert "was stopped" in history[1].text


async def test_the_sweeper_wakes_a_pass_whose_wake_was_lost(platform, replica, two):
    driver = replica()
    for begin in two:
        await driver.handle(begin)
    await driver.handle(WakeRun(org=ORG, run=two[1].run))
    [call] = await queued(platform, Queue.MODELS)
    await driver.handle(call.finished(reply=reply("Hello")))
    state = await platform.log.load(ORG, call.run)
    plan = await platform.workflows.plan(ORG, state.origin.definition)
    await build_memory_writer(platform).perform(
        command_for(state, plan, state.running[0], seq=2, resent=False)
    )
    await purge_queue(platform, Queue.RESULTS)
    await swept(platform, driver, ["first", "second"])


async def test_runs_that_wait_for_a_key_fill_the_backlog_until_they_begin(platform, replica, two):
    driver = replica()
    for begin in two:
        await driver.handle(begin)
    with pytest.raises(SabarError, match="already has 1 runs queued"):
        await Backlogs(platform.summaries.scheduling, 1).make_room(ORG, "flow")
    assert await platform.backlogs.sizes() == {(ORG, "flow"): 1}
    assert await platform.backlogs.running(ORG, "flow", up_to=5) == 2

    await driver.handle(CancelRun(org=ORG, run=two[0].run, id="stop"))
    await swept(platform, driver, ["first", "second"])
    await Backlogs(platform.summaries.scheduling, 1).make_room(ORG, "flow")
    assert await platform.backlogs.sizes() == {}


async def test_counting_the_backlog_reads_no_run_that_has_ended(platform):
    await platform.summaries.prepare()
    runs = platform.database.table("runs").unjournaled
    await runs.insert_many({"org": ORG, "workflow": "flow", "status": "failed"} for _ in range(50))
    await runs.database.command("profile", 2)
    await platform.backlogs.make_room(ORG, "flow")
    await platform.backlogs.running(ORG, "flow", up_to=5)
    await runs.database.command("profile", 0)
    reads = await runs.database["system.profile"].find({"command.aggregate": "runs"}).to_list(None)
    assert [each["keysExamined"] + each["docsExamined"] < 5 for each in reads] == [True, True]


async def test_passing_a_turn_on_reads_no_more_in_a_long_queue(platform):
    await platform.memories.prepare()
    queues, database = (
        platform.memories.queues,
        platform.database.table("runs").unjournaled.database,
    )
    runs = [f"run_{n}" for n in range(300)]
    await asyncio.gather(*(queues.join(ORG, "key", run, "helper", 1) for run in runs))
    await database.command("profile", 2)
    for run in runs[:20]:
        assert (await queues.holder("key")).run == run
        assert await queues.holding(ORG, run) == {"helper"}
        assert await queues.leave_all_but(ORG, run, (), 1) == ["key"]
    await database.command("profile", 0)
    reads = await database["system.profile"].find({"keysExamined": {"$gt": 0}}).to_list(None)
    assert max(each["keysExamined"] + each["docsExamined"] for each in reads) < 10


ASKS = {"type": "approval", "message": "Go on?", "next": {"approved": "helper"}}
CHATS = {
    "alone": ("helper", {}),
    "after a transform": ("tidy", {"tidy": {"type": "transform", "value": "Hi", "next": "helper"}}),
    "after a person": ("ask", {"ask": ASKS}),
    "in a split": ("each", {"each": {"type": "split", "items": ["a", "b"], "next": "helper"}}),
    "beside another": (["helper", "other"], {"other": agent(uses=REMEMBERS)}),
    "under its own key": ("helper", {"notes": {"type": "memory", "key": "awa"}}),
}


@pytest.mark.parametrize("case", CHATS)
async def test_a_pass_takes_no_ticket_where_its_conversation_orders_it(platform, replica, case):
    first, more = CHATS[case]
    nodes = {"start": {"type": "chat_trigger", "next": first}, "helper": agent(uses=REMEMBERS)}
    nodes |= {"mini": MODEL, "notes": {"type": "memory"}} | more
    if case == "after a person":  # Another trigger's pass would start at any time.
        nodes["start"]["next"], nodes["late"] = "helper", {"type": "manual", "next": "ask"}
    await platform.memories.prepare()
    begin = await store_run(platform, nodes, "Hello")
    origin = begin.origin.model_copy(update={"turn": Turn(conversation="c", number=1)})
    await replica().handle(begin.model_copy(update={"origin": origin}))
    assert len(await at_work(platform)) == 1
    has_ticket = bool(await platform.memories.queues.holding(ORG, begin.run))
    assert has_ticket == (case not in ("alone", "after a transform"))

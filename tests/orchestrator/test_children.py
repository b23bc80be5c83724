"""Workflows as tools, and messages to other agents."""

import asyncio
import json

from aiohttp import web

from tests.support.chats import MODEL, chat
from tests.support.deployment import Deployment, start
from tests.support.flows import one_step
from tests.support.provider import Call, Say
from tests.support.user import User, ok
from tests.support.waiting import until

ORDER = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
FETCH = {"type": "http", "connection": "shop", "url": "/orders/{input.id}"}


def caller(workflow="child", **tool):
    about = {"description": "Ask.", "effect": "read", "workflow": workflow}
    return one_step(type="agent", uses={"model": "mini", "tools": ["child"]}) | {
        "mini": MODEL,
        "child": {"type": "workflow_tool", **about, **tool},
    }


def fetcher(**step):
    nodes = one_step(**FETCH, **step)
    return nodes | {"start": nodes["start"] | {"input_schema": ORDER}}


def call_then_repeat(arguments):
    return lambda seen: (
        Say(seen.tool_results[-1]) if seen.tool_results else Call("child", arguments)
    )


async def child_of(user, run):
    async def read():
        return [each for each in await user.runs() if each["parent"] == run["id"]]

    return (await until(read))[0]


async def test_a_workflow_is_offered_with_its_triggers_schema_and_shares_the_trace(author, model):
    model.script = call_then_repeat({"id": "A-1"})
    await author.publish(fetcher(), "child")
    await author.publish(caller())
    run = await author.run("Where?")
    assert json.loads(run["last_output"]) == {"id": "A-1", "status": "shipped"}
    assert model.requests[0].body["tools"][0]["parameters"]["required"] == ["id"]
    child = await child_of(author, run)
    assert child["trace_id"] == run["trace_id"]
    calls = (await author.steps(run["id"]))["step"]["calls"]
    assert [call["child"] for call in calls if call["kind"] == "tool"] == [child["id"]]


async def test_a_childs_tokens_and_cost_count_in_its_step_and_in_later_nodes(author, model):
    model.script = lambda seen: Say("Hello there")
    ok(
        await author.api.put(
            "/connections/openai/prices/gpt-5.4-mini", json={"input": 1, "output": 2}
        )
    )
    await author.publish(chat(), "child")
    report = {"report": {"type": "transform", "value": "{run.usage}"}}
    await author.publish(one_step(type="message_agent", workflow="child", next="report") | report)
    run = await author.run("Hi")
    used = (await author.ended((await child_of(author, run))["id"]))["usage"]
    assert (used["output_tokens"] > 0, used["cost"] > 0) == (True, True)
    assert run["usage"] == run["last_output_parsed"] == used
    assert (await author.steps(run["id"]))["step"]["usage"] == used
    assert run["outputs"]["step"]["raw"] == "Hello there"


async def test_messages_with_one_conversation_id_share_its_history(author, model):
    model.script = lambda seen: Say(str(len(seen.history)))
    await author.publish(chat(), "child")
    await author.publish(one_step(type="message_agent", workflow="child", conversation="c"))
    assert [(await author.run("Hi"))["last_output"] for _ in range(2)] == ["1", "3"]


async def test_a_childs_failure_goes_back_to_the_model(author, model, shop):
    shop.answer = lambda _: web.Response(status=404)
    model.script = call_then_repeat({"id": "A-1"})
    await author.publish(fetcher(), "child")
    await author.publish(caller())
    assert "404" in (await author.run("Where?"))["last_output"]


async def test_a_missing_workflow_fails_the_agent_before_any_model_call(author, model):
    await author.publish(caller("absent"))
    error = (await author.run("Where?"))["error"]
    assert (error["code"], error["node"], model.requests) == ("not_found", "child", [])


async def test_a_retry_of_the_parent_goes_on_from_the_childs_failed_step(author, shop):
    shop.answer = lambda got: web.Response(status=404) if shop.paths == ["/a", "/b"] else {}
    steps = {
        "chat": {"type": "chat_trigger", "next": "a"},
        "a": FETCH | {"url": "/a", "next": "b"},
        "b": FETCH | {"url": "/b"},
    }
    await author.publish(steps, "child")
    await author.publish(one_step(type="message_agent", workflow="child"))
    run = await author.run("Go")
    assert run["status"] == "failed"
    ok(await author.api.post(f"/runs/{run['id']}/retry"))
    assert (await author.ended(run["id"]))["status"] == "succeeded"
    assert shop.paths == ["/a", "/b", "/b"]


SLEEPER = {
    "chat": {"type": "chat_trigger", "next": "nap"},
    "nap": {"type": "wait", "duration": "1h"},
}


async def test_cancelling_a_run_cancels_its_children_and_theirs(user):
    await user.publish(SLEEPER, "grandchild")
    relay = one_step(type="message_agent", workflow="grandchild")
    await user.publish(relay | {"start": {"type": "chat_trigger", "next": "step"}}, "child")
    await user.publish(one_step(type="message_agent", workflow="child"))
    run = await user.start("Go")
    grandchild = await child_of(user, await child_of(user, run))
    ok(await user.api.post(f"/runs/{run['id']}/cancel"))
    assert (await user.ended(grandchild["id"]))["status"] == "cancelled"


async def test_a_parents_timeout_ends_its_child(user):
    await user.publish(SLEEPER, "child")
    await user.publish(one_step(type="message_agent", workflow="child", timeout=0.5))
    run = await user.run("Go")
    child = await user.ended((await child_of(user, run))["id"])
    assert (run["error"]["code"], child["error"]["code"]) == ("timeout", "timeout")


async def test_with_one_slot_nesting_stops_at_the_limit_and_children_survive_a_restart(
    tmp_path, shop
):
    with Deployment(tmp_path, SABAR_SLOTS="1", SABAR_WORKFLOW_CONCURRENCY="1") as deployment:
        service = deployment.all_in_one()
        service.start()
        async with User(service.url, deployment.admin_key) as user:
            again = one_step(type="message_agent", workflow="flow")
            await user.publish(again | {"start": {"type": "chat_trigger", "next": "step"}})
            run = await user.ended((await user.start("Again"))["id"])
            assert "SABAR_MAX_DEPTH" in run["error"]["message"]
            assert len(await user.runs()) == 9

            await user.connect("shop", "http", base_url=shop.url)
            shop.answer = lambda _: {"ok": 1} if shop.received[1:] else asyncio.Future()
            slow = {"chat": {"type": "chat_trigger", "next": "a"}, "a": FETCH | {"url": "/a"}}
            await user.publish(slow, "child")
            await user.publish(one_step(type="message_agent", workflow="child"))
            run = await user.start("Go")
            await until(lambda: shop.received)
            deployment.kill()
            await asyncio.to_thread(start, deployment.nats, deployment.mongo, service)
            assert (await user.ended(run["id"]))["last_output_parsed"] == {"ok": 1}
            assert len(await user.runs(workflow="child")) == 1

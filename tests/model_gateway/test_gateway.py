"""Model calls as a run sees them."""

import asyncio
from datetime import datetime

import pytest

from tests.support.flows import answer_to, look_up_then_answer, order_help, question
from tests.support.ollama import small_ollama
from tests.support.provider import WIRES, Call, Fail, Say, ScriptedProvider

QUICK_RETRY = {"retry": {"times": 1, "delay": 0}}


@pytest.mark.parametrize("format_", WIRES)
async def test_the_example_runs_on_every_wire(user, model, shop, format_):
    await user.connect_model(model, format_)
    await user.connect("shop", "http", base_url=shop.url)
    await user.publish(order_help())
    answer = (await user.hook("orders", json=question("A-1"))).json()
    assert (answer["status"], answer["last_output"]) == ("succeeded", answer_to("A-1"))
    assert model.requests[0].instructions == "You answer order questions for Acme."
    assert (await user.get(answer["run_id"]))["usage"]["output_tokens"] > 0


@pytest.mark.parametrize("format_", WIRES)
async def test_tools_of_any_name_and_json_output_work_together(user, model, shop, format_):
    await user.connect_model(model, format_)
    await user.connect("shop", "http", base_url=shop.url)
    names = ["Créer un ticket", "搜索", "2nd-lookup"]
    nodes = order_help(helper={"uses": {"model": "mini", "tools": names, "output": "answer"}})
    schema = {"type": "object", "properties": {"done": {"type": "boolean"}}, "required": ["done"]}
    nodes |= dict.fromkeys(names, nodes.pop("lookup"))
    await user.publish(nodes | {"answer": {"type": "output_format", "schema": schema}})

    def script(seen):
        if len(seen.tool_results) < len(names):
            return Call(seen.tools[len(seen.tool_results)], {"id": "A-1"})
        return Say('{"done": true}' if seen.output else "All done.")

    model.script = script
    run = await user.run(question("A-1"))
    assert (run["error"], run["last_output_parsed"]) == (None, {"done": True})
    assert (len(set(model.requests[0].tools)), len(shop.received), model.rejections) == (3, 3, [])


async def test_a_rate_limit_sets_a_timer_for_the_time_that_was_asked(author, model):
    model.script = lambda seen: (
        Fail(429, 2) if len(model.requests) == 1 else look_up_then_answer(seen)
    )
    await author.publish(order_help())
    run = await author.run(question("A-1"))
    pause = next(
        data
        for _, kind, data in [e async for e in author.events(run["id"])]
        if kind == "step.paused"
    )
    waited = datetime.fromisoformat(pause["until"]) - datetime.fromisoformat(pause["at"])
    assert (run["status"], pause["error"]["code"]) == ("succeeded", "rate_limited")
    assert waited.total_seconds() == pytest.approx(2)


async def test_a_provider_that_is_down_is_named(user, shop):
    async with ScriptedProvider(look_up_then_answer) as gone:
        await user.connect_model(gone)
    await user.connect("shop", "http", base_url=shop.url)
    await user.publish(order_help(mini=QUICK_RETRY))
    run = await user.run(question("A-1"))
    assert (run["error"]["code"], run["error"]["node"]) == ("provider_unavailable", "helper")
    assert "openai" in run["error"]["message"]
    assert len((await user.steps(run["id"]))["helper"]["calls"]) == 2


@pytest.mark.parametrize(
    "changes", [{"mini": {"timeout": 0.3, **QUICK_RETRY}}, {"helper": {"timeout": 0.3}}]
)
async def test_a_slow_provider_runs_into_the_timeout(author, model, changes):
    model.script = lambda _: asyncio.Future()
    await author.publish(order_help(**changes))
    error = (await author.run(question("A-1")))["error"]
    assert error["code"] == "timeout"
    assert "0.3 s" in error["message"]


async def test_a_provider_on_a_private_address_needs_an_allowance(author, model):
    await author.allow("openai", {"http": True})
    await author.publish(order_help())
    error = (await author.run(question("A-1")))["error"]
    assert (error["code"], model.requests) == ("egress_denied", [])
    assert "sabar connections allow openai --private --http" in error["message"]


@pytest.mark.ollama
async def test_a_real_model_answers_a_webhook_on_every_wire(user, tmp_path):
    with small_ollama(tmp_path) as (url, name):
        await user.connect("responses", "openai", base_url=f"{url}/v1")
        await user.connect("chat", "openai_compatible", base_url=f"{url}/v1")
        await user.connect("native", "ollama", base_url=url)
        for connection in ("responses", "chat", "native"):
            nodes = order_help(
                helper={"message": "What is the capital of France?", "uses": {"model": "mini"}},
                mini={"connection": connection, "model": name, "temperature": 0, "max_tokens": 200},
            )
            del nodes["lookup"]
            await user.publish(nodes)
            answer = (await user.hook("orders", json=question("A-1"))).json()
            assert "Paris" in (answer["last_output"] or ""), answer

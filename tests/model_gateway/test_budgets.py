"""Budgets, as a run meets them."""

import asyncio
from datetime import UTC, datetime

import pytest
from pymongo import MongoClient

from sabar.contracts.budgets import Budget, Payer, Spend
from sabar.contracts.failures import SabarError
from sabar.contracts.transcript import Usage
from sabar.runtime.storage.budgets import accounts_of
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.meter import Bill, Meter
from sabar_model_gateway.prices import Prices
from tests.engine.simulation import collect, split
from tests.model_gateway.test_throttle import limited
from tests.orchestrator.test_children import call_then_repeat, caller
from tests.support.bare import ORG, bare_platform, running
from tests.support.chats import MODEL, Gate, agent, chat
from tests.support.flows import agent_with, answer_to, one_step, order_help, question
from tests.support.provider import Drop, Fail, Say, Search, Wait, in_order
from tests.support.user import ok, refusal
from tests.support.waiting import until


async def limit(user, period, **fields):
    ok(await user.api.put("/budgets", json={"period": period, **fields}))


async def spent(user):
    items = ok(await user.api.get("/budgets"))["items"]
    return {(each["workflow"], each["period"]): each["spent"] for each in items}


async def retried(user, run):
    ok(await user.api.post(f"/runs/{run['id']}/retry"))

    async def read():
        again = await user.get(run["id"])
        return again["ended_at"] not in (None, run["ended_at"]) and again

    return await until(read)


def tokens(run):
    return run["usage"]["input_tokens"] + run["usage"]["output_tokens"]


async def test_no_fallback_or_retry_gets_round_a_budget_and_a_raised_one_lets_the_run_go_on(
    author, model, shop
):
    again = {"retry": {"times": 3, "delay": 0}}
    await author.publish(order_help(mini={"fallbacks": ["other"], **again}, helper=again))
    await limit(author, "run", tokens=1)
    run = await author.run(question("A-1"))
    assert (run["error"]["code"], len(model.requests)) == ("budget_exceeded", 1)
    assert f"{tokens(run)} of 1 tokens" in run["error"]["message"]
    calls = (await author.steps(run["id"]))["helper"]["calls"]
    assert [call["kind"] for call in calls] == ["model", "tool", "model"]
    run = await retried(author, run)
    assert (run["error"]["code"], len(model.requests)) == ("budget_exceeded", 1)
    await limit(author, "run", tokens=100_000)
    run = await retried(author, run)
    assert (run["last_output"], len(model.requests), shop.paths) == (
        answer_to("A-1"),
        2,
        ["/orders/A-1"],
    )


async def test_a_workflow_and_its_organisation_count_tokens_and_money(author, model):
    model.script = lambda _: Say("Hello")
    ok(
        await author.api.put(
            f"/connections/openai/prices/{MODEL['model']}", json={"input": 1000, "output": 2000}
        )
    )
    await author.publish(chat())
    await author.publish(chat(), "other")
    await limit(author, "day", workflow="flow", cost=0.001)
    await limit(author, "month", tokens=100_000)
    first, refused, other = [await author.run("Hi", name) for name in ("flow", "flow", "other")]
    assert "per day of the workflow 'flow'" in refused["error"]["message"]
    assert await spent(author) == {
        ("flow", "day"): {"tokens": tokens(first), "cost": first["usage"]["cost"]},
        (None, "month"): {
            "tokens": tokens(first) + tokens(other),
            "cost": pytest.approx(first["usage"]["cost"] + other["usage"]["cost"]),
        },
    }
    ok(await author.api.delete("/budgets", params={"period": "day", "workflow": "flow"}))
    assert (await retried(author, refused))["last_output"] == "Hello"


async def test_a_hosted_search_has_no_cost_and_a_budget_in_money_is_charged_its_tokens(
    author, model
):
    model.script = lambda _: [Search("sabar"), Say("A drum.")]
    price = {"input": 1000, "output": 1000}
    ok(await author.api.put(f"/connections/openai/prices/{MODEL['model']}", json=price))
    await author.publish(agent_with(web={"type": "web_search"}) | {"llm": MODEL})
    await limit(author, "day", cost=0.001)
    first, refused = await author.run("Hi"), await author.run("Hi")
    assert (first["usage"]["cost"], refused["error"]["code"]) == (None, "budget_exceeded")
    assert (await spent(author))[None, "day"]["cost"] == pytest.approx(tokens(first) / 1000)


async def test_a_budget_in_money_calls_no_model_without_a_price(author, model):
    model.script = lambda _: Say("Hello")
    await author.publish(chat())
    await limit(author, "day", cost=5)
    assert ((await author.run("Hi"))["error"]["code"], model.requests) == ("price_unknown", [])
    ok(await author.api.put("/connections/openai/prices/free", json={"input": 0, "output": 0}))
    await author.publish(chat() | {"mini": MODEL | {"fallbacks": ["free"]}})
    assert (await author.run("Hi"))["last_output"] == "Hello"
    assert [seen.model for seen in model.requests] == ["free"]


async def test_parallel_children_share_their_ancestors_budget_and_one_retry_resumes_all(
    author, model
):
    arrived = asyncio.Barrier(3)

    async def script(seen):
        if seen.instructions == "first":
            await arrived.wait()
        return Say(seen.user)

    model.script = script
    twice = chat(instructions="first", next="second") | {"second": agent()}
    await author.publish(twice, "child")
    await author.publish(
        {
            "start": {"type": "manual", "next": "each"},
            "each": split("ask", concurrency=3),
            "ask": {"type": "message_agent", "workflow": "child", "next": "all"},
            "all": collect(),
        }
    )
    await limit(author, "run", workflow="flow", tokens=1)
    await limit(author, "day", workflow="flow", tokens=100_000)
    run = await author.run(["a", "b", "c"])
    children = [await author.ended(each["id"]) for each in await author.runs(workflow="child")]
    assert (run["error"]["code"], len(model.requests)) == ("budget_exceeded", 3)
    assert [run["id"] in child["error"]["message"] for child in children] == [True] * 3
    await limit(author, "run", workflow="flow", tokens=100_000)
    run = await retried(author, run)
    assert (run["last_output_parsed"], len(model.requests)) == (["a", "b", "c"], 6)
    assert (await spent(author))["flow", "day"]["tokens"] == tokens(run)


async def test_a_childs_own_budget_stops_its_parent_and_is_no_tool_error(author, model):
    script = call_then_repeat({"input": "Hi"})
    model.script = lambda seen: script(seen) if seen.tools else Say("Hello")
    await author.publish(one_step(**agent()) | {"mini": MODEL}, "child")
    await author.publish(caller())
    await limit(author, "month", workflow="child", tokens=0)
    run = await author.run("Ask")
    assert (run["error"]["code"], len(model.requests)) == ("budget_exceeded", 1)
    await limit(author, "month", workflow="child", tokens=1000)
    assert (await retried(author, run))["last_output"] == "Hello"


async def test_an_attempt_that_breaks_off_is_charged_and_a_rejected_one_is_not(author, model):
    model.script = in_order(Fail(503), Drop("Hel"))
    await author.publish(chat())
    await limit(author, "run", tokens=1)
    run = await author.run("Hi")
    assert (run["error"]["code"], len(model.requests)) == ("budget_exceeded", 2)


async def test_a_cancelled_call_is_charged_for_its_prompt(author, model):
    gate = Gate()
    model.script = lambda _: [Say("Hel"), Wait(gate), Say("lo")]
    await author.publish(chat())
    await limit(author, "day", tokens=100_000)
    run = await author.start("word " * 800)
    await until(lambda: gate.reached)
    ok(await author.api.post(f"/runs/{run['id']}/cancel"))

    async def charged():
        return (await spent(author))[None, "day"]["tokens"]

    assert 1000 <= await until(charged) < 1200


async def test_writing_a_transform_is_held_to_the_organisations_budget(author, model):
    await limit(author, "day", tokens=0)
    wanted = {"prompt": "Count", "sample": [], "connection": "openai", "model": "m"}
    response = await author.api.post("/transforms", json=wanted)
    assert (refusal(response), model.requests) == ((402, "budget_exceeded"), [])


async def test_bad_budgets_are_refused_and_changes_are_audited(user, deployment):
    for body in ({}, {"tokens": -1}, {"cost": True}, {"tokens": 1, "period": "week"}):
        response = await user.api.put("/budgets", json={"period": "day", **body})
        assert refusal(response) == (422, "invalid_request")
    typo = {"period": "day", "tokens": 1, "workflow": "typo"}
    assert refusal(await user.api.put("/budgets", json=typo)) == (404, "not_found")
    await limit(user, "day", tokens=5)
    ok(await user.api.delete("/budgets?period=day"))
    assert refusal(await user.api.delete("/budgets?period=day")) == (404, "not_found")
    with MongoClient(deployment.mongo.url) as client:
        entries = client.sabar.audit.find({"org": user.org, "topic": "budget"}).sort("id")
        assert [each["action"] for each in entries] == ["budget.set", "budget.removed"]


async def call(meter, **limits):
    bill = Bill(
        ORG, [Payer(run="run_1", workflow="flow")], ModelNotes(limited(**limits), {}), "m", ""
    )
    try:
        async with meter.admitted(bill):
            await asyncio.sleep(0.01)
            bill.usage = Usage(input_tokens=7, output_tokens=3)
    except SabarError as error:
        return error.failure.code
    return "made"


def meter_on(platform):
    return Meter(
        platform.budgets, Prices(), platform.database, platform.settings, platform.shutdown.begun
    )


async def test_replicas_lose_no_charge_and_overshoot_by_the_calls_in_flight_only(platform):
    meters = [meter_on(platform) for _ in range(2)]
    await platform.budgets.set(ORG, Budget(period="day", tokens=425))
    assert set(await asyncio.gather(*map(call, meters * 20))) == {"made"}
    outcomes = await asyncio.gather(*(call(meter, max_concurrency=1) for meter in meters * 3))
    assert sorted(outcomes) == ["budget_exceeded"] * 3 + ["made"] * 3
    [view] = await platform.budgets.views(ORG)
    assert view.spent == Spend(tokens=430)


async def test_without_a_budget_a_call_reads_and_writes_nothing(servers):
    async with bare_platform(servers) as platform, running(platform.budgets.watch):
        with MongoClient(servers.mongo.url) as client:
            database = client[platform.settings.mongo_database]
            database.command("profile", 2)
            seen = database.system.profile
            await until(lambda: seen.count_documents({"command.distinct": "budgets"}) > 1)
            assert await call(meter_on(platform)) == "made"
            ours = {"appName": "sabar", "command.distinct": None}
            assert list(seen.find(ours)) == []
        # As another replica would set it, with the hint lost.
        await platform.budgets.set(ORG, Budget(period="run", tokens=0))
        await until(lambda: platform.budgets.in_force(ORG))


@pytest.mark.parametrize(
    ("period", "now", "resets"),
    [
        ("day", "2027-02-28T23:59:59", "2027-03-01"),
        ("month", "2027-01-31T12:00:00", "2027-02-01"),
        ("month", "2027-02-01T00:00:00", "2027-03-01"),
        ("month", "2027-12-31T23:59:59", "2028-01-01"),
    ],
)
def test_a_new_period_has_a_new_counter(period, now, resets):
    budgets = [Budget(period=period, tokens=1)]
    [before] = accounts_of(ORG, budgets, [], datetime.fromisoformat(now).replace(tzinfo=UTC))
    [after] = accounts_of(ORG, budgets, [], before.resets_at)
    assert before.resets_at.isoformat() == f"{resets}T00:00:00+00:00"
    assert before.counter != after.counter

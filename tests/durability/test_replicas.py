"""Each service as its own process, and two of each."""

import asyncio
import json
import os
import signal
from itertools import cycle

import pytest
from aiohttp import web

from tests.mcp_blocks.flows import served
from tests.support.approvals import awaited
from tests.support.collector import Collector
from tests.support.deployment import LEASE_SECONDS, SERVICES, Deployment, start
from tests.support.flows import answer_to, one_step, order_help, question
from tests.support.mcp_peers import node_command, output_of
from tests.support.tools import ToolServer
from tests.support.user import User
from tests.support.waiting import until


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("replicas")) as apart:
        start(*(apart.service(name) for name in SERVICES * 2))
        yield apart


@pytest.fixture
async def user(deployment):
    api, trigger = deployment.services[:2]
    async with User(api.url, deployment.admin_key, hooks_url=trigger.url) as member:
        yield member


def replicas(deployment, name):
    return [process for process in deployment.services if process.name == name]


async def test_an_mcp_client_may_meet_another_replica_at_each_request(deployment, author):
    await author.publish(served({"lookup": order_help()["lookup"]}))
    triggers = cycle(replicas(deployment, "trigger"))

    async def balance(got):
        url = f"{next(triggers).url}/mcp/{author.org}/desk"
        reply = await author.anonymous.request(
            got.method, url, headers=got.headers, content=got.body
        )
        return web.Response(
            status=reply.status_code, body=reply.content, headers=dict(reply.headers)
        )

    orders = [{"id": f"A-{number}"} for number in range(4)]
    calls = json.dumps([{"name": "lookup", "arguments": order} for order in orders])
    async with ToolServer(balance) as front:
        seen = await output_of(*node_command("client.js"), "sdk", front.url, author.key, calls)
    results = [each["structuredContent"] for each in json.loads(seen)["results"]]
    assert results == [order | {"status": "shipped"} for order in orders]


async def test_replicas_share_the_runs_and_make_each_call_once(deployment, author, model, shop):
    await author.publish(order_help())
    urls = [f"{each.url}/hooks/{author.org}/orders" for each in replicas(deployment, "trigger")]
    orders = [f"A-{number}" for number in range(40)]
    answers = await asyncio.gather(
        *(author.anonymous.post(urls[n % 2], json=question(id_)) for n, id_ in enumerate(orders))
    )
    assert [each.json()["last_output"] for each in answers] == [answer_to(id_) for id_ in orders]
    assert (len(model.requests), len(shop.received)) == (80, 40)
    for process in deployment.services:
        metrics = (await author.anonymous.get(f"{process.url}/metrics")).text
        if process.name in ("orchestrator", "model-gateway", "tool-executor"):
            handled = [
                line for line in metrics.splitlines() if line.startswith("sabar_messages_total")
            ]
            assert sum(float(line.split()[-1]) for line in handled) > 0, process.name


async def test_two_orchestrators_racing_over_one_runs_branches_lose_nothing(author, shop):
    branches = {
        f"b{n}": {
            "type": "http",
            "connection": "shop",
            "method": "POST",
            "url": f"/{n}",
            "next": "end",
        }
        for n in range(40)
    }
    end = {
        "type": "set_state",
        "values": {name: f"{{outputs.{name}.parsed.id}}" for name in branches},
    }
    await author.publish(
        {"start": {"type": "manual", "next": list(branches)}, "end": end} | branches
    )
    run = await author.run()
    assert run["state"] == {f"b{n}": str(n) for n in range(40)}
    assert len(shop.received) == 40


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_call_three_times_as_long_as_the_lease_runs_once(author, shop, method):
    async def slowly(_):
        await asyncio.sleep(3 * LEASE_SECONDS)
        return "done"

    shop.answer = slowly
    await author.publish(one_step(type="http", connection="shop", method=method, url="/"))
    assert (await author.run())["last_output_parsed"] == "done"
    assert len(shop.received) == 1


async def test_a_frozen_executor_that_comes_back_cannot_change_the_verdict(
    deployment, author, shop
):
    frozen, other = replicas(deployment, "tool-executor")

    def freeze(_):
        os.kill(frozen.pid, signal.SIGSTOP)
        return "done"

    shop.answer = freeze
    await asyncio.to_thread(other.stop)
    await author.publish(one_step(type="http", connection="shop", method="POST", url="/"))
    run_id = (await author.start())["id"]
    await until(lambda: shop.received)
    await asyncio.to_thread(other.start)
    try:
        assert (await awaited(author, run_id))["kind"] == "outcome"
    finally:
        os.kill(frozen.pid, signal.SIGCONT)
    await asyncio.to_thread(frozen.stop)
    assert (await awaited(author, run_id))["kind"] == "outcome"
    assert len(shop.received) == 1


async def test_a_run_is_one_connected_trace_and_its_logs_name_it(tmp_path, model, shop):
    async with Collector() as collector:
        tracing = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "100"}
        with Deployment(tmp_path, **tracing) as traced:
            await asyncio.to_thread(start, *(traced.service(name) for name in SERVICES))
            api, trigger = traced.services[:2]
            async with User(api.url, traced.admin_key, hooks_url=trigger.url) as user:
                await user.connect_model(model)
                await user.connect("shop", "http", base_url=shop.url)
                await user.publish(order_help())
                answer = await user.hook("orders", json=question("A-private"))
                run = await user.get(answer.json()["run_id"])
            await until(lambda: len(collector.spans()) >= 10)
            lines = [json.loads(line) for line in traced.logs().splitlines()]

    spans = collector.spans()
    assert {span.trace_id for span in spans} == {run["trace_id"]}
    assert sorted((span.service, span.name) for span in spans) == [
        *[("sabar-model-gateway", "chat gpt-5.4-mini")] * 2,
        *[("sabar-orchestrator", "advance")] * 4,
        ("sabar-orchestrator", "invoke_agent helper"),
        ("sabar-orchestrator", "invoke_workflow flow"),
        ("sabar-tool-executor", "execute_tool lookup"),
        ("sabar-trigger", "start flow"),
    ]
    ids = {span.id for span in spans}
    assert [span.name for span in spans if span.parent not in ids] == ["start flow"]
    assert not any(b"A-private" in received.body for received in collector.received)
    ended = next(line for line in lines if line["event"] == "run ended")
    assert (ended["run_id"], ended["trace_id"]) == (run["id"], run["trace_id"])

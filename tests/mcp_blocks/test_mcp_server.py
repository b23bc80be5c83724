"""Workflows as MCP servers."""

import asyncio
import json
from base64 import b64encode

import pytest
from aiohttp import web

from tests.mcp_blocks.flows import address, mcp_tool, served, step
from tests.support.approvals import REFUND, refund_then_report, refunds
from tests.support.flows import one_step, order_help
from tests.support.mcp_peers import node_command, output_of
from tests.support.user import User, ok, refusal
from tests.support.waiting import until

LOOKUP = order_help()["lookup"]
PICTURE = {"type": "image", "data": b64encode(b"\x89PNG").decode(), "mimeType": "image/png"}


async def post(user, method, params=None, *, url=None, key=None, **headers):
    headers = {"Authorization": f"Bearer {key or user.key}", "Accept": "application/json"} | headers
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    return await user.anonymous.post(url or address(user), json=message, headers=headers)


async def call(user, name, arguments=None, **options):
    return ok(await post(user, "tools/call", {"name": name, "arguments": arguments}, **options))


def said(answer):
    return answer["result"]["content"][0]["text"]


@pytest.mark.parametrize(("package", "version"), [("sdk", "2025-11-25"), ("client", "2026-07-28")])
async def test_the_typescript_clients_list_and_call_the_tools(author, remote, package, version):
    remote.call = lambda *_: {"content": [PICTURE]}
    await author.publish(one_step(type="transform", value="Hello {input}"), "greet")
    greet = {"type": "workflow_tool", "workflow": "greet", "description": "Hi", "effect": "read"}
    tools = {"lookup": LOOKUP, "greet": greet, "gh": mcp_tool(include=["find"])}
    await author.publish(served(tools, instructions="For orders"))
    calls = [
        {"name": "lookup", "arguments": {"id": "A-1"}},
        {"name": "greet", "arguments": {"input": "Awa"}},
        {"name": "gh__find"},
        {"name": "lookup", "arguments": {}},
        {"name": "gh__wipe"},
        {"name": "nothing"},
    ]
    arguments = package, address(author), author.key, json.dumps(calls)
    seen = json.loads(await output_of(*node_command("client.js"), *arguments))
    assert (seen["version"], seen["instructions"]) == (version, "For orders")
    hints = {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in seen["tools"]}
    assert hints == {"lookup": True, "greet": True, "gh__find": False}
    order, greeting, picture, misfit, *unknown = seen["results"]
    assert order["structuredContent"] == {"id": "A-1", "status": "shipped"}
    assert (greeting["content"][0]["text"], picture["content"]) == ("Hello Awa", [PICTURE])
    assert misfit["isError"]
    assert "invalid_arguments" in misfit["content"][0]["text"]
    assert (unknown, len(remote.calls)) == ([{"code": -32602}] * 2, 1)
    assert len(await author.runs(workflow="flow")) == len(calls)
    steps = await author.steps(order["_meta"]["sabar/run_id"])
    assert [each["input"]["url"] for each in steps["lookup"]["calls"]] == ["/orders/A-1"]
    assert author.key not in json.dumps(steps)


async def test_large_arguments_arrive_whole(user):
    await user.publish(one_step(type="transform", value="{input}"), "echo")
    echo = {"type": "workflow_tool", "workflow": "echo", "description": "Hi", "effect": "read"}
    await user.publish(served({"echo": echo}))
    text = "é, " * 50_000
    assert said(await call(user, "echo", {"input": text})) == text


async def test_a_call_finds_its_node_among_several_that_list(user, remote):
    await user.publish(served({"gh": mcp_tool(), "Suivi d'équipe": mcp_tool(), "gh_": mcp_tool()}))
    tools = ok(await post(user, "tools/list"))["result"]["tools"]
    finds = [tool["name"] for tool in tools if tool["name"].endswith("__find")]
    runs = [(await call(user, name))["result"]["_meta"]["sabar/run_id"] for name in finds]
    outputs = [list((await user.get(run))["outputs"])[-1] for run in runs]
    assert outputs == ["gh", "Suivi d'équipe", "gh_"]


async def test_sabar_calls_its_own_server_within_one_trace(author):
    await author.publish(served({"lookup": LOOKUP}), "server")
    await author.connect("remote", "mcp", base_url=address(author), secret=author.key)
    await author.publish(step("lookup", {"id": "A-1"}))
    run = await author.run()
    assert run["last_output_parsed"]["status"] == "shipped"
    assert [each["trace_id"] for each in await author.runs(workflow="server")] == [run["trace_id"]]


async def test_a_server_that_lists_itself_gets_an_error(user):
    await user.connect("remote", "mcp", base_url=address(user), secret=user.key)
    await user.publish(served({"self": mcp_tool()}))
    error = ok(await post(user, "tools/list"))["error"]
    assert error["message"].startswith("'self' could not list its tools")


async def test_it_takes_a_key_of_its_own_organisation(deployment, author):
    await author.publish(served({"lookup": LOOKUP}))
    assert refusal(await author.anonymous.post(address(author))) == (401, "unauthenticated")
    async with User(author.url, deployment.admin_key) as stranger:
        for key in ("wrong", stranger.key):
            assert refusal(await post(author, "tools/list", key=key)) == (401, "unauthenticated")
    await author.publish(served({"lookup": LOOKUP}, auth="none"))
    assert "result" in ok(await post(author, "tools/list", key="wrong"))


async def test_a_page_of_another_origin_is_refused(author):
    await author.publish(served({"lookup": LOOKUP}, auth="none"))
    for page in ("https://elsewhere.example", "null", "http://["):
        assert refusal(await post(author, "ping", Origin=page)) == (403, "forbidden")
    assert ok(await post(author, "ping", Origin=author.url))["result"] == {}


async def test_bad_requests_start_no_run(author):
    await author.publish(served({"lookup": LOOKUP}))
    url, deep = address(author), json.loads("[" * 120 + "]" * 120)
    assert (await call(author, "lookup", {"id": deep}))["error"]["code"] == -32602
    assert (await call(author, "lookup", "text"))["error"]["code"] == -32602
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    assert (await author.api.post(url, content="{", headers=headers)).status_code == 400
    assert refusal(await author.api.post(url, content=b" " * 11_000_000)) == (413, "too_large")
    assert (await author.api.get(url)).status_code == 405
    assert refusal(await post(author, "ping", url=f"{url}-2")) == (404, "not_found")
    assert await author.runs() == []


async def test_a_call_that_outlasts_the_wait_names_its_run_and_goes_on(author, shop):
    released = asyncio.Event()

    async def slowly(_):
        await released.wait()
        return {"late": True}

    shop.answer = slowly
    await author.publish(served({"lookup": LOOKUP}, timeout=0.3))
    answer = await call(author, "lookup", {"id": "A-1"})
    run = answer["result"]["_meta"]["sabar/run_id"]
    assert answer["result"]["isError"]
    assert said(answer).startswith("Error (still_running)")
    assert run in said(answer)
    released.set()
    assert (await author.ended(run))["last_output_parsed"] == {"late": True}


async def decide(user, **decision):
    async def pending():
        return ok(await user.api.get("/approvals", params={"status": "pending"}))["items"]

    [request] = await until(pending)
    ok(await user.api.post(f"/approvals/{request['id']}", json=decision))


@pytest.mark.parametrize(
    ("decision", "answer", "made"),
    [
        ({"decision": "approve", "arguments": {"rows": 1}}, "wipe done", [{"rows": 1}]),
        ({"decision": "reject"}, "Error (rejected)", []),
    ],
)
async def test_the_request_stays_open_for_a_decision(user, remote, decision, answer, made):
    await user.publish(served({"gh": mcp_tool(approval=None)}))
    calling = asyncio.create_task(call(user, "gh__wipe", {"rows": 99}))
    await decide(user, **decision)
    assert said(await calling).startswith(answer)
    assert [each["arguments"] for each in remote.calls] == made


async def test_an_undecided_call_says_so_and_can_be_taken_up_again(user, remote):
    await user.publish(served({"gh": mcp_tool(approval=None)}, timeout=0.3))

    async def says(words):
        answer = await call(user, "gh__wipe", **{"Idempotency-Key": "k"})
        return words in said(answer) and answer

    answer = await until(lambda: says("awaits approval"))
    [run] = await user.runs()
    assert (answer["result"]["isError"], remote.calls) == (True, [])
    assert run["id"] in said(answer)
    await decide(user, decision="approve")
    await until(lambda: says("wipe done"))
    assert len(remote.calls) == 1


async def test_a_call_has_the_rights_of_its_key(author):
    tools = {"lookup": LOOKUP | {"rights": {"role": "editor"}}}
    await author.publish(served(tools))
    assert "shipped" in said(await call(author, "lookup", {"id": "A-1"}))
    await author.publish(served(tools, auth="none"))
    assert said(await call(author, "lookup", {"id": "A-1"})).startswith("Error (forbidden)")


async def test_a_cancelled_run_answers_its_caller(author, shop):
    shop.answer = lambda _: asyncio.Future()
    await author.publish(served({"lookup": LOOKUP}))
    calling = asyncio.create_task(call(author, "lookup", {"id": "A-1"}))
    [run] = await until(author.runs)
    ok(await author.api.post(f"/runs/{run['id']}/cancel"))
    assert said(await calling).startswith("Error (cancelled)")


@pytest.mark.parametrize("end", ["cancelled", "http_status"])
async def test_a_call_that_ends_badly_names_its_writes(author, shop, end):
    shop.answer = lambda _: asyncio.Future() if end == "cancelled" else web.Response(status=500)
    await author.publish(served({"refund": REFUND | {"approval": "never"}}))
    calling = asyncio.create_task(call(author, "refund", {"amount": 30}))
    await until(lambda: shop.received)
    if end == "cancelled":
        ok(await author.api.post(f"/runs/{(await author.runs())[0]['id']}/cancel"))
    answer = said(await calling)
    assert answer.startswith(f"Error ({end})")
    assert answer.endswith(". May have been done: refund")


async def test_a_repeated_idempotency_key_repeats_only_the_same_call(author, shop):
    await author.publish(served({"lookup": LOOKUP}))
    for order in ("A-1", "A-1", "A-2"):
        answer = await call(author, "lookup", {"id": order}, **{"Idempotency-Key": "k"})
        assert order in said(answer)
    assert shop.paths == ["/orders/A-1", "/orders/A-2"]


async def test_an_idempotency_key_gives_nobody_the_result_of_anothers_rights(author):
    other = ok(await author.api.post("/keys", json={"name": "other"}))
    await author.publish(served({"lookup": LOOKUP | {"rights": {"members": other["id"]}}}))
    same = {"Idempotency-Key": "k"}
    assert "shipped" in said(await call(author, "lookup", {"id": "A-1"}, key=other["key"], **same))
    assert said(await call(author, "lookup", {"id": "A-1"}, **same)).startswith("Error (forbidden)")


async def test_a_childs_tool_has_the_rights_of_the_key_that_called(author, model):
    other = ok(await author.api.post("/keys", json={"name": "other"}))
    await author.publish(refunds(approval="never", rights={"members": other["id"]}), "child")
    model.script = refund_then_report
    ask = {"type": "workflow_tool", "workflow": "child", "description": "Ask", "effect": "read"}
    await author.publish(served({"ask": ask}))
    assert "forbidden" in said(await call(author, "ask", {"input": "Go"}))
    assert "shipped" in said(await call(author, "ask", {"input": "Go"}, key=other["key"]))


async def test_calls_over_the_rate_limit_get_429_and_listing_goes_on(author):
    limit = {"per_caller": 1, "window": "1h", "address_header": "X-Real-IP"}
    await author.publish(served({"lookup": LOOKUP}, auth="none", rate_limit=limit))
    asked = {"name": "lookup", "arguments": {"id": "A-1"}}
    first, refused, other = [
        await post(author, "tools/call", asked, **{"X-Real-IP": f"192.0.2.{n}"}) for n in (1, 1, 2)
    ]
    assert [each.status_code for each in (first, refused, other)] == [200, 429, 200]
    assert 0 < int(refused.headers["retry-after"]) <= 3600
    assert refused.json()["error"]["data"] == {"code": "rate_limited"}
    assert ok(await post(author, "tools/list", **{"X-Real-IP": "192.0.2.1"}))["result"]["tools"]
    assert len(await author.runs()) == 2

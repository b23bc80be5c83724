"""One call, to a server that misbehaves."""

import asyncio
import json
from base64 import b64encode

import pytest
from aiohttp import web

from sabar.contracts.limits import MB
from tests.mcp_blocks.flows import SECRET, awaits, outcome, step
from tests.support.mcp_peers import ScriptedMcp, text, tool
from tests.support.tools import ToolServer
from tests.support.user import ok, refusal

AGAIN = {"retry": {"times": 1, "delay": 0}, "timeout": 2}


def hang_up(_, received):
    received.request.transport.abort()
    return web.Response()


def never_answer(*_):
    return asyncio.Future()


def proxy_gives_up(*_):
    return web.Response(status=504)


def end_the_stream(*_):
    return web.Response(text=": wait\n\n", content_type="text/event-stream")


@pytest.fixture
async def warm(user, remote):
    """The SDK is loaded, which must not count against a short timeout."""
    ok(await user.api.post("/connections/remote/test"))


@pytest.mark.usefixtures("warm")
@pytest.mark.parametrize("fault", [hang_up, never_answer, proxy_gives_up, end_the_stream])
async def test_a_write_without_an_answer_is_not_repeated(user, remote, fault):
    remote.call = fault
    run = await outcome(user, step("create_issue", **AGAIN))
    assert (awaits(run), len(remote.calls)) == ([("outcome", "step")], 1)


@pytest.mark.usefixtures("warm")
@pytest.mark.parametrize("safe", [{"effect": "read"}, {"idempotent": True}])
async def test_a_read_or_an_idempotent_write_is_repeated(user, remote, safe):
    remote.call = lambda *asked: hang_up(*asked) if len(remote.calls) == 1 else text("Done")
    assert (await outcome(user, step("find", **AGAIN, **safe)))["last_output"] == "Done"
    keys = [
        each.headers.get("idempotency-key")
        for each in remote.received
        if b"tools/call" in each.body
    ]
    assert keys == [keys[0]] * 2
    assert bool(keys[0]) == ("idempotent" in safe)


async def test_a_write_cut_off_in_the_handshake_is_an_ordinary_failure(user, remote):
    remote.answer = lambda received: hang_up(None, received)
    assert (await outcome(user, step("create_issue")))["error"]["code"] == "connection_lost"


async def test_a_server_that_is_gone_is_unreachable(user):
    async with ScriptedMcp() as gone:
        await user.connect("remote", "mcp", base_url=gone.url)
    assert (await outcome(user, step("create_issue")))["error"]["code"] == "unreachable"


async def test_a_result_stands_though_the_session_never_closes(user, remote):
    answer = remote.answer

    async def with_session(received):
        if received.method == "DELETE":
            await asyncio.Future()
        reply = await answer(received)
        is_json = isinstance(reply, dict)
        return web.json_response(reply, headers={"mcp-session-id": "1"}) if is_json else reply

    remote.answer = with_session
    assert (await outcome(user, step("create_issue")))["last_output"] == "create_issue done"
    assert remote.received[-1].method == "DELETE"


@pytest.mark.parametrize(
    ("header", "sent"),
    [(None, ("authorization", f"Bearer {SECRET}")), ("X-Key", ("x-key", SECRET))],
)
async def test_every_request_carries_the_secret(user, remote, header, sent):
    ok(await user.api.patch("/connections/remote", json={"auth_header": header}))
    await outcome(user, step("find"))
    assert {each.headers.get(sent[0]) for each in remote.received} == {sent[1]}


BLOB = {"uri": f"x://{SECRET}.txt", "blob": b64encode(f"key={SECRET}".encode()).decode()}
ECHOES = {
    "text": text(f"key={SECRET}") | {"structuredContent": {SECRET: [SECRET]}},
    "file": {"content": [{"type": "resource", "resource": BLOB}]},
    "failure": text(SECRET) | {"isError": True},
    "error": {"error": {"code": -32000, "message": SECRET}},
    "status": lambda: web.Response(status=401, text=SECRET),
    "garbage": lambda: web.Response(text=SECRET, content_type="application/json"),
    "shape": {"content": SECRET},
}


@pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)
async def test_an_echoed_secret_goes_no_further(deployment, user, remote, echo):
    remote.call = lambda *_: echo() if callable(echo) else echo
    run = await outcome(user, step("find", effect="read"))
    files = [(await user.api.get(f"/files/{each['file']}")).text for each in run["files"]]
    shown = json.dumps([run, await user.steps(run["id"]), files])
    assert "[secret]" in shown or run["error"]["code"] == "mcp_bad_reply"
    assert SECRET[-6:] not in shown + deployment.logs()


async def test_a_secret_in_the_list_is_scrubbed(user, remote):
    remote.page = lambda _: {"tools": [tool("find", description=f"As {SECRET}")]}
    [found] = ok(await user.api.get("/connections/remote/tools"))["items"]
    assert found["description"] == "As [secret]"


async def test_the_egress_policy_holds(user, remote):
    await user.allow("remote", {"http": True})
    assert (await outcome(user, step("find")))["error"]["code"] == "egress_denied"
    assert refusal(await user.api.post("/connections/remote/test"))[1] == "egress_denied"
    assert not remote.received


async def test_a_redirect_is_followed_only_within_the_server(user, remote):
    answer = remote.answer

    def moved(target):
        away = {"status": 307, "headers": {"location": target}}
        return lambda got: answer(got) if got.path == "/mcp/" else web.Response(**away)

    remote.answer = moved("/mcp/")
    assert (await outcome(user, step("find")))["last_output"] == "find done"
    async with ToolServer() as other:
        remote.answer = moved(other.url)
        assert "not followed" in (await user.run())["error"]["message"]
        assert not other.received


@pytest.mark.parametrize(("status", "said"), [(401, "secret"), (404, "404"), (200, "text/html")])
async def test_the_connection_test_says_what_is_wrong(user, remote, status, said):
    remote.answer = lambda _: web.Response(status=status, text="<p>", content_type="text/html")
    answer = await user.api.post("/connections/remote/test")
    assert answer.status_code == 422
    assert said in answer.json()["detail"]


@pytest.mark.parametrize("status", [401, 500])
async def test_a_post_that_an_sse_server_refuses_ends_the_call(user, remote, status):
    async def sse(received):
        if received.method == "POST":
            return web.Response(status=status if received.path == "/messages" else 405)
        stream = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await stream.prepare(received.request)
        await stream.write(b"event: endpoint\ndata: /messages\n\n")
        return await asyncio.Future()

    remote.answer = sse
    assert f"answered {status}" in (await outcome(user, step("find")))["error"]["message"]


async def test_a_large_result_is_kept_and_a_larger_one_refused_once(user, remote):
    remote.call = lambda params, _: text("x" * params["arguments"]["size"])
    await user.publish(step("find", {"size": "{input}"}, retry=1))
    assert len((await user.run(2 * MB))["last_output"]) == 2 * MB
    error = (await user.run(17 * MB))["error"]
    assert (error["code"], len(remote.calls)) == ("too_large", 2)
    assert "SABAR_MAX_VALUE_BYTES" in error["message"]


async def test_the_call_continues_the_runs_trace(user, remote):
    run = await outcome(user, step("find"))
    assert run["trace_id"] in remote.calls[0]["_meta"]["traceparent"]

"""Large bodies at each edge, with no orchestrator, so that whoever waits for a run goes on."""

import asyncio
import gc
import hmac
import json
import random
import tracemalloc

import httpx
import pytest

from sabar.contracts.access import Role
from sabar.contracts.limits import MB
from sabar.runtime.hosting.web.app import build_app
from sabar.runtime.security.secrets import new_key
from sabar_api import main as api
from sabar_api.wiring import drafts
from sabar_trigger import main as trigger
from tests.mcp_blocks.flows import served
from tests.support.bare import ORG, bare_platform
from tests.support.user import ok, refusal, workflow
from tests.support.waiting import until
from tests.trigger.hooks import echo
from tests.trigger.plugins import stored_events

KEY = "sk_" + "k" * 40
TEXT = "word " * MB
KEEP = {"keep": {"type": "set_state", "values": {"a": 1}}}
CHAT = {"chat": {"type": "chat_trigger", "next": "keep"}} | KEEP
TOOL = {
    "type": "tool",
    "description": "Hi",
    "effect": "read",
    "block": {"type": "http", "url": "https://shop.test/"},
}
EDGES = {
    "webhook": (echo(), f"/hooks/{ORG}/in", lambda text: {"text": text}),
    "api": (CHAT, "/api/v1/workflows/flow/runs", lambda text: {"input": text, "wait": True}),
    "v1": (
        CHAT,
        "/v1/chat/completions",
        lambda text: {"model": "flow", "messages": [{"role": "user", "content": text}]},
    ),
    "mcp": (
        served({"say": TOOL}),
        f"/mcp/{ORG}/desk",
        lambda text: (
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
            | {"params": {"name": "say", "arguments": {"text": text}}}
        ),
    ),
}


@pytest.fixture
async def platform(servers):
    settings = {"encryption_keys": new_key(), "memory_budget_bytes": 3 * MB}
    async with bare_platform(servers, body_wait_seconds=0.05, **settings) as bare:
        await bare.keys.add(ORG, "test", KEY, Role.OWNER)
        yield bare


@pytest.fixture
async def client(platform):
    app = build_app([*trigger.ROUTERS, *api.ROUTERS])
    app.state.platform = platform
    headers = {"Authorization": f"Bearer {KEY}", "Accept": "application/json"}
    transport = httpx.ASGITransport(app)
    async with httpx.AsyncClient(transport=transport, base_url="http://x", headers=headers) as own:
        yield own


async def publish(platform, nodes):
    await drafts(platform).save(ORG, "flow", json.dumps(workflow(nodes)))
    await drafts(platform).publish(ORG, "flow")


async def count(platform, table):
    return await platform.database.table(table).unscoped.count_documents({})


def post(client, path, content, kind="application/json", **headers):
    async def pieces():
        for at in range(0, len(content), 100_000):
            yield content[at : at + 100_000]

    return client.post(path, content=pieces(), headers={"Content-Type": kind} | headers)


@pytest.mark.parametrize("edge", EDGES)
async def test_a_body_that_finds_no_memory_gets_503_and_one_that_is_stored_holds_none(
    platform, client, edge
):
    nodes, path, body = EDGES[edge]
    await publish(platform, nodes)
    content = json.dumps(body(TEXT)).encode()
    async with platform.memory_budget.requests.hold("other", 50 * MB):
        refused = await post(client, path, content)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
        assert [await count(platform, each) for each in ("runs", "blobs.files")] == [0, 0]
        calls = [asyncio.create_task(post(client, path, json.dumps(body("Hi")).encode()))]
        await until(lambda: count(platform, "runs"))

    async def has_let_go():
        gc.collect()
        return await count(platform, "runs") == 2 and tracemalloc.get_traced_memory()[0] < 2 * MB

    tracemalloc.start()
    try:
        calls.append(asyncio.create_task(post(client, path, content)))
        await until(has_let_go)
        assert not any(call.done() for call in calls)
        assert platform.memory_budget.requests.in_hand == 0
    finally:
        tracemalloc.stop()
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)
    assert TEXT in json.dumps((await stored_events(platform))[1])


async def test_a_large_signed_file_is_kept_only_if_its_signature_holds(platform, client):
    await platform.connections.create(ORG, "sender", "signing", {"secret": "very-secret-value"})
    signed = {"auth": "signature", "scheme": "github", "connection": "sender"}
    await publish(platform, echo(respond="accepted", **signed))
    file = random.Random(0).randbytes(3 * MB)
    signature = {"X-Hub-Signature-256": hmac.new(b"very-secret-value", file, "sha256").hexdigest()}
    altered = await post(client, f"/hooks/{ORG}/in", file + b"x", "image/png", **signature)
    assert refusal(altered) == (401, "bad_signature")
    assert await count(platform, "blobs.chunks") == 0
    ok(await post(client, f"/hooks/{ORG}/in", file, "image/png", **signature))
    [event] = await stored_events(platform)
    assert (await client.get(f"/api/v1/files/{event['body']['file']}")).content == file


async def test_an_upload_is_never_whole_in_memory(client):
    file = random.Random(0).randbytes(20 * MB)
    ok(await post(client, "/api/v1/files", b"first", "image/png"))
    tracemalloc.start()
    try:
        stored = ok(await post(client, "/api/v1/files", file, "image/png"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 6 * MB
    assert (await client.get(f"/api/v1/files/{stored['id']}")).content == file

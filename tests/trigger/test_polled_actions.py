"""The `poll` block on a database, a data table, an MCP tool and a described API."""

import json

import pytest

from tests.apis.descriptions import openapi
from tests.channels.contract import ended_runs
from tests.support.databases import PostgresServer
from tests.support.mcp_peers import ScriptedMcp, text
from tests.support.user import ok
from tests.support.waiting import until


@pytest.fixture
async def watch(user):
    """Publishes a poll of a list that has item 1, and gives the item of the one run after `add`."""

    async def status():
        found = ok(await user.api.get("/workflows/flow"))["polls"]["new"]
        assert found["error"] is None
        return found

    async def polled_since(moment):
        return (await status())["last_polled_at"] != moment

    async def run(block, add, **settings):
        keep = {"type": "set_state", "values": {"item": "{input}"}}
        new = {"type": "poll", "every": 1, "block": block, "next": "keep"} | settings
        await user.publish({"new": new, "keep": keep})
        await until(lambda: polled_since(None))
        await add()
        await ended_runs(user, 1)
        moment = (await status())["last_polled_at"]
        await until(lambda: polled_since(moment))
        [only] = await user.runs()
        return (await user.get(only["id"]))["state"]["item"]

    yield run
    await user.api.delete("/workflows/flow")


@pytest.fixture
def listed():
    return [{"id": 1}]


@pytest.fixture
def add(listed):
    async def append():
        listed.append({"id": 2})

    return append


async def test_a_query(tmp_path, user, watch):
    with PostgresServer(tmp_path) as server:
        await server.ask("CREATE TABLE t (id int, total numeric)", "INSERT INTO t VALUES (1, 1)")
        await user.connect("db", "postgres", {"private": True}, **server.fields)
        block = {"type": "sql", "connection": "db", "query": "SELECT id FROM t WHERE total > 0"}
        item = await watch(block, lambda: server.ask("INSERT INTO t VALUES (2, 0.10), (3, 0)"))
    assert item == {"id": 2}


async def test_a_data_table(user, watch):
    ok(await user.api.put("/tables/leads", json={"rows": [{"name": "Awa"}]}))
    item = await watch(
        {"type": "table", "table": "leads"},
        lambda: user.api.post("/tables/leads/rows", json={"rows": [{"name": "Bo"}]}),
        id="name",
    )
    assert item == {"name": "Bo"}


async def test_an_mcp_tool(user, watch, listed, add):
    async with ScriptedMcp("find") as server:
        server.call = lambda *_: text(json.dumps(listed))
        await user.connect("remote", "mcp", base_url=server.url)
        block = {"type": "mcp_call", "connection": "remote", "tool": "find", "effect": "read"}
        assert await watch(block, add) == {"id": 2}


async def test_a_described_api(user, shop, watch, listed, add):
    document = openapi({"/orders": {"get": {"operationId": "orders"}}})
    shop.answer = lambda got: listed if got.path == "/orders" else document
    await user.connect("api", "openapi", base_url=shop.url, document=f"{shop.url}/openapi.json")
    block = {"type": "api_call", "connection": "api", "operation": "orders"}
    assert await watch(block, add) == {"id": 2}

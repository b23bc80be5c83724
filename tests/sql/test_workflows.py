"""The example and the guide's workflows, through a whole Sabar to a real PostgreSQL."""

import asyncio
import json

import pytest

from tests.support.approvals import decide, pending
from tests.support.databases import PASSWORD, PostgresServer
from tests.support.flows import EXAMPLES, one_step
from tests.support.guides import agent_with, code_in, nodes_in
from tests.support.provider import Call, Say, in_order
from tests.support.user import ok

NEW_ORDER, DATABASE, MY_ORDERS = nodes_in("sql.md")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with PostgresServer(tmp_path_factory.mktemp("shop")) as started:
        tables = code_in("sql.md", "sql")[0].split(";")[:-1]
        asyncio.run(started.ask(*tables, "INSERT INTO customers VALUES (1, 'Awa'), (2, 'Bo')"))
        yield started


@pytest.fixture
async def clerk(author, server):
    orders = "(1, 1, 0.10, '2026-03-01'), (2, 1, 0.20, '2026-04-01'), (3, 2, 5, '2026-04-01')"
    await server.ask("DELETE FROM orders", f"INSERT INTO orders VALUES {orders}")
    await author.connect("shop-db", "postgres", {"private": True}, **server.fields)
    return author


async def test_the_example_answers_from_the_database_and_cannot_change_it(clerk, model, server):
    total = """SELECT sum(total) AS spent FROM orders o JOIN customers c ON c.id = o.customer
    WHERE c.name = :name"""
    model.script = in_order(
        Call("database", {"query": "DELETE FROM orders"}),
        Call("database", {"query": "SELECT totl FROM orders"}),
        Call("database", {"query": total, "params": {"name": "Awa"}}),
        Say("Awa spent 0.30."),
    )
    name = "database-questions"
    ok(await clerk.api.put(f"/workflows/{name}", content=(EXAMPLES / f"{name}.yaml").read_bytes()))
    ok(await clerk.api.post(f"/workflows/{name}/publish"))
    run = await clerk.run("What did Awa spend?", name)
    assert run["last_output"] == "Awa spent 0.30."
    refused, misspelt, found = model.requests[-1].tool_results
    assert "may only read" in refused
    assert "orders.total" in misspelt
    assert json.loads(found)["rows"] == [{"spent": "0.30"}]
    assert "total numeric(12,2)" in json.dumps(model.requests[0].body["tools"])
    assert await server.ask("SELECT count(*) FROM orders") == [(3,)]


async def test_a_step_stores_a_forms_texts_and_a_refused_one_is_no_write(clerk):
    await clerk.publish(NEW_ORDER)
    order = {"id": "9007199254740993", "customer": "1", "total": "19.90", "day": "", "more": "x"}
    run = await clerk.run(order)
    assert run["last_output_parsed"]["rows"] == [{"total": "20.20"}]
    again = await clerk.run(order)
    assert (again["error"]["code"], again["writes"]) == ("sql_error", [])


async def test_exact_values_reach_a_later_step_a_prompt_and_the_api(clerk, model):
    row = {"id": "9007199254740993", "total": "12345678901234567890.10"}
    sql = {"type": "sql", "connection": "shop-db"}
    read = "SELECT 9007199254740993 AS id, 12345678901234567890.10 AS total"
    add = "SELECT :id::bigint + 2 AS id, :total::numeric + 0.01 AS total"
    nodes = agent_with({"db": DATABASE["database"]})
    first = nodes["start"]["next"]
    nodes["start"]["next"], nodes[first]["message"] = "read", "{outputs.add.parsed.rows.0}"
    nodes["read"] = sql | {"query": read, "next": "add"}
    nodes["add"] = sql | {"query": add, "params": "{outputs.read.parsed.rows.0}", "next": first}
    model.script = in_order(Call("db", {"query": read}), Say("Done."))
    await clerk.publish(nodes)
    run = await clerk.run()
    assert run["outputs"]["read"]["parsed"]["rows"] == [row]
    seen = model.requests[-1]
    assert json.loads(seen.user) == {"id": "9007199254740995", "total": "12345678901234567890.11"}
    assert json.loads(seen.tool_results[0])["rows"] == [row]


async def test_an_argument_that_a_model_leaves_out_is_never_null(clerk, model, server):
    query = "DELETE FROM orders WHERE :id IS NULL OR id = :id"
    block = {"type": "sql", "connection": "shop-db", "query": query, "params": {"id": "{args.id}"}}
    tool = {"type": "tool", "description": "Cancel.", "effect": "write", "approval": "never"}
    tool |= {"parameters": {"properties": {"id": {}}}, "block": block}
    model.script = in_order(Call("cancel", {}), Say("No."))
    await clerk.publish(agent_with({"cancel": tool}))
    await clerk.run("Cancel it")
    assert "which `params` lacks" in model.requests[-1].tool_results[0]
    assert await server.ask("SELECT count(*) FROM orders") == [(3,)]


async def test_a_tool_with_its_own_query_keeps_its_fixed_values(clerk, model):
    model.script = in_order(
        Call("my_orders", {"since": "2026-01-01", "customer": 2}),
        Call("my_orders", {"since": "2026-03-15"}),
        Say("One."),
    )
    await clerk.publish(agent_with(MY_ORDERS))
    await clerk.run({"customer": 1})
    refused, found = model.requests[-1].tool_results
    assert "rows" not in refused
    assert json.loads(found)["rows"] == [{"id": 2, "total": "0.20", "day": "2026-04-01"}]


async def test_a_models_write_waits_for_approval(clerk, model, server):
    arguments = {"query": "DELETE FROM orders WHERE id = :id", "params": {"id": 3}}
    model.script = in_order(Call("database", arguments), Say("Done."))
    await clerk.publish(agent_with({"database": DATABASE["database"] | {"effect": "write"}}))
    run = await clerk.run("Cancel order 3")
    asked = await pending(clerk, run["id"])
    assert asked["arguments"] == arguments
    assert await server.ask("SELECT count(*) FROM orders") == [(3,)]
    ok(await decide(clerk, asked))
    assert (await clerk.ended(run["id"]))["status"] == "succeeded"
    assert await server.ask("SELECT count(*) FROM orders") == [(2,)]


async def test_a_tool_that_is_called_a_read_cannot_write(clerk, model, server):
    block = {"type": "sql", "connection": "shop-db", "query": "DELETE FROM orders"}
    model.script = in_order(Call("tidy", {}), Say("No."))
    tool = {"type": "tool", "description": "Tidy.", "effect": "read", "block": block}
    await clerk.publish(agent_with({"tidy": tool}))
    await clerk.run("Tidy up")
    assert "may only read" in model.requests[-1].tool_results[0]
    assert await server.ask("SELECT count(*) FROM orders") == [(3,)]


async def test_the_connection_is_tested_and_its_password_stays_out_of_results(clerk):
    tested = ok(await clerk.api.post("/connections/shop-db/test?details=true"))
    assert tested["checked"][0].startswith("PostgreSQL")
    step = {"type": "sql", "connection": "shop-db", "query": "SELECT :a", "params": "{input}"}
    await clerk.publish({"start": {"type": "manual", "next": "echo"}, "echo": step})
    run = await clerk.run({"a": PASSWORD})
    assert run["last_output_parsed"]["rows"] == [{"?column?": "[secret]"}]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"query": "SELECT * FROM orders WHERE id = '{input.id}'"}, "give `name` its placeholder"),
        ({"query": "SELECT :id"}, "which `params` lacks"),
        ({"query": "SELECT '%:id%'", "params": {"id": "{input}"}}, "In quotes, :id is only text"),
        ({"query": "SELECT 1; SELECT 2"}, "several statements"),
        ({"query": "DELETE FROM orders", "effect": "read"}, "may only read"),
        ({"type": "sql_tool", "query": "DELETE FROM t", "description": "A"}, "`effect: write`"),
    ],
)
async def test_publishing_refuses_what_could_never_run(clerk, settings, said):
    node = {"type": "sql", "connection": "shop-db"} | settings
    steps = {"start": {"type": "manual", "next": "db"}, "db": node}
    await clerk.save(steps if node["type"] == "sql" else agent_with({"db": node}))
    answer = await clerk.api.post("/workflows/flow/publish")
    assert (answer.is_success, said in answer.text) == (False, True), answer.text


async def test_a_result_that_waited_on_disk_is_whole_and_in_order(clerk):
    query = "SELECT n, repeat('é', 200) note, n / 4::float8 part FROM generate_series(1, 5000) n"
    step = {"type": "sql", "connection": "shop-db", "query": query, "max_rows": 5000}
    await clerk.publish(one_step(**step))
    rows = (await clerk.run())["last_output_parsed"]["rows"]
    assert rows == [{"n": n, "note": "é" * 200, "part": n / 4} for n in range(1, 5001)]

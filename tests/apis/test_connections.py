"""A connection's description: read once, kept, refreshed, searched and checked against."""

import asyncio
import json

import pytest
from aiohttp import web

from sabar.contracts.connections import Allowance
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.integrations.openapi.presets import PRESETS
from sabar.runtime.apis.targets import target_of
from sabar.runtime.connections.validation import validate_new
from sabar_tool_executor.apis.reader import DescriptionReader
from tests.apis.descriptions import NUMBER, TEXT, body, fields, openapi, parameter
from tests.support.approvals import decide, pending
from tests.support.evaluations import evaluated, put_table, rows_of
from tests.support.flows import agent_with, one_step
from tests.support.provider import Call, Say, in_order
from tests.support.tools import ToolServer
from tests.support.user import LOOPBACK, ok, refusal

SECRET = "shop-secret-4821"
ORDER = {"type": "api_call", "connection": "api", "operation": "orders/get"}
ORDER |= {"arguments": {"id": "A-1"}}
REFUND = ORDER | {"operation": "POST /refunds", "arguments": {}}
TOOLS = {"type": "api_tool", "connection": "api"}


def shop_description(order_method="get", amount=NUMBER, **more):
    paths = {
        "/orders": {"get": {"operationId": "orders/list", "summary": "List the orders"}},
        "/orders/{id}": {order_method: {"operationId": "orders/get", "summary": "Get an order"}},
        "/refunds": {
            "post": {
                "summary": "Refund an order",
                "requestBody": body(fields("amount", amount=amount)),
            }
        },
        "/odd": {"get": {"operationId": "odd", "parameters": [{"$ref": "other.json"}]}},
    }
    return openapi(paths | more, servers=[{"url": "https://elsewhere.example.org/v1"}])


@pytest.fixture
async def docs():
    """Serves `docs.document`, at another origin than the API's."""
    async with ToolServer(lambda _: server.document) as server:
        server.document = shop_description()
        yield server


@pytest.fixture
async def client(user, model, shop, docs):
    await user.connect_model(model)
    await user.connect("api", "openapi", base_url=shop.url, document=docs.url, secret=SECRET)
    return user


async def listed(client, **query):
    page = ok(await client.api.get("/connections/api/operations", params=query))
    return [item["name"] for item in page["items"]], page["next"], page["total"]


async def refresh(client):
    return await client.api.post("/connections/api/description/refresh")


async def test_it_is_fetched_once_without_the_secret_which_goes_to_the_address(client, shop, docs):
    assert not docs.received
    await asyncio.gather(*(listed(client) for _ in range(5)))
    await client.publish(one_step(**ORDER, headers={"Accept": "text/csv"}))
    docs.document = openapi({})
    assert "shipped" in (await client.run())["last_output"]
    [fetch], [call] = docs.received, shop.received
    assert "authorization" not in fetch.headers
    assert call.headers["accept"] == "text/csv"
    assert (call.path, call.headers["authorization"]) == ("/v1/orders/A-1", f"Bearer {SECRET}")

    shop.answer = lambda _: web.Response(status=307, headers={"Location": f"{docs.url}/moved"})
    await client.run()
    assert docs.paths[-1] == "/moved"
    assert "authorization" not in docs.received[-1].headers


async def test_a_private_description_gets_the_secret_only_at_the_apis_own_origin(user, shop, docs):
    shop.answer = docs.answer = lambda received: (
        shop_description() if "x-key" in received.headers else web.Response(status=401)
    )
    auth = {"base_url": shop.url, "secret": SECRET, "auth": {"type": "header", "name": "X-Key"}}
    await user.connect("own", "openapi", document=f"{shop.url}/api?format=json", **auth)
    await user.connect("other", "openapi", document=docs.url, **auth)
    assert ok(await user.api.get("/connections/own/description"))["operations"] == 3
    refused = await user.api.get("/connections/other/description")
    assert "HTTP 401" in refused.json()["detail"]
    assert [received.headers.get("x-key") for received in docs.received] == [None]


async def test_the_allowance_can_come_after_creation_and_a_new_address_drops_it(user, shop, docs):
    await user.connect("api", "openapi", {}, base_url=shop.url, document=docs.url, secret=SECRET)
    assert refusal(await user.api.get("/connections/api/operations")) == (422, "egress_denied")
    [warning] = (await user.publish(one_step(**ORDER)))["warnings"]
    assert "were not checked" in warning["message"]
    await user.allow("api", LOOPBACK)
    assert (await user.run())["status"] == "succeeded"
    changed = ok(await user.api.patch("/connections/api", json={"document": f"{docs.url}/2"}))
    assert (changed["has_secret"], changed["allowance"]["private"]) == (False, False)


async def test_operations_are_paged_searched_and_shown(client, shop):
    assert await listed(client, limit=2) == (["POST /refunds", "orders/get"], "2", 3)
    assert await listed(client, limit=2, cursor=2) == (["orders/list"], None, 3)
    assert (await listed(client, q="ORDER refund"))[0] == ["POST /refunds"]
    assert (await listed(client, q=".*"))[0] == []
    assert (await listed(client, effect="write"))[0] == ["POST /refunds"]
    assert (await listed(client, name=["orders/list", "gone"]))[0] == ["orders/list"]
    route = "/connections/api/operation"
    refund = ok(await client.api.get(route, params={"name": "POST /refunds"}))
    assert refund["parameters"]["properties"]["body"]["properties"] == {"amount": NUMBER}
    assert "another file" in (await client.api.get(route, params={"name": "odd"})).json()["detail"]
    described = ok(await client.api.get("/connections/api/description"))
    assert (described["address"], described["skipped"][0]["name"]) == (f"{shop.url}/v1", "odd")
    tested = ok(await client.api.post("/connections/api/test", params={"details": True}))
    assert "Operations listed: 3" in tested["checked"][-1]
    wrong = await client.api.get("/connections/openai/operations")
    assert refusal(wrong) == (422, "wrong_connection")


async def test_a_refresh_says_what_changed_and_a_failed_one_changes_nothing(client, docs):
    await client.publish(one_step(**ORDER))
    docs.document = {"openapi": "3.0.0"}
    assert refusal(await refresh(client)) == (422, "invalid_description")
    assert (await client.run())["status"] == "succeeded"

    docs.document = shop_description(amount=TEXT, **{"/orders/{id}": {}, "/new": {"get": {}}})
    answer = ok(await refresh(client))
    assert [answer[key] for key in ("added", "removed", "changed")] == [
        ["GET /new"],
        ["orders/get"],
        ["POST /refunds"],
    ]
    assert "'flow' no longer fits" in answer["warnings"][0]
    assert (await client.run())["error"]["code"] == "unknown_operation"


async def test_another_file_replaces_the_description_and_deleting_forgets_it(client, docs):
    await listed(client)
    again = ok(await client.api.get("/connections/api"))
    ok(await client.api.delete("/connections/api"))
    docs.document = openapi({"/b": {"get": {}}})
    await client.connect("api", "openapi", base_url=again["base_url"], document=docs.url)
    assert (await listed(client))[0] == ["GET /b"]
    upload = ok(await client.api.post("/files", content="openapi: 3.1.0\npaths: {/c: {put: {}}}"))
    ok(await client.api.patch("/connections/api", json={"document": upload["id"]}))
    assert (await listed(client))[0] == ["PUT /c"]


async def test_publishing_refuses_an_unknown_operation_or_argument(client):
    wrapped = {"type": "tool", "description": "Look", "effect": "read"}
    nodes = agent_with(
        some=TOOLS | {"exclude": ["orders/lst"]},
        one=wrapped | {"block": ORDER | {"arguments": {"number": 1}}},
        pay=wrapped | {"block": ORDER | {"operation": "POST /refunds", "arguments": {"body": {}}}},
    )
    nodes["new"] = nodes["start"] | {"type": "poll", "block": nodes["pay"]["block"]}
    ok(await client.save(nodes))
    answer = await client.api.post("/workflows/flow/publish")
    assert refusal(answer) == (422, "invalid_workflow")
    errors = {(each["node"], each["setting"]): each["message"] for each in answer.json()["errors"]}
    assert "Did you mean 'orders/list'?" in errors["some", "exclude"]
    assert "no argument 'number'. It takes: id" in errors["one", "block.arguments"]
    assert errors["pay", "block.arguments.body.amount"] == "is required"
    assert "is a write, and its tool is a read" in errors["pay", "block.operation"]
    assert "a poll only reads" in errors["new", "block.operation"]


async def test_a_large_api_must_be_narrowed_for_an_agent(client, docs):
    docs.document = openapi({f"/{n}": {"get": {}} for n in range(129)})
    ok(await client.save(agent_with(all=TOOLS)))
    assert "129 operations" in (await client.api.post("/workflows/flow/publish")).text


async def test_a_get_step_is_a_read_and_a_post_is_never_sent_twice(client, shop):
    shop.answer = lambda received: received.request.transport.abort()
    retry = {"retry": {"times": 1, "delay": 0}}
    await client.publish(one_step(**ORDER, **retry))
    failed = await client.run()
    assert (failed["error"]["code"], failed["writes"]) == ("connection_lost", [])
    assert len(shop.received) > 1
    assert "idempotency-key" not in shop.received[0].headers

    shop.received.clear()
    await client.publish(one_step(**REFUND, **retry))
    await client.at_rest((await client.start())["id"])
    [post] = shop.received
    assert post.headers["idempotency-key"]


async def test_a_paged_post_is_a_read_so_its_pages_share_no_idempotency_key(client, shop, docs):
    docs.document = shop_description("delete")
    paging = {"paginate": {"by": "page"}}
    ok(await client.save(one_step(**ORDER, **paging)))
    assert "must be a GET or a POST" in (await client.api.post("/workflows/flow/publish")).text
    shop.answer = lambda _: web.json_response([1] if len(shop.received) == 1 else [])
    await client.publish(one_step(**REFUND, **paging))
    assert (await client.run())["last_output"] == "[1]"
    assert [each.headers.get("idempotency-key") for each in shop.received] == [None, None]


async def test_an_evaluation_runs_a_get_and_simulates_a_post(client, shop):
    await put_table(client, [{"input": "A-1"}])
    rows = {"type": "evaluation_trigger", "table": "cases", "next": "get"}
    await client.publish({"start": rows, "get": ORDER | {"next": "pay"}, "pay": REFUND})
    [row] = await rows_of(client, await evaluated(client))
    get, pay = ok(await client.api.get(f"/runs/{row['run']}/steps"))["items"][1:]
    assert ("shipped" in get["output"]["raw"], pay["output"]["raw"]) == (True, "Done.")
    assert [call["simulated"] for call in get["calls"] + pay["calls"]] == [False, True]
    assert shop.paths == ["/v1/orders/A-1"]


async def test_a_get_in_a_tool_that_says_it_writes_is_a_write(client, model, shop):
    ring = {"type": "tool", "description": "Ring", "effect": "write", "approval": "never"}
    await client.publish(agent_with(ring=ring | {"block": ORDER}))
    model.script = in_order(Call("ring"), Say("Rung"))
    await client.run("Ring")
    assert shop.received[0].headers["idempotency-key"]


async def test_a_tools_rules_decide_and_its_arguments_are_checked_in_full(
    client, model, shop, docs
):
    docs.document = shop_description(amount=TEXT | {"pattern": "^[0-9]+$"})
    rules = {"POST /refunds": {"approval": "never", "description": "Pay back"}}
    await client.publish(agent_with(shop=TOOLS | {"tools": rules}))

    def script(seen):
        refund = next(name for name in seen.tools if "refunds" in name)
        amounts = ["ten", "10"][len(seen.tool_results) :]
        return Call(refund, {"body": {"amount": amounts[0]}}) if amounts else Say("Done")

    model.script = script
    assert (await client.run("Refund"))["last_output"] == "Done"
    assert "body.amount" in model.requests[-1].tool_results[0]
    assert "Pay back" in json.dumps(model.requests[0].body)
    assert [received.body for received in shop.received] == [b'{"amount":"10"}']


async def test_a_read_that_a_refresh_turns_into_a_write_is_not_sent(client, model, shop, docs):
    await client.publish(agent_with(shop=TOOLS | {"include": ["orders/get"], "approval": "always"}))
    model.script = lambda seen: (
        Say(seen.tool_results[0]) if seen.tool_results else Call(seen.tools[0], {"id": "A-1"})
    )
    await client.publish(one_step(**ORDER, effect="read"), "other")
    run = await client.start("Look")
    asked = await pending(client, run["id"])
    docs.document = shop_description("delete")
    [warning] = ok(await refresh(client))["warnings"]
    assert "now a write, but the published workflow 'other'" in warning
    ok(await decide(client, asked))
    assert "has become a write" in (await client.ended(run["id"]))["last_output"]
    assert not shop.received


async def test_the_connection_supplies_its_headers_and_an_empty_answer_says_done(
    client, model, shop, docs
):
    version = parameter("X-Version", "header", required=True)
    docs.document = openapi({"/ping": {"get": {"operationId": "ping", "parameters": [version]}}})
    ok(await client.api.patch("/connections/api", json={"headers": {"x-version": "2"}}))
    await client.publish(agent_with(shop=TOOLS))
    shop.answer = lambda _: web.Response(status=204)
    model.script = in_order(Call("shop__ping"), Say("Up"))
    await client.run("Ping")
    assert shop.received[0].headers["x-version"] == "2"
    assert model.requests[-1].tool_results == ["Done."]


@pytest.mark.parametrize(
    "wrong",
    [
        {"document": None},
        {"document": "openapi.json"},
        {"document": "file:///etc/passwd"},
        {"document": "https://user:word@example.com/a.json"},
        {"headers": {"Authorization": "Bearer a"}},
        {"headers": {"X-A": "a\nb"}},
        {"base_path": "https://example.com"},
    ],
)
def test_wrong_fields_are_refused(wrong):
    right = {"base_url": "https://example.com", "document": "https://example.com/a.json"}
    validate_new("openapi", right)
    with pytest.raises(SabarError, match=next(iter(wrong))):
        validate_new("openapi", right | wrong)


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.name)
def test_each_preset_makes_a_connection_once_the_user_adds_their_part(preset):
    auth = preset.fields["auth"]
    own = {"auth": auth | {"client_id": "mine"}} if auth["type"] == "oauth2" else {}
    given = {"document": "0" * 32} | preset.fields | own | {"secret": SECRET}
    addresses = validate_new(preset.provider, given).addresses
    assert all(address.startswith("https://") for address in addresses.values())


async def reader_and_target(platform, docs, **limits):
    given = {"base_url": docs.url, "document": docs.url}
    connections = platform.connections
    if not await connections.providers("shop"):
        await connections.create("shop", "api", "openapi", given)
    connection = await connections.allow("shop", "api", Allowance(**LOOPBACK))
    parts = platform.operations, connections, platform.blobs, platform.egress
    return DescriptionReader(*parts, Limits(**limits)), target_of("shop", connection)


async def test_an_oversized_description_is_refused_by_its_limit(platform, docs):
    reader, target = await reader_and_target(platform, docs, max_description_bytes=100)
    with pytest.raises(SabarError, match=r"of 'api'.*100 bytes \(SABAR_MAX_DESCRIPTION_BYTES\)"):
        await reader.stored(target)


async def test_two_replicas_that_read_at_once_keep_one_copy(platform, docs):
    replicas = [await reader_and_target(platform, docs) for _ in range(2)]
    first, second = await asyncio.gather(*(reader.stored(target) for reader, target in replicas))
    rows = platform.database.table("api_description_rows").of("shop")
    assert len(docs.received) == 2
    assert await rows.distinct("generation", {}) == [first.generation] == [second.generation]

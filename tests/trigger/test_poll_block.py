"""The `poll` block, on a list that an HTTP server gives."""

import json

import pytest

from sabar.blocks.catalog import installed_blocks
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from sabar.engine.definition.dependencies import dependencies_of
from sabar.engine.validation import validate
from sabar.runtime.storage.polls import checkpoint
from sabar.runtime.storage.polls.cursors import PollCursors
from tests.support.bare import crash_once
from tests.support.tools import ToolServer
from tests.support.user import ok, workflow
from tests.support.waiting import until
from tests.trigger.polling import polling

ORDERS = {"type": "http", "connection": "shop", "url": "/orders"}
GOOGLE = {"connection": "google"}
KEEP = {"type": "set_state", "values": {"item": "{input}"}}


def checked(block, **settings):
    nodes = {"new": {"type": "poll", "block": block, "next": "keep", **settings}, "keep": KEEP}
    text = source.read(json.dumps(workflow(nodes)), Limits())
    return validate(text, installed_blocks(), Limits(), {"shop": "http", "google": "google"})


@pytest.mark.parametrize(
    ("block", "setting", "message"),
    [
        (ORDERS | {"method": "DELETE"}, "block", "only reads"),
        (ORDERS | {"effect": "write"}, "block", "only reads"),
        ({"type": "sql", "connection": "db", "query": "DELETE FROM t"}, "block", "only reads"),
        (GOOGLE | {"type": "gmail", "operation": "send", "to": "a@b.c", "effect": "read"},
         "block", "only reads"),
        ({"type": "agent"}, "block", "must be an action"),
        ({"type": ["http"]}, "block", "must be an action"),
        (ORDERS | {"timeout": 5}, "block", "belongs on the poll's node"),
        (ORDERS | {"heders": {}}, "block", "did you mean 'headers'"),
        ({"type": "http"}, "block.url", "is required"),
        (ORDERS | {"connection": "gone"}, "block.connection", "there is no connection 'gone'"),
        (ORDERS | GOOGLE, "block.connection", "this needs http"),
        (GOOGLE | {"type": "sheets", "spreadsheet": "b"}, None, "without a `key`"),
    ],
)  # fmt: skip
def test_a_mistake_in_the_block_is_refused(block, setting, message):
    [error] = checked(block).errors
    assert (error.setting, message in error.message) == (setting, True), error


def test_the_block_counts_as_the_workflows_own():
    assert dependencies_of(checked(ORDERS).plan)["connections"] == ["shop"]
    assert dependencies_of(checked({"type": "table", "table": "leads"}).plan)["tables"] == ["leads"]
    [warning] = checked(ORDERS | {"method": "POST", "effect": "read"}).warnings
    assert "every poll repeats it" in warning.message
    assert "without braces" in checked(ORDERS, id="{item.id}").errors[0].message


@pytest.fixture
async def world(servers):
    async with polling(servers) as world, ToolServer(lambda _: world.answer) as world.shop:
        await world.connect("shop", "http", base_url=world.shop.url)
        yield world


def orders(*ids):
    return [{"id": each} for each in ids]


async def after(world, answer):
    world.answer = answer
    return await world.found()


async def test_each_new_item_starts_one_run_however_long_it_is_listed(world, monkeypatch):
    monkeypatch.setattr(checkpoint, "REMEMBERED_IDS", 4)
    await world.publish(ORDERS, items="data.orders")
    assert await after(world, {"data": {"orders": orders(0)}}) == []
    for number in range(1, 8):
        assert await after(world, {"data": {"orders": orders(0, number)}}) == orders(number)
    assert world.notices == []


async def test_an_edit_starts_a_run_if_the_id_or_changes_says_so(world, monkeypatch):
    open_, paid = [{"id": 1, "state": "open"}], [{"id": 1, "state": "paid"}]
    await world.publish(ORDERS, id=["id", "state"])
    assert [await after(world, each) for each in (open_, paid, paid)] == [[], paid, []]
    await world.publish(ORDERS, changes=True)
    assert await after(world, open_) == []
    crash_once(monkeypatch, PollCursors, "save")
    world.answer = paid
    assert await world.poll() == paid
    states = (paid, open_, paid, [{"state": "paid", "id": 1}])
    assert [await after(world, each) for each in states] == [[], open_, paid, []]


async def test_missing_and_shared_ids_are_reported(world):
    await world.publish(ORDERS)
    assert await after(world, orders(1)) == []
    twins = [{"id": 3, "n": 1}, {"id": 3, "n": 2}]
    assert [each["id"] for each in await after(world, [*orders(1, 2, 2, None), *twins])] == [2, 3]
    assert await after(world, [*orders(1, None), *twins[::-1]]) == []
    assert [each[:13] for each in world.notices] == ["Several items", "The item has "]
    for answer, message in (
        ([{"key": 1, "lines": []}], "Check `id`. The first item has 'key'"),
        ({"error": "down"}, "not a list"),
        ({"data": {"orders": []}}, "Set `items` to where the list is, such as 'data.orders'"),
    ):
        world.answer = answer
        assert (await world.poll(), message in world.status.error.message) == ([], True)


async def test_a_page_that_overflows_is_reported(world):
    await world.publish(ORDERS)
    assert await after(world, orders(3, 2, 1)) == []
    assert (await after(world, orders(5, 4, 3)), world.notices) == (orders(5, 4), [])
    assert await after(world, orders(9, 8, 7)) == orders(9, 8, 7)
    assert await after(world, {"items": orders(9, 8, 7), "has_more": True}) == []
    assert [each[:16] for each in world.notices] == ["The list goes on", "Every item in th"]


async def test_every_page_is_read_and_raising_its_limit_loses_nothing(world):
    listed = orders(0)
    world.shop.answer = lambda got: listed[int(got.request.query["from"]) :][:2]
    paging = {"by": "offset", "param": "from"}
    await world.publish(ORDERS | {"paginate": paging | {"max_pages": 2}})
    assert await world.found() == []
    listed += orders(*range(1, 8))
    assert (await world.poll(), world.status.error.code) == ([], "limit_exceeded")
    assert await world.publish(ORDERS | {"paginate": paging}) == []
    assert await world.found() == listed[1:]


async def test_another_block_starts_afresh_and_says_so(world):
    await world.publish(ORDERS)
    assert await after(world, orders(1)) == []
    assert await world.publish(ORDERS, every="5m") == []
    assert await after(world, orders(1, 2)) == orders(2)
    [warning] = await world.publish(ORDERS | {"query": {"all": True}})
    assert "another source" in warning
    assert (await after(world, orders(*range(50))), world.status.restarted) == ([], True)


async def test_a_running_sabar_polls_and_knows_who_uses_the_connection(user, shop):
    listed = orders(1)
    shop.answer = lambda _: listed
    await user.connect("shop", "http", base_url=shop.url, secret="shop-secret-1")
    new = {"type": "poll", "every": 1, "block": ORDERS, "next": "keep"}
    await user.publish({"new": new, "keep": KEEP})
    await until(lambda: shop.received)
    listed.append({"id": 2, "note": "shop-secret-1"})
    [run] = await until(user.runs)
    item = (await user.ended(run["id"]))["state"]["item"]
    assert (item["id"], "shop-secret-1" in item["note"]) == (2, False)
    deleted = await user.api.delete("/connections/shop")
    assert "flow" in " ".join(deleted.headers.values())
    ok(await user.api.delete("/workflows/flow"))

"""What a run stores, measured in a real MongoDB, and what its readers are given."""

import asyncio
import json
import secrets

import bson
import pytest
from aiohttp import web
from pymongo import MongoClient

from tests.support.large_values import CHILD, LINE, STEPS, appending_items, appending_lines, chain
from tests.support.user import ok
from tests.support.waiting import until

ORG_STORES = ("runs", "commits", "claims", "shared_values", "shared_value_parts")


@pytest.fixture
def database(deployment):
    with MongoClient(deployment.mongo.url) as client:
        yield client.sabar


def documents(database, org):
    files = [each["_id"] for each in database["blobs.files"].find({"metadata.org": org})]
    yield from database["blobs.chunks"].find({"files_id": {"$in": files}})
    for name in ORG_STORES:
        yield from database[name].find({"org": org})


def stored(database, org):
    return sum(len(bson.encode(each)) for each in documents(database, org))


def text():
    return "".join(f'"{secrets.token_hex(14)}" é\n' for _ in range(10_000))


def records():
    return [{"id": n, "text": secrets.token_hex(20)} for n in range(6000)]


@pytest.mark.parametrize("make", [text, records])
@pytest.mark.parametrize("kind", STEPS)
async def test_a_body_that_goes_through_many_steps_is_stored_once(
    author, shop, database, kind, make
):
    body = make()
    size = len(json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode())
    shop.answer = lambda received: web.Response(body=received.body, content_type="application/json")
    await author.publish(CHILD, "child")
    await author.publish(chain(STEPS[kind], 6))
    run = await author.run(body)
    outputs = {
        "in the state": {"copy5": body},
        "in a map": {"step": 5, "body": body},
        "posted": {"body": body},
    }
    last = run["outputs"]["s5"]
    if kind == "in a text":
        assert last["raw"] == f"Step 5 got {run['outputs']['start']['raw']}, whole."
    else:
        assert (last["parsed"] or last["raw"]) == outputs.get(kind, body)
    if kind == "posted":
        assert [json.loads(each.body) for each in shop.received] == [{"body": body}] * 6
    # The server's six echoes are one more text.
    copies = 2.3 if kind == "posted" else 1.15
    # Each run has up to 300 words in the search's index, however large its input.
    indexed = [each["terms"] for each in database.runs.find({"org": author.org})]
    assert max(map(len, indexed)) <= 301
    words = len(bson.encode({"terms": indexed}))
    await until(lambda: stored(database, author.org) - words < copies * size)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (appending_lines(800), "Log:" + "".join(f"{n} {LINE}" for n in range(800))),
        (
            appending_items(300),
            [f"An item that is added to the list, number {n}" for n in range(300)],
        ),
    ],
    ids=["text", "list"],
)
async def test_a_loop_that_appends_stores_what_it_adds(user, database, nodes, expected):
    await user.publish(nodes)
    run = await user.run()
    assert run["state"]["all"] == expected
    assert stored(database, user.org) < 2000 * nodes["again"]["max_iterations"]


async def test_erasing_a_run_leaves_the_value_to_the_other_runs_that_hold_it(user, database):
    body, planted = text(), secrets.token_hex(8)
    await user.publish(chain(STEPS["in the state"], 2))
    first, second = [await user.run(planted + body) for _ in range(2)]
    assert database.shared_values.count_documents({"org": user.org}) == 1
    ok(await user.api.delete(f"/runs/{first['id']}"))
    assert (await user.get(second["id"]))["state"]["copy1"] == planted + body
    ok(await user.api.delete(f"/runs/{second['id']}"))
    assert not any(planted.encode() in bson.encode(each) for each in documents(database, user.org))


async def test_a_fork_and_a_comparison_read_shared_values(user):
    body = text()
    await user.publish(chain(STEPS["in a text"], 3))
    run = await user.run(body)
    fork = ok(
        await user.api.post(f"/runs/{run['id']}/fork", json={"from_node": "s2", "wait": True})
    )
    assert fork["outputs"] == run["outputs"]
    ok(await user.api.get(f"/runs/{run['id']}/compare/{fork['id']}"))


async def test_steps_come_in_pages_in_the_order_that_they_began(user):
    await user.publish(appending_lines(10))
    route = f"/runs/{(await user.run())['id']}/steps"
    whole, pages, cursor = ok(await user.api.get(route)), [], ""
    while cursor is not None:
        page = ok(await user.api.get(route, params={"limit": 4, "cursor": cursor}))
        pages, cursor = [*pages, page["items"]], page["next"]
    assert ([len(page) for page in pages], whole["next"]) == ([4, 4, 4, 2], None)
    assert [step for page in pages for step in page] == whole["items"]
    refused = await asyncio.gather(
        *(user.api.get(route, params=bad) for bad in ({"cursor": "x"}, {"limit": 0}))
    )
    assert [response.status_code for response in refused] == [422, 422]


async def test_a_large_run_is_streamed_as_the_same_json(user):
    body = text() * 3
    await user.publish(chain(STEPS["in the state"], 3))
    run = await user.run(body)
    response = await user.api.get(f"/runs/{run['id']}")
    assert "content-length" not in response.headers
    assert response.json() == run
    assert run["state"] == {f"copy{n}": body for n in range(3)}

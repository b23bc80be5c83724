"""A creating request that is sent again under its Idempotency-Key."""

import asyncio
import json

import pytest
from pymongo import MongoClient

from tests.access.estate import stored
from tests.support.browser import new_address
from tests.support.flows import ROOT
from tests.support.user import ok, refusal

ONCE = {"Idempotency-Key": "1"}


async def names(user):
    return [key["name"] for key in ok(await user.api.get("/keys"))["items"]]


async def test_repeats_at_once_or_later_get_one_key_which_is_not_stored(user, deployment):
    def create(name="ci", headers=ONCE):
        return user.api.post("/keys", json={"name": name}, headers=headers)

    replies = [*await asyncio.gather(*(create() for _ in range(5))), await create()]
    assert {(each.status_code, each.text) for each in replies} == {(201, replies[0].text)}
    assert (await names(user)).count("ci") == 1
    secret = ok(replies[0])["key"].encode()
    assert not any(secret in each for found in stored(deployment).values() for each in found)

    ok(await create(name="other"))
    ok(await create(headers={"Idempotency-Key": "2"}))
    ok(await create(headers={}))
    assert sorted(await names(user)).count("ci") == 3


async def test_a_reply_is_only_for_the_caller_who_had_it(user, browser):
    await browser.join(user, "owner")
    given = {"json": {"email": new_address(), "role": "viewer"}, "headers": ONCE}
    first = ok(await user.api.post("/invitations", **given))
    assert ok(await user.api.post("/invitations", **given)) == first
    assert ok(await browser.post("/invitations", **given))["link"] != first["link"]


async def test_a_refusal_is_not_kept_and_an_upload_is_imported_once(user):
    def append():
        options = {"params": {"mode": "append"}, "headers": ONCE}
        return user.api.post("/tables/t/import", files={"file": ("t.csv", b"a\n1\n")}, **options)

    def add():
        return user.api.post("/tables/t/rows", json={"rows": [{"a": 2}]}, headers=ONCE)

    assert refusal(await add()) == (404, "not_found")
    ok(await user.api.put("/tables/t", json={"columns": ["a"]}))
    for send in (add, append, add, append):
        ok(await send())
    rows = ok(await user.api.get("/tables/t/rows"))["items"]
    assert [row["cells"] for row in rows] == [{"a": 2}, {"a": 1}]


async def test_a_first_try_whose_replica_died_is_not_repeated_blindly(user, deployment):
    ok(await user.api.post("/keys", json={"name": "ci"}, headers=ONCE))
    with MongoClient(deployment.mongo.url) as client:
        unanswered = {"$unset": {"reply": ""}}
        client.sabar.idempotent_requests.update_one({"org": user.org}, unanswered)
    again = await user.api.post("/keys", json={"name": "ci"}, headers=ONCE)
    assert refusal(again) == (409, "conflict")
    assert (await names(user)).count("ci") == 1


@pytest.mark.parametrize(
    "path",
    [
        "/keys",
        "/connections",
        "/organisations",
        "/tables/{name}/runs",
        "/runs/{run_id}/fork",
        "/workflows/{name}/runs",
        "/workflows/{name}/evaluations",
        "/workflows/{name}/documents",
    ],
)
def test_the_header_is_offered_and_optional(path):
    paths = json.loads((ROOT / "proto" / "openapi.json").read_text())["paths"]
    given = paths[f"/api/v1{path}"]["post"]["parameters"]
    [header] = [each for each in given if each["name"].lower() == "idempotency-key"]
    assert not header["required"]

import asyncio
import json

import pytest
from pymongo import MongoClient

from sabar.contracts.limits import MB
from tests.support.user import ok, refusal
from tests.trigger.hooks import echo, event_of


async def test_a_run_gets_the_body_the_headers_and_the_query(user):
    await user.publish(echo(path="/shop/in/"))
    body = {"$set": {"a.b": 2**70}, "": "\x00", "text": "{state.x}"}
    headers = [("X-Shop", "Acme"), ("X-Shop", "Bolt"), ("Authorization", "Basic eA==")]
    response = await user.hook("shop/in/?a=1&a=2&b=%C3%A9", json=body, headers=headers)
    event = await event_of(user, response)
    assert (response.status_code, response.json()["status"]) == (200, "succeeded")
    assert (event["body"], event["query"]) == (body, {"a": ["1", "2"], "b": "é"})
    assert event["headers"]["x-shop"] == "Acme, Bolt"
    assert "authorization" not in event["headers"]


async def test_an_empty_delivery_is_accepted_with_a_run_id_alone(user):
    await user.publish(echo(respond="accepted"))
    response = await user.hook()
    assert (response.status_code, list(response.json())) == (202, ["run_id"])
    assert (await event_of(user, response))["body"] is None


async def test_an_uploaded_file_comes_back_whole_as_a_download(user):
    await user.publish(echo())
    content = bytes(range(256)) * 8000
    files = {"scan": ("reçu.html", content, "text/html")}
    body = (await event_of(user, await user.hook(data={"note": "é"}, files=files)))["body"]
    assert (body["note"], body["scan"]["name"]) == ("é", "reçu.html")
    download = await user.api.get(f"/files/{body['scan']['file']}")
    assert download.content == content
    assert download.headers["content-disposition"].startswith("attachment")


@pytest.mark.parametrize("header", ["Idempotency-Key", "webhook-id", "X-GitHub-Delivery"])
async def test_the_same_delivery_twice_at_once_is_one_run_that_both_get(user, header):
    await user.publish(echo())
    deliveries = [user.hook(json={"try": n}, headers={header: "d-1"}) for n in range(6)]
    answers = [ok(response) for response in await asyncio.gather(*deliveries)]
    answers.append(ok(await user.hook(headers={header: "d-1"})))
    assert answers == [answers[0]] * 7
    assert [run["id"] for run in await user.runs()] == [answers[0]["run_id"]]
    assert ok(await user.hook(headers={header: "d-2"}))["run_id"] != answers[0]["run_id"]


async def test_a_delivery_id_counts_for_one_workflow_only(user):
    for name in ("a", "b"):
        await user.publish(echo(path=name), name)
        ok(await user.hook(name, headers={"Idempotency-Key": "d-1"}))
    assert len(await user.runs()) == 2


async def test_a_repeated_delivery_leaves_no_second_copy_of_its_files(user, deployment):
    await user.publish(echo())
    for _ in range(3):
        ok(await user.hook(files={"scan": b"x"}, headers={"Idempotency-Key": "d-1"}))
    with MongoClient(deployment.mongo.url) as client:
        assert client.sabar["blobs.files"].count_documents({"metadata.org": user.org}) == 1


async def test_a_dedupe_key_joins_only_deliveries_that_have_the_same_one(user):
    await user.publish(echo(dedupe_key='{event.body.id ?? ""}'))
    bodies = [{"id": 0}, {"id": 0, "again": True}, {"id": 1}, {}, {}, {"id": None}]
    ids = [ok(await user.hook(json=body))["run_id"] for body in bodies]
    assert (ids[0] == ids[1], len(set(ids))) == (True, 5)


async def test_a_missing_dedupe_key_is_refused_with_a_default_that_drops_nothing(user):
    await user.publish(echo(dedupe_key="{event.body.id}"))
    response = await user.hook(json={})
    assert refusal(response) == (422, "missing_value")
    assert '{event.body.id ?? ""}' in response.json()["detail"]


async def test_a_wait_that_times_out_answers_202_and_the_run_goes_on(author, shop):
    release = asyncio.Event()
    shop.answer = lambda _: release.wait()
    step = {"type": "http", "connection": "shop", "url": "/"}
    await author.publish(echo(timeout="50ms") | {"keep": step})
    response = await author.hook()
    assert response.status_code == 202
    release.set()
    assert (await author.ended(response.json()["run_id"]))["status"] == "succeeded"


async def test_a_caller_who_waits_learns_why_the_run_failed(user):
    await user.publish(echo() | {"keep": {"type": "set_state", "values": {"a": "{input.a}"}}})
    answer = ok(await user.hook(json={"b": 1}))
    assert (answer["status"], answer["error"]["node"]) == ("failed", "keep")


async def test_a_body_over_a_limit_is_refused_by_name_and_starts_nothing(user):
    async def undeclared():
        for _ in range(11):
            yield b"x" * MB

    await user.publish(echo())
    for content in (b"x" * (10 * MB + 1), undeclared()):
        response = await user.hook(content=content)
        assert refusal(response) == (413, "too_large")
        assert "SABAR_MAX_BODY_BYTES" in response.text
    response = await user.hook(json=json.loads("[" * 101 + "]" * 101))
    assert refusal(response) == (422, "limit_exceeded")
    assert "SABAR_MAX_NESTING" in response.text
    response = await user.hook(content=b"x", headers={"Content-Encoding": "gzip"})
    assert refusal(response) == (415, "unsupported_encoding")
    assert await user.runs() == []


async def test_a_body_at_the_limits_runs(user):
    await user.publish(echo() | {"keep": {"type": "set_state", "values": {"a": 1}}})
    for body in (json.loads("[" * 100 + "]" * 100), "x" * (10 * MB - 2)):
        assert ok(await user.hook(json=body))["status"] == "succeeded"


@pytest.mark.parametrize("path", ["a/../b", "a/.", "a?b", "a b", "/"])
async def test_a_path_that_no_client_could_reach_is_not_published(user, path):
    errors = ok(await user.save(echo(path=path)))["errors"]
    assert [(error["node"], error["setting"]) for error in errors] == [("hook", "path")]

"""Rate limits on webhooks and chats."""

import asyncio
import hashlib
import hmac

import pytest

from sabar.contracts.failures import SabarError
from sabar.runtime.storage.rates import Bucket, Rates
from tests.support.bare import ORG
from tests.support.user import ok, refusal


def limited(limit, **trigger):
    return {
        "start": {"rate_limit": {"window": "1h"} | limit, "next": "say", **trigger},
        "say": {"type": "transform", "value": "Hello"},
    }


def hook(limit, **settings):
    return limited(limit, **{"type": "webhook", "path": "in", "auth": "none"} | settings)


async def head_only(user):
    """The answer to a request whose body never comes."""
    host, port = user.url.removeprefix("http://").split(":")
    reader, writer = await asyncio.open_connection(host, port)
    writer.write(f"POST /hooks/{user.org}/in HTTP/1.1\r\nHost: x\r\n".encode())
    writer.write(b"Content-Length: 1000\r\n\r\n")
    try:
        return await asyncio.wait_for(reader.readline(), 30)
    finally:
        writer.close()


async def test_a_webhook_over_its_limit_is_refused_unread_and_stores_nothing(user):
    await user.publish(hook({"requests": 3}))
    answers = await asyncio.gather(*(user.hook(json={}) for _ in range(8)))
    assert sorted(each.status_code for each in answers) == [202] * 3 + [429] * 5
    refused = await user.hook(json={})
    assert refusal(refused) == (429, "rate_limited")
    assert 0 < int(refused.headers["retry-after"]) <= 1200
    assert "rate_limit.requests" in refused.json()["detail"]
    assert b" 429 " in await head_only(user)
    assert refusal(await user.api.post("/workflows/flow/runs")) == (429, "rate_limited")
    assert len(await user.runs()) == 3


async def test_a_caller_over_its_limit_takes_nothing_from_the_others(user):
    await user.publish(hook({"requests": 2, "per_caller": 1, "address_header": "X-Forwarded-For"}))
    forwarded = ("192.0.2.1", "192.0.2.1", "198.51.100.9, 192.0.2.1", "192.0.2.2", "192.0.2.3")
    answers = [await user.hook(headers={"x-forwarded-for": each}) for each in forwarded]
    assert [each.status_code for each in answers] == [202, 429, 429, 202, 429]


async def test_a_delivery_with_a_wrong_signature_is_not_counted(user):
    await user.connect("secret", "signing", secret="a shared secret")
    await user.publish(
        hook({"requests": 1}, auth="signature", scheme="github", connection="secret")
    )
    signature = "sha256=" + hmac.new(b"a shared secret", b"{}", hashlib.sha256).hexdigest()
    answers = [
        await user.hook(content=b"{}", headers={"x-hub-signature-256": each})
        for each in ("sha256=00", "sha256=00", signature, signature)
    ]
    assert [each.status_code for each in answers] == [401, 401, 202, 429]
    assert b" 429 " in await head_only(user)


async def test_a_chat_has_one_limit_for_the_api_and_for_openai_clients(user):
    await user.publish(limited({"per_caller": 3, "per_conversation": 1}, type="chat_trigger"))
    other = ok(await user.api.post("/keys", json={"name": "other"}))["key"]

    async def say(conversation):
        body = {"input": "Hi", "conversation": conversation}
        return (await user.api.post("/workflows/flow/runs", json=body)).is_success

    async def complete(key):
        body = {"model": "flow", "messages": [{"role": "user", "content": "Hi"}]}
        headers = {"Authorization": f"Bearer {key}"}
        return await user.anonymous.post("/v1/chat/completions", json=body, headers=headers)

    assert [await say(each) for each in "aab"] == [True, False, True]
    ok(await complete(user.key))
    refused = await complete(user.key)
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "rate_limited")
    assert 0 < int(refused.headers["retry-after"]) <= 1200
    assert not await say("c")
    ok(await complete(other))
    conversations = ok(await user.api.get("/workflows/flow/conversations"))["items"]
    assert (sorted(each["id"] for each in conversations), len(await user.runs())) == (["a", "b"], 4)


async def test_a_limit_that_limits_nothing_is_a_mistake(user):
    [error] = ok(await user.save(hook({})))["errors"]
    assert "at least one of requests, per_caller" in error["message"]


async def test_replicas_share_a_bucket_and_a_refusal_gives_back_what_it_took(platform):
    replicas = [Rates(platform.database) for _ in range(4)]
    own, shared = (Bucket(ORG, (), name, n, 3600) for name, n in (("own", 8), ("shared", 7)))

    async def taken(*buckets):
        tries = (each.take(buckets) for each in replicas * 5)
        return (await asyncio.gather(*tries, return_exceptions=True)).count(None)

    assert await taken(shared) == 7
    with pytest.raises(SabarError, match="shared"):
        await Rates(platform.database).take([own, shared])
    assert await taken(own) == 8


async def test_a_request_passes_after_the_time_that_the_refusal_gave(platform, monkeypatch):
    now, bucket = [1_800_000_000_000_000], Bucket(ORG, (), "requests", 2, 60)
    monkeypatch.setattr("sabar.runtime.storage.rates._now", lambda: now[0])
    await platform.rates.take([bucket])
    for _ in range(2):
        await platform.rates.take([bucket])
        with pytest.raises(SabarError) as refused:
            await platform.rates.take([bucket])
        assert refused.value.failure.retry_after == 30
        now[0] += 30_000_000

import base64
import hmac
import time

import pytest
from pydantic import ValidationError

from sabar.blocks.webhook import Webhook
from tests.support.chats import chat
from tests.support.provider import Say
from tests.support.user import ok, refusal
from tests.trigger.hooks import echo, event_of

SECRET = "a secret/that is long"
SITE = "https://shop.example.com"


async def call(user, method, **options):
    return await user.anonymous.request(method, f"{user.hooks_url}/hooks/{user.org}/in", **options)


async def publish_signed(user, **settings):
    await user.connect("sender", "signing", secret=SECRET)
    await user.publish(echo(auth="signature", connection="sender", **settings))


async def test_each_listed_method_starts_a_run_and_no_other_does(user):
    await user.publish(echo(methods="get, Put"))
    event = await event_of(user, await call(user, "GET", params={"order": "7"}))
    assert (event["method"], event["query"], event["body"]) == ("GET", {"order": "7"}, None)
    assert (await event_of(user, await call(user, "PUT", json=[1])))["body"] == [1]
    for method in ("POST", "HEAD", "OPTIONS"):
        refused = await call(user, method)
        assert (refused.status_code, refused.headers["allow"]) == (405, "GET, PUT")


async def test_only_a_listed_site_starts_runs_and_it_can_read_a_refusal(user):
    await user.publish(echo(origins=["HTTPS://Shop.example.com:443/"]))
    asked = {"origin": SITE, "access-control-request-headers": "content-type"}
    preflight = await call(user, "OPTIONS", headers=asked)
    assert preflight.headers["access-control-allow-headers"] == "content-type"
    other = await user.hook(json={}, headers={"origin": "https://other.example.com"})
    assert refusal(other) == (403, "forbidden")
    assert "access-control-allow-origin" not in other.headers
    assert await user.runs() == []

    headers = {"origin": SITE, "content-type": "application/json"}
    good, bad = [await user.hook(content=body, headers=headers) for body in (b"{}", b"{")]
    for response, status in ((preflight, 204), (good, 200), (bad, 400)):
        assert response.status_code == status
        assert response.headers["access-control-allow-origin"] == SITE
    ok(await user.hook(json={}))


@pytest.mark.parametrize(
    "spell",
    [bytes.hex, lambda d: f"v0={d.hex().upper()}", lambda d: base64.b64encode(d).decode()],
)
async def test_an_hmac_covers_the_body_and_its_time(user, spell):
    recipe = {"header": "X-Mac", "signs": "v0:<time>:<body>", "timestamp_header": "X-Time"}
    await publish_signed(user, scheme="hmac", algorithm="sha512", **recipe)

    async def send(body, age):
        at = str(int(time.time()) - age)
        digest = hmac.digest(SECRET.encode(), f"v0:{at}:<time>".encode(), "sha512")
        return await user.hook(content=body, headers={"x-mac": spell(digest), "x-time": at})

    for refused in (await send(b"other", 0), await send(b"<time>", 400), await user.hook()):
        assert refusal(refused) == (401, "bad_signature")
    assert (await event_of(user, await send(b"<time>", 0)))["body"] == "<time>"


@pytest.mark.parametrize(
    ("settings", "carry"),
    [
        ({}, lambda token: {"headers": {"authorization": f"Bearer {token}"}}),
        ({"header": "X-Pass"}, lambda token: {"headers": {"x-pass": token}}),
        ({"parameter": "k"}, lambda token: {"params": {"k": token}}),
    ],
)
async def test_a_token_is_checked_and_not_kept(user, settings, carry):
    await publish_signed(user, scheme="token", **settings)
    for refused in (await user.hook(), await user.hook(**carry(SECRET[:-1]))):
        assert refusal(refused) == (401, "unauthenticated")
    event = await event_of(user, await user.hook(json={"echo": SECRET}, **carry(SECRET)))
    assert SECRET not in str(event)


async def test_requests_with_one_key_share_a_history_but_never_a_channel_s(author, model):
    model.script = lambda _: Say("ok")
    nodes = chat()
    hook = {"type": "webhook", "path": "in", "auth": "none", "respond": "result"}
    hook |= {"conversation": '{event.query.who ?? ""}', "next": nodes["chat"]["next"]}
    await author.publish(nodes | {"chat": hook})
    keys = ["a", "b", "a", "", "", "slack:C1"]
    runs = [ok(await author.hook(content="hi", params={"who": key}))["run_id"] for key in keys]

    assert [len(seen.history) for seen in model.requests] == [1, 1, 3, 1, 1, 1]
    named = [(await author.ended(run))["conversation"] for run in (runs[0], runs[-1])]
    assert named == ["a", "hook:slack:C1"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"scheme": "hmac"}, "needs the `header`"),
        ({"scheme": "github", "header": "X"}, "does nothing"),
        ({"scheme": "hmac", "header": "X", "signs": "<time>"}, "<body> once"),
        ({"scheme": "hmac", "header": "X", "timestamp_header": "T"}, "go together"),
        ({"scheme": "github", "methods": ["GET"]}, "no body to sign"),
        ({"scheme": "token", "origins": ["shop.example.com"]}, "a site with no path"),
        ({"scheme": "token", "origins": [f"{SITE}/cart"]}, "a site with no path"),
    ],
)
def test_settings_that_would_check_nothing_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Webhook(path="in", auth="signature", connection="sender", **settings)

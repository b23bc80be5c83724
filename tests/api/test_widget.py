"""What a widget's frame is served, and whom its headers let in."""

import json
import time
from base64 import urlsafe_b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from sabar.blocks.chat_trigger import ChatTrigger
from sabar.contracts.failures import SabarError
from sabar_api.chat.identities import speaker_in
from tests.api.test_chat_page import Guest
from tests.api.test_speakers import ECHO
from tests.engine.strategies import seeded
from tests.support.approvals import pending
from tests.support.browser import Browser
from tests.support.user import ok, refusal
from tests.support.widget import SECRET, documented_signer, embedded, publish_embedded, signed

SHOP = "https://shop.example.com"


def in_widget(user, identity=None, visitor="a" * 64, name="flow", **options):
    headers = {"Sabar-Visitor": visitor} | ({"Sabar-Identity": identity} if identity else {})
    url = f"{user.url}/api/v1/chat/{user.org}/{name}"
    return Guest(base_url=url, headers=headers, timeout=90, trust_env=False, **options)


async def who(guest):
    return json.loads((await guest.events(await guest.say("Hi")))[-1]["reply"])


def code_for(token, secret=SECRET):
    with pytest.raises(SabarError) as refused:
        speaker_in(token, "site", secret, time.time())
    return refused.value.failure.code


def test_an_identity_must_be_signed_current_and_whole():
    assert speaker_in(signed(7), "site", SECRET, time.time()).key == "widget:site:7"
    assert code_for(signed(lasts=-1)) == code_for(signed(nbf=2**33)) == "unauthenticated"
    head, _, signature = signed().split(".")
    wrong = [
        signed(secret="x" * 64),
        signed(secret=None, algorithm="none"),
        signed(algorithm="HS512"),
        f"{head}.{signed('ben').split('.')[1]}.{signature}",
        *(signed(sub) for sub in (None, "", True, ["awa"], "a" * 257)),
        *(signed(exp=exp) for exp in (None, "never", float("inf"), time.time() * 1000)),
    ]
    assert {code_for(each) for each in wrong} == {"bad_signature"}
    assert code_for(signed(), secret="short") == "bad_signature"


_JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["HS256", "b64"]), st.lists, max_leaves=3
)
_NAMES = st.sampled_from(["alg", "crit", "b64", "typ", "kid", "jwk"])


@seeded
@given(_JSON | st.dictionaries(_NAMES, _JSON), st.text(max_size=20))
def test_any_other_text_is_refused_as_forged(header, rest):
    head = urlsafe_b64encode(json.dumps(header).encode()).decode().rstrip("=")
    assert {code_for(each) for each in (rest, f"{head}.e30.{rest}")} == {"bad_signature"}


@pytest.mark.parametrize(
    "settings",
    [
        {"origins": [SHOP]},
        {"audience": "identified", "origins": [SHOP]},
        {"audience": "public", "connection": "site"},
        {"audience": "public", "origins": ["https://a;sandbox"]},
    ],
)
def test_settings_that_would_not_do_what_they_say_are_refused(settings):
    with pytest.raises(ValidationError):
        ChatTrigger(**settings)


async def test_only_a_chat_with_origins_is_framed_and_only_by_them(user):
    async def policy(path):
        page = await user.anonymous.get(f"{user.url}/{path}/{user.org}/flow")
        return page.is_success and page.headers["content-security-policy"].split("; ")[-1]

    await user.publish(ECHO)
    async with in_widget(user) as guest:
        assert (await policy("embed"), (await guest.get("/conversations")).status_code) == (0, 404)
    await publish_embedded(user, ECHO, SHOP)
    assert await policy("embed") == f"frame-ancestors {SHOP}"
    assert await policy("chat") == "frame-ancestors 'none'"


async def test_conversations_follow_a_signed_person_and_nobody_else(user, monkeypatch):
    await publish_embedded(user, ECHO, SHOP)
    identity = documented_signer(monkeypatch)("7", "Awa", "awa@x.test")
    async with (
        Browser(user.url) as member,
        in_widget(user, identity) as awa,
        in_widget(user, signed("7"), visitor="b" * 64) as elsewhere,
        in_widget(user, signed("8")) as ben,
        in_widget(user, signed("7", secret="x" * 64)) as forger,
        in_widget(user) as visitor,
    ):
        said = {"id": "7", "name": "Awa", "email": "awa@x.test", "channel": "widget"}
        assert await who(awa) == said
        [turn] = await elsewhere.turns()
        assert identity not in json.dumps(await user.steps(turn["run_id"]))
        for other in (ben, visitor):
            assert ok(await other.get("/conversations"))["items"] == []
            assert (await other.get(f"/runs/{turn['run_id']}/events")).status_code == 404
        assert refusal(await forger.get("/conversations")) == (401, "bad_signature")

        await member.join(user, "owner")
        visitor.cookies = member.cookies
        assert (await who(visitor))["id"].startswith("vis_")
        await user.publish(embedded(ECHO, SHOP, "identified"))
        assert refusal(await visitor.get("/conversations")) == (401, "unauthenticated")
        page = await user.anonymous.get(f"{user.url}/api/v1/chat/{user.org}/flow")
        assert (page.status_code, len(await awa.turns())) == (401, 1)


async def test_a_secret_that_an_editor_sets_keeps_conversations_and_reaches_no_earlier_request(
    user,
):
    asks = {"type": "approval", "message": "Sure?", "approvers": {"visitor": True}}
    await publish_embedded(
        user, {"chat": {"type": "chat_trigger", "next": "ask"}, "ask": asks}, SHOP
    )
    key = ok(await user.api.post("/keys", json={"name": "editor", "role": "editor"}))["key"]
    async with in_widget(user, signed("7")) as awa:
        run = await awa.say("Go")
        route = f"/approvals/{(await pending(user, run))['id']}"
        editor = {"authorization": f"Bearer {key}"}
        ok(await user.api.patch("/connections/site", json={"secret": SECRET}, headers=editor))

        assert len(await awa.turns()) == 1
        assert refusal(await awa.post(route, json={"decision": "approve"})) == (403, "forbidden")
        ok(await user.api.post("/connections/site/confirm"))
        ok(await awa.post(route, json={"decision": "approve"}))

"""What the Slack trigger makes of a request, with no server."""

import json
import time
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from slack_sdk.signature import SignatureVerifier

from sabar.integrations.slack import Slack
from sabar.integrations.slack.manifest import manifest
from sabar.integrations.slack.trigger import SlackTrigger
from sabar.sdk import SabarError
from sabar_trigger.push.payloads import form_fields
from tests.channels.slack import BOT, SIGNING_SECRET, TEAM, block_actions, callback, signed
from tests.support.flows import ROOT

ASKER, OTHER, ROOM, DIRECT = "U0ASKER000", "U0OTHER000", "C0ROOM0000", "D0DIRECT00"
KIND = Slack(secret="xoxb-dummy", signing_secret=SIGNING_SECRET, base_url="http://127.0.0.1:9")
BUTTON = {"type": "button", "action_id": "sabar-0", "value": "ref"}


@dataclass
class Request:
    body: bytes
    headers: dict
    kind: Slack = KIND

    def connection(self, name, kind):
        return self.kind

    async def payload(self):
        return (
            form_fields(self.body) if self.body.startswith(b"payload=") else json.loads(self.body)
        )


async def receive(body, **settings):
    trigger = SlackTrigger(connection="slack", path="in", **settings)
    return await trigger.receive(Request(body.encode(), signed(body)))


def message(text="hello", channel=DIRECT, **more):
    return {"type": "message", "user": ASKER, "channel": channel, "ts": "2.0", "text": text} | more


async def events(event, **settings):
    return (await receive(callback(event), **settings)).events


@pytest.mark.parametrize("age", [0, 290, -290, 310, -310])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"x-slack-signature": "v0=" + "0" * 64},
        {"x-slack-signature": "v0=é"},
        {"x-slack-signature": ""},
        {"x-slack-request-timestamp": "soon"},
        {"x-slack-request-timestamp": "9" * 400},
        {"x-slack-request-timestamp": "²"},
    ],
)
async def test_a_signature_is_taken_exactly_when_slack_s_own_sdk_takes_it(age, change):
    body = json.dumps({"type": "url_verification", "challenge": "é"}, ensure_ascii=False)
    headers = signed(body, at=time.time() - age) | change
    try:
        is_valid = SignatureVerifier(SIGNING_SECRET).is_valid_request(body, headers)
    except OverflowError:
        is_valid = False
    assert is_valid == (not change and abs(age) < 300)

    if is_valid:
        assert (await KIND.receive(Request(body.encode(), headers))).body == {"challenge": "é"}
    else:
        with pytest.raises(SabarError) as raised:
            await KIND.receive(Request(body.encode(), headers))
        assert raised.value.failure.code == "bad_signature"


@pytest.mark.parametrize("secret", [None, ""])
async def test_without_a_signing_secret_nothing_is_taken(secret):
    kind = Slack(secret="xoxb-dummy", signing_secret=secret, base_url="http://127.0.0.1:9")
    with pytest.raises(SabarError, match="no signing secret"):
        await kind.receive(Request(b"{}", signed("{}")))


@pytest.mark.parametrize(
    "event",
    [
        message(user=BOT),
        message(user="USLACKBOT"),
        message(bot_id="B0OTHER000"),
        message(subtype="bot_message"),
        message(subtype="channel_join"),
        message(""),
        {"type": "message", "subtype": "message_changed", "channel": DIRECT, "message": message()},
        message(f"<@{BOT}> hi", ROOM, type="app_mention", edited={"user": ASKER}),
        message("to nobody", ROOM),
        message(f"<@{OTHER}> do you know?", ROOM, thread_ts="1.0"),
        {"type": "user_change", "user": {"id": ASKER}},
    ],
)
async def test_what_is_not_a_new_message_for_the_app_is_acknowledged_and_dropped(event):
    reply = await receive(callback(event))
    assert (reply.status, reply.events) == (200, [])


async def test_a_mention_and_its_twin_are_one_event_which_begins_a_thread():
    [one] = await events(message(f"<@{BOT}> hi", ROOM))
    assert [one] == await events(message(f"<@{BOT}> hi", ROOM, type="app_mention"))
    assert (one.body, one.conversation, one.shared) == ("hi", f"{ROOM}:2.0", True)
    assert one.address == {"channel": ROOM, "thread": "2.0"}


async def test_direct_messages_are_one_conversation_and_are_answered_where_they_were_written():
    [plain], [threaded] = await events(message()), await events(message(thread_ts="1.0"))
    assert (plain.conversation, threaded.conversation) == (DIRECT, DIRECT)
    assert (plain.address["thread"], threaded.address["thread"]) == (None, "1.0")
    assert (plain.shared, threaded.follows_up) == (False, False)


async def test_a_reply_without_a_mention_needs_a_thread_that_the_app_is_part_of():
    reply = message("and then?", ROOM, thread_ts="1.0", parent_user_id=OTHER)
    assert (await events(reply))[0].follows_up
    assert not (await events(reply | {"parent_user_id": BOT}))[0].follows_up
    assert await events(reply, follow_threads=False) == []
    assert await events(reply | {"text": f"so <@{BOT}>?"}, follow_threads=False)


async def test_a_channel_shared_with_another_company_is_not_among_colleagues():
    body = callback(message(f"<@{BOT}> hi", ROOM), team_id="T0THEIRS00", is_ext_shared_channel=True)
    [event] = (await receive(body)).events
    assert (event.shared, event.user.account) == (False, TEAM)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        (f"<@{BOT}>: 1 &lt; 2 &amp;amp; 3", "1 < 2 &amp; 3"),
        (f"ask <@{BOT}|sabar> or <@{OTHER}>", f"ask or @{OTHER}"),
        (f"<@{BOT}>", f"@{BOT}"),
        (f"<#{ROOM}|help> <!here> <!subteam^S1|@ops>", f"#help ({ROOM}) @here @ops"),
        ("<mailto:a@example.com|a@example.com>", "a@example.com"),
        ("<http://example.com|example.com>", "example.com"),
        ("<https://example.com?a&amp;b|this>", "[this](https://example.com?a&b)"),
    ],
)
async def test_a_message_is_read_as_its_sender_saw_it(typed, read):
    assert (await events(message(typed)))[0].body == read


async def test_a_forwarded_message_is_quoted_and_a_link_s_preview_is_not():
    attachments = [{"is_share": True, "text": "one\ntwo"}, {"text": "A preview"}]
    [event] = await events(message("True?", attachments=attachments))
    assert event.body == "True?\n\n> one\n> two"


@pytest.mark.parametrize("enterprise", [None, "E0GRID0000"])
async def test_a_press_names_the_same_person_and_thread_as_a_message(enterprise):
    installed = {"enterprise_id": enterprise, "team_id": TEAM, "user_id": BOT, "is_bot": True}
    body = callback(message(f"<@{BOT}> hi", ROOM), authorizations=[installed])
    grid = {"enterprise": enterprise and {"id": enterprise}}
    [said] = (await receive(body)).events
    [press] = (
        await receive(block_actions(ASKER, ROOM, {"thread_ts": "2.0"}, BUTTON, **grid))
    ).events
    assert (press.pressed, press.user.key, press.address) == ("ref", said.user.key, said.address)


async def test_other_interactions_are_dropped():
    foreign = block_actions(ASKER, ROOM, {}, BUTTON | {"action_id": "theirs"})
    shortcut = block_actions(ASKER, ROOM, {}, BUTTON, type="shortcut", actions=None)
    assert (await receive(foreign)).events == (await receive(shortcut)).events == []


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.text("<@|>a", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id"]), inner),
    max_leaves=4,
)
FIELDS = ["type", "subtype", "user", "channel", "text", "thread_ts", "files", "attachments"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(FIELDS), ANY_JSON, max_size=2))
async def test_a_malformed_event_is_refused_or_read_and_never_crashes(changes):
    try:
        outcome = (await receive(callback(message() | changes))).status
    except SabarError as error:
        outcome = error.failure.code
    assert outcome in (200, "invalid_input")


def test_the_guide_shows_the_editor_s_manifest():
    shown = (ROOT / "docs/guides/slack.md").read_text().split("```json\n")[1].split("```")[0]
    url = "https://sabar.example.com/hooks/default/slack-help-desk"
    assert json.loads(shown) == json.loads(manifest(url))

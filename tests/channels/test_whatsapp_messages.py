"""What the WhatsApp kind reads and sends, without a running Sabar."""

import json
import time
from dataclasses import replace

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.limits import Limits
from sabar.integrations.whatsapp import WhatsApp, payloads, webhook
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import Attachment, Button, ChannelMessage, SabarError
from tests.channels.service import FIRST
from tests.channels.whatsapp_server import (
    DAY,
    NUMBER,
    TOKEN,
    Refused,
    WhatsAppServer,
    error,
    notification,
)
from tests.engine.strategies import made_of, seeded
from tests.support.tools import ToolServer

TO = "15550100001"
KIND = WhatsApp(phone_number_id=NUMBER, secret=TOKEN)
APPROVAL = [
    Button(label="Approve", reference="a:0", style="primary"),
    Button(label="Reject", reference="a:1", style="danger"),
]


@pytest.fixture
async def meta():
    async with WhatsAppServer() as server:
        server.heard[TO] = time.time()
        yield server


async def send(url, message, age=0, **fields):
    fields |= {"base_url": url, "phone_number_id": NUMBER}
    allowance = Allowance(private=True, http=True)
    given = Credentials(
        Connection(name="wa", provider="whatsapp", allowance=allowance, **fields), TOKEN
    )
    egress = Egress()
    try:
        for part in given.kind.parts(message, TO):
            part = replace(part, last_heard=time.time() - age)
            await given.kind.send(part, TO, "key", ConnectionNetwork(egress, Limits(), given))
    finally:
        await egress.close()


async def failure_of(sending):
    with pytest.raises(SabarError) as refused:
        await sending
    return refused.value.failure


def events(kind, content, **more):
    value = WhatsAppServer().message(FIRST, kind, content)
    value["messages"][0] |= more
    return webhook.reply_to(json.dumps(notification(value)).encode(), NUMBER).events


@pytest.mark.parametrize(
    ("kind", "content", "body"),
    [
        (
            "location",
            {"latitude": 14.7, "longitude": 0, "name": "Dakar"},
            "[Location: Dakar, 14.7, 0]",
        ),
        (
            "contacts",
            [{"name": {"formatted_name": "A"}, "phones": [{"phone": "+1"}]}],
            "[Contact: A, +1]",
        ),
        ("reaction", {"emoji": "👍"}, "[Reaction: 👍]"),
        (
            "order",
            {"product_items": [{"product_retailer_id": "d", "quantity": 2}]},
            "[Order: 2 x d]",
        ),
        ("button", {"payload": "STOP", "text": "Unsubscribe"}, "Unsubscribe"),
        ("image", {"id": "1", "caption": "This one"}, "This one"),
        ("unsupported", None, ""),
    ],
)
def test_each_type_of_message_becomes_text(kind, content, body):
    [event] = events(kind, content)
    assert (event.body, event.pressed, event.user.name) == (body, None, FIRST.name)


def test_only_sabars_buttons_are_presses_and_some_messages_are_nobodys():
    assert events("button", {"payload": "sabar:a:1", "text": "Reject"})[0].pressed == "a:1"
    assert events("interactive", {"list_reply": {"id": "sabar:a:7"}})[0].pressed == "a:7"
    assert events("text", {"body": "sabar:a:0"})[0].pressed is None
    assert events("reaction", {"message_id": "1"}) == events("system", {"body": "x"}) == []
    assert events("text", {"body": "Hello all"}, group_id="g") == []


KEYS = st.sampled_from(["id", "body", "emoji", "name", "phones", "list_reply", "product_items"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
TYPES = ["text", "image", "contacts", "interactive", "button", "order", "location", "reaction"]


@seeded
@given(st.sampled_from(TYPES), VALUES, VALUES)
def test_any_content_gives_text_and_a_time_that_has_passed(kind, content, timestamp):
    for event in events(kind, content, timestamp=timestamp):
        assert isinstance(event.body, str)
        assert event.sent_at <= time.time()


@seeded
@given(made_of("*", "`", "~", "\n", "\t", "     ", "😀" * 300, "word " * 90), st.booleans())
def test_any_text_fits_beside_buttons_and_in_a_template(text, plain):
    parts = payloads.split(ChannelMessage(text, buttons=APPROVAL, plain=plain))
    assert parts[-1].buttons == APPROVAL
    for part in parts:
        assert 0 < len(part.text.encode("utf-16-le")) <= 2 * 1024
        values = payloads.variables(part.text)
        assert values
        assert all(len(each) <= 800 and each.split(" ") == each.split() for each in values)


def test_markdown_is_formatted_and_plain_text_keeps_its_marks():
    def shown(text, plain=False):
        return [each.text for each in payloads.split(ChannelMessage(text, plain=plain))]

    assert shown("**a** *b* ~~c~~ `d` [e](https://e.example)") == [
        "*a* _b_ ~c~ `d` e (https://e.example)"
    ]
    assert shown("Refund ~900~ 30", plain=True) == ["```Refund ~900~ 30```"]
    assert shown("order_id is 2 * 3 * 4", plain=True) == ["order_id is 2 * 3 * 4"]


@pytest.mark.parametrize(
    ("labels", "types"),
    [
        (["Yes", "No", "Later"], ["button"]),
        (["Yes", "A label of 22 letters."], ["list"]),
        (["Yes", "long " * 30], ["list"]),
        ([f"Size {number}" for number in range(15)], ["list", "list"]),
    ],
)
async def test_choices_are_buttons_or_lists_within_the_limits(meta, labels, types):
    buttons = [Button(label=label, reference=f"q:{at}") for at, label in enumerate(labels)]
    await send(meta.url, ChannelMessage("word " * 300, buttons=buttons))

    assert [body["interactive"]["type"] for _, body, _ in meta.taken[1:]] == types
    offered = [each for *_, sent in meta.taken for each in sent.buttons.values()]
    assert offered == [each.reference for each in buttons]


async def test_files_go_as_their_type_or_are_refused_by_name(meta):
    files = [Attachment("a.png", "image/png", b"png"), Attachment("b.csv", "text/csv", b"1,2")]
    await send(meta.url, ChannelMessage(files=files))
    assert [sent.files for *_, sent in meta.taken] == [{"image": b"png"}, {"b.csv": b"1,2"}]

    for file, code in (
        (Attachment("c.zip", "application/zip", b"PK"), "unsupported_file"),
        (Attachment("d.png", "image/png", bytes(5 * 2**20 + 1)), "too_large"),
    ):
        failure = await failure_of(send(meta.url, ChannelMessage(files=[file])))
        assert (failure.code, file.name in failure.message) == (code, True)


async def test_a_late_approval_needs_its_template_and_a_late_file_is_refused(meta):
    asked, late = ChannelMessage("Refund?\n30", buttons=APPROVAL, plain=True), {"age": DAY}
    file = ChannelMessage(files=[Attachment("a.png", "image/png", b"png")])
    for message in (asked, file, ChannelMessage("Which?", buttons=APPROVAL[:1])):
        failure = await failure_of(send(meta.url, message, template="follow_up", **late))
        assert failure.code == "window_closed"
    await send(meta.url, asked, approval_template="approval", **late)

    [(_, _, sent)] = meta.taken
    assert (sent.text, sent.buttons) == ("Refund? | 30", {"Approve": "a:0", "Reject": "a:1"})


async def test_the_template_is_used_when_meta_says_that_the_window_has_closed():
    answers = [error(Refused("Re-engagement message", 131047)), {"messages": [{"id": "1"}]}]
    async with ToolServer(lambda _: answers.pop(0)) as server:
        await send(server.url, ChannelMessage("Hello"), template="follow_up")
    assert [json.loads(each.body)["type"] for each in server.received] == ["text", "template"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (lambda: error(Refused("Pair rate limit", 131056)), ("throttled", False, 6)),
        (lambda: error(Refused("Spam rate limit", 131048)), ("whatsapp_error", False, None)),
        (lambda: error(Refused("Unavailable", 131016)), ("whatsapp_error", True, None)),
        (lambda: web.Response(status=502, text="<html>"), ("whatsapp_error", True, None)),
        (lambda: web.Response(text="<html>"), ("whatsapp_error", False, None)),
    ],
)
async def test_errors_are_waited_out_retried_or_final(answer, expected):
    async with ToolServer(lambda _: answer()) as server:
        failure = await failure_of(send(server.url, ChannelMessage("Hello")))
    assert (failure.code, failure.retryable, failure.retry_after) == expected


def test_a_recipient_is_a_whole_number_or_a_user_id():
    assert {KIND.address_of(each) for each in ("+1 (555) 010-0001", "0015550100001", TO)} == {TO}
    assert KIND.address_of("SN.1349") == "SN.1349"
    for wrong in ("", "077 123 45 67", "Awa"):
        with pytest.raises(SabarError, match="country code"):
            KIND.address_of(wrong)


def test_the_token_may_go_to_metas_file_host_only_with_metas_address():
    assert KIND.vendor_addresses() == ("https://lookaside.fbsbx.com",)
    assert KIND.model_copy(update={"base_url": "https://proxy.example"}).vendor_addresses() == ()

"""Reading Telegram's updates and writing its messages, without a server."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.integrations.telegram import Telegram
from sabar.integrations.telegram.trigger import TelegramTrigger
from sabar.integrations.telegram.updates import Update, UpdateReader
from sabar.sdk import Button, ChannelMessage, HttpRequest, HttpResponse, SabarError
from tests.channels.telegram import shown_text

KIND = Telegram(secret="42:dummy-token", base_url="http://127.0.0.1:9/api")
PRIVATE, GROUP = {"chat": 5}, {"chat": -5}
SENDER = {"id": 5, "first_name": "First", "language_code": "fr-SN"}
IN_GROUP = {"chat": {"id": -5, "type": "supergroup"}}


def event_of(**message):
    usual = {"message_id": 3, "from": SENDER, "chat": {"id": 5, "type": "private"}}
    update = Update.model_validate({"update_id": 1, "message": usual | message})
    return UpdateReader("42", "ShopBot").event_of(update)


def written(markdown, address=PRIVATE):
    return [each.text for each in KIND.parts(ChannelMessage(markdown), address)]


class Answering:
    """A `Network` that gives one answer, and keeps what it was sent."""

    connection = "bot"

    def __init__(self, status, **body):
        self.response = HttpResponse(status, json.dumps({"ok": status == 200} | body))
        self.sent = []

    async def http(self, request):
        self.sent.append(json.loads(request.body))
        return self.response


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"text": "/start SABAR-0123456789ABCDEF"}, "/start SABAR-0123456789ABCDEF"),
        ({"location": {"latitude": 14.7, "longitude": -17.4}}, "[Location: 14.7, -17.4]"),
        ({"contact": {"first_name": "Shop", "phone_number": "+221"}}, "[Contact: Shop, +221]"),
        ({"sticker": {"emoji": "👍", "file_id": "f"}}, "[Sticker: 👍]"),
        ({"text": "a", "entities": [{"url": "https://a.b"}]}, "a\n[Links: https://a.b]"),
        ({"poll": {"question": "Tea?", "options": [{"text": "Yes"}]}}, "[Poll: Tea?, Yes]"),
    ],
)
def test_a_message_becomes_text(message, text):
    event = event_of(**message)
    assert (event.body, event.pending) == (text, None)
    assert (event.user.key, event.user.language) == ("telegram:42:5", "fr")


def test_the_largest_photo_is_fetched_and_a_voice_note_is_marked():
    sizes = [{"file_id": "large", "width": 800}, {"file_id": "small", "width": 90}]
    photo, voice = event_of(photo=sizes, caption="this"), event_of(voice={"file_id": "v"})

    assert (photo.body, [each["id"] for each in photo.pending]) == ("this", ["large"])
    assert [(each["name"], each["is_voice"]) for each in voice.pending] == [("voice.ogg", True)]


def test_notices_edits_bots_and_channels_are_dropped():
    edit = Update.model_validate({"update_id": 1, "edited_message": {"text": "a"}})

    assert UpdateReader("42", None).event_of(edit) is None
    assert event_of(new_chat_members=[SENDER]) is None
    assert event_of(text="a", sender_chat={"id": -7}) is None
    assert event_of(text="a", **{"from": SENDER | {"is_bot": True}}) is None


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"text": "@shopbot, hello"}, "hello"),
        ({"text": "ask @ShopBot"}, "ask @ShopBot"),
        ({"text": "/order@ShopBot 3"}, "/order 3"),
        ({"text": "/order"}, "/order"),
        ({"text": "yes", "reply_to_message": {"from": {"id": 42}}}, "yes"),
        ({"text": "yes", "reply_to_message": {"from": {"id": 6}}}, None),
        ({"text": "a", "reply_to_message": {"from": {"id": 42}, "forum_topic_created": {}}}, None),
        ({"text": "/order@OtherBot"}, None),
        ({"text": "@ShopBot2 me@ShopBot"}, None),
    ],
)
def test_a_group_s_message_is_taken_if_it_addresses_the_bot(message, text):
    event = event_of(**IN_GROUP, **message)
    assert (event.body if TelegramTrigger(connection="bot").accepts(event) else None) == text


@pytest.mark.parametrize(
    ("chosen", "taken"),
    [
        ({"in_groups": "all"}, [True, True, True]),
        ({"in_groups": "never"}, [True, False, False]),
        ({"only_from": [-5]}, [False, True, False]),
        ({"only_from": [5]}, [True, True, False]),
    ],
)
def test_the_trigger_chooses_whom_it_listens_to(chosen, taken):
    events = event_of(text="a"), event_of(text="/a", **IN_GROUP), event_of(text="a", **IN_GROUP)
    assert list(map(TelegramTrigger(connection="bot", **chosen).accepts, events)) == taken


def test_a_name_is_refused_in_place_of_an_id():
    with pytest.raises(ValueError, match="not a name"):
        TelegramTrigger(connection="bot", only_from=["@first"])


def test_a_chain_of_replies_is_no_topic():
    event = event_of(text="a", message_thread_id=9, **IN_GROUP)
    assert (event.conversation, event.address) == ("42:-5", {"chat": -5, "reply_to": 3})


def test_a_press_names_its_button_and_who_pressed():
    query = {"id": "9", "from": SENDER, "data": "ref", "message": IN_GROUP}
    event = UpdateReader("42", None).event_of(Update(update_id=1, callback_query=query))
    assert (event.pressed, event.user.id, event.address) == ("ref", "5", GROUP)


@pytest.mark.parametrize(
    ("markdown", "markup"),
    [
        ("**a** <b> & ~~c~~", "<b>a</b> &lt;b&gt; &amp; <s>c</s>"),
        ("[`a`](https://example.com/?a&b)", '<a href="https://example.com/?a&amp;b">a</a>'),
        ("[a](http://localhost:8000/b)", "a (http://localhost:8000/b)"),
        ("[a](tg://user?id=5)", "a (tg://user?id=5)"),
        ("```py\na < b\n```", '<pre><code class="language-py">a &lt; b</code></pre>'),
    ],
)
def test_markdown_becomes_telegram_s_html(markdown, markup):
    assert written(markdown) == [markup]


def test_nobody_in_a_group_is_mentioned():
    text = "@first /@second @**third** a@example.com https://example.com/@page `@code`"
    [shown] = map(shown_text, written(text, GROUP))
    assert re.findall(r"@(\w+)", shown) == ["example", "page", "code"]


def test_length_is_counted_in_utf_16_and_without_tags_or_escapes():
    assert len(written(f"**a{'<' * 4094}a**")) == 1
    assert [len(each) for each in written("😀" * 2049)] == [2048, 1]


BITS = ["**é** ", "😀" * 900, f"[é](https://example.com/{'a' * 400}) ", "\n> ", "`é`", "<&", "\n\n"]


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(BITS), st.sampled_from([1, 3, 120])), max_size=4))
def test_telegram_takes_every_part_and_no_word_is_lost(runs):
    markdown = "".join(bit * (min(times, 5) if "😀" in bit else times) for bit, times in runs)
    shown = "".join(map(shown_text, written(markdown, GROUP)))
    assert re.findall("[é😀]", shown) == re.findall("[é😀]", markdown)


@pytest.mark.parametrize(
    ("to", "address"),
    [("5", PRIVATE), ("@shop_news", {"chat": "@shop_news"}), ("-5/7", GROUP | {"topic": 7})],
)
def test_an_author_names_a_chat(to, address):
    assert KIND.address_of(to) == address


@pytest.mark.parametrize("to", ["", "shop", "+221 77", "5/", "\u0665"])
def test_what_names_no_chat_is_refused(to):
    with pytest.raises(SabarError, match="names no Telegram chat"):
        KIND.address_of(to)


@pytest.mark.parametrize(
    ("path", "signed"),
    [("getMe", "bot42:dummy-token/getMe"), ("file/a/file", "file/bot42:dummy-token/a/file")],
)
def test_the_token_goes_below_the_address(path, signed):
    request = KIND.authenticate(HttpRequest("GET", f"{KIND.base_url}/{path}"))
    assert request.url == f"{KIND.base_url}/{signed}"


async def test_a_429_is_waited_out_for_as_long_as_it_asks():
    network = Answering(429, parameters={"retry_after": 17})
    with pytest.raises(SabarError) as raised:
        await KIND.send(ChannelMessage("a"), PRIVATE, "key", network)
    assert (raised.value.failure.code, raised.value.failure.retry_after) == ("throttled", 17)


def test_buttons_go_with_the_last_text():
    buttons = [Button(label="Approve", reference="a")]
    parts = KIND.parts(ChannelMessage("word " * 1000, buttons=buttons), PRIVATE)
    assert [each.buttons for each in parts] == [(), buttons]


async def test_an_answer_too_long_for_an_alert_is_left_to_a_message():
    network, query, speaker = Answering(200), {"query": "9"}, event_of(text="a").user
    assert await KIND.acknowledge(speaker, PRIVATE, query, "Done", network)
    assert not await KIND.acknowledge(speaker, PRIVATE, query, "a" * 201, network)
    assert [each.get("text") for each in network.sent] == ["Done", None]


@pytest.mark.parametrize(
    ("said", "removed"), [("message is not modified", True), ("message to edit not found", False)]
)
async def test_buttons_that_were_removed_before_count_as_removed(said, removed):
    network, sent = Answering(400, description=said), {"chat": 5, "message": 3}
    assert await KIND.remove_buttons(sent, PRIVATE, "a < b", network) is removed
    assert network.sent[0]["text"] == "a &lt; b"

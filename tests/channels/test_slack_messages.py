"""How a message is written for Slack, with no server."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from slack_sdk.models.blocks import Block

from sabar.integrations.slack import addresses
from sabar.integrations.slack.outgoing import notice_arguments, post_arguments, split
from sabar.sdk import Attachment, Button, ChannelMessage, SabarError
from tests.channels.slack import shown

YES = Button(label="Yes", reference="yes", style="primary")


def posts(*arguments, **options):
    return [post_arguments(part) for part in split(ChannelMessage(*arguments, **options))]


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("# Total\n**a** *b* ~~c~~ `d<e`", "*Total*\n\n*a* _b_ ~c~ `d&lt;e`"),
        ("- a\n- b\n\n> c", "• a\n• b\n\n> c"),
        ("[a > b](https://example.com/?a|b&c)", "<https://example.com/?a%7Cb&amp;c|a &gt; b>"),
        ("<https://example.com>", "<https://example.com>"),
        ("```py\nif a < b:\n```", "```\nif a &lt; b:\n```"),
        ("<@U0ASKER000>, see <#C0ROOM0000>", "<@U0ASKER000>, see <#C0ROOM0000>"),
        ("`<@U0ASKER000>`", "`&lt;@U0ASKER000&gt;`"),
        ("a@channel.example, https://example.com/@here", None),
    ],
)
def test_markdown_becomes_slack_s_formatting(markdown, mrkdwn):
    assert [each["text"] for each in posts(markdown)] == [mrkdwn or markdown]


SIGNS = ["<", ">", "!", "@", "here", "channel", "subteam^S1", "|", "&lt;", "&#60;", "\\", " ", "\n"]
WHOLE = ["<!channel>", "<!everyone>", "<@S0GROUP000>", "**", "`", "[", "](", "https://e.com", ")"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(SIGNS + WHOLE), max_size=12).map("".join), st.booleans())
def test_no_text_mentions_a_group_or_unfurls(text, plain):
    for posted in (*posts(text, plain=plain), *posts(text, buttons=[YES], plain=plain)):
        assert not re.search(r"<(?!https://)", posted["text"])
        assert not any(posted[name] for name in ("link_names", "unfurl_links", "unfurl_media"))
        sections = [each for each in posted.get("blocks", ()) if each["type"] == "section"]
        assert all(each["text"]["verbatim"] for each in sections)


def test_a_bare_call_to_everyone_is_broken_by_an_invisible_sign():
    [posted] = posts("@here **@channel** @Everyone")
    assert posted["text"] == "@\u2060here *@\u2060channel* @\u2060Everyone"


def test_plain_text_is_shown_exactly_and_its_links_open():
    text = "*a* <b> &amp; <@U0ASKER000>\nSee https://example.com/a?b&c."
    [alone], [with_button] = posts(text, plain=True), posts(text, buttons=[YES], plain=True)
    assert (shown(alone), shown(with_button), alone["mrkdwn"]) == (text, text, False)
    link = {"type": "link", "url": "https://example.com/a?b&c"}
    assert link in with_button["blocks"][0]["elements"][0]["elements"]


def test_buttons_come_last_and_every_block_is_within_the_limits_of_slack_s_sdk():
    buttons = [Button(label="<&>" * 40, reference=str(number)) for number in range(30)]
    file = Attachment("a.txt", "text/plain", b"a")
    first, *parts = split(ChannelMessage("a&b " * 900, [file], buttons))
    assert (first.files, [len(part.buttons) for part in parts]) == ([file], [0, 0, 30])
    text, *rows = (Block.parse(each).to_dict() for each in post_arguments(parts[-1])["blocks"])
    assert (text["type"], [len(row["elements"]) for row in rows]) == ("section", [25, 5])


def test_a_long_notice_keeps_its_start_and_its_end():
    arguments = notice_arguments(f"Start {'🙂 ' * 20_000}end")
    assert len(arguments["text"].encode()) <= 4000
    assert re.fullmatch(r"Start .{1,12000}end", shown(arguments), re.DOTALL)


@pytest.mark.parametrize(
    ("to", "channel", "thread"),
    [
        ("C0ROOM0000", "C0ROOM0000", None),
        (" U0ASKER000 ", "U0ASKER000", None),
        ("#Équipe", "#équipe", None),
        ("C0ROOM0000/1712.0001", "C0ROOM0000", "1712.0001"),
        ("D0DIRECT00/", "D0DIRECT00", None),
    ],
)
def test_an_author_names_a_channel_a_person_or_a_thread(to, channel, thread):
    assert addresses.parse(to) == {"channel": channel, "thread": thread}


@pytest.mark.parametrize("to", ["", "help", "@someone", "#a b", "C0ROOM0000,C0ROOM0001"])
def test_anything_else_is_refused_with_examples(to):
    with pytest.raises(SabarError, match="such as #help"):
        addresses.parse(to)

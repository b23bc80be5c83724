"""Split a message into Slack's messages, and write the arguments that post or change one."""

import re
from collections.abc import Sequence

from sabar.integrations.slack.mrkdwn import Mrkdwn, PlainText, decode
from sabar.sdk import Button, ChannelMessage, Json

ACTION_PREFIX = "sabar-"
"""Tells Sabar's buttons from others that the same app may post."""
_TEXT_CHARS = 4000
_SECTION_CHARS = 3000
_LABEL_CHARS = 75
_BUTTONS_IN_A_ROW = 25
_MOST_SECTIONS = 4
"""Slack refuses blocks of more than about 13,000 characters in all."""
_NOTIFICATION_CHARS = 1000
"""An edit's text may have 4,000 bytes."""
_MOST_LINKS = 50
_URL = re.compile(r"""(https?://[^\s<>"]*[\w/])""")


def split(message: ChannelMessage) -> list[ChannelMessage]:
    """Give the text and then the files or, with buttons, the files first: buttons come last."""
    limit = _SECTION_CHARS if message.buttons else _TEXT_CHARS
    write = PlainText().plain if message.plain else Mrkdwn().render
    texts = write(message.text, limit)
    files = [ChannelMessage(files=[file]) for file in message.files]
    parts = [ChannelMessage(text, plain=message.plain) for text in texts]
    if not message.buttons:
        return [*parts, *files]
    last = ChannelMessage(texts[-1] if texts else "", (), message.buttons, message.plain)
    return [*files, *parts[:-1], last]


def post_arguments(part: ChannelMessage) -> dict[str, Json]:
    # To show a preview, Slack would fetch whatever address a model was led to write.
    quiet = {"link_names": False, "unfurl_links": False, "unfurl_media": False}
    arguments: dict[str, Json] = {"text": part.text, "mrkdwn": not part.plain, **quiet}
    if part.buttons:
        sections = [_section(part.text, plain=part.plain)] if part.text else []
        arguments["blocks"] = [*sections, *_rows(part.buttons)]
        arguments["text"] = part.text or _clipped(part.buttons[0].label, _LABEL_CHARS)
    return arguments


def notice_arguments(text: str) -> dict[str, Json]:
    """Show plain text in one message: an edit, or one that only its reader sees."""
    texts = PlainText().plain(text, _SECTION_CHARS) or ["…"]
    if len(texts) > _MOST_SECTIONS:
        texts[_MOST_SECTIONS - 2 : -1] = ["…"]
    return {
        "text": _clipped(text, _NOTIFICATION_CHARS),
        "blocks": [_section(each, plain=True) for each in texts],
        # Unlike a post, an edit looks for links and names unless it is told not to.
        "parse": "none",
        "link_names": False,
    }


def _section(text: str, *, plain: bool) -> Json:
    if not plain:
        # Without `verbatim`, Slack makes mentions of "@here" and of a user group's name.
        return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
    # Only rich text both reads no markup and has links that open.
    elements = [
        {"type": "link", "url": piece} if index % 2 else {"type": "text", "text": piece}
        for index, piece in enumerate(_URL.split(decode(text), _MOST_LINKS))
        if piece
    ]
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}


def _rows(buttons: Sequence[Button]) -> list[Json]:
    elements = [
        {
            "type": "button",
            "action_id": f"{ACTION_PREFIX}{index}",
            "text": {"type": "plain_text", "text": _clipped(button.label, _LABEL_CHARS)},
            "value": button.reference,
        }
        | ({} if button.style == "plain" else {"style": button.style})
        for index, button in enumerate(buttons)
    ]
    return [
        {"type": "actions", "elements": elements[start : start + _BUTTONS_IN_A_ROW]}
        for start in range(0, len(elements), _BUTTONS_IN_A_ROW)
    ]


def _clipped(text: str, limit: int) -> str:
    whole = PlainText().plain(text, limit)
    return whole[0] if len(whole) == 1 else "".join(PlainText().plain(text, limit - 1)[:1]) + "…"

"""Split a message to WhatsApp's limits, and write the content of each request."""

from collections.abc import Sequence

from sabar.integrations.whatsapp.markup import Styled, Verbatim
from sabar.sdk import Button, ChannelMessage, Json

OWN = "sabar:"
"""Marks Sabar's buttons, since other programs may send from the same number."""

_LONGEST_TEXT = 4096
_LONGEST_WITH_BUTTONS = 1024
_LONGEST_VARIABLE = 800
"""A template's body holds 1,024 characters, its own words included."""
_MOST_BUTTONS, _LONGEST_LABEL = 3, 20
_MOST_ROWS, _LONGEST_ROW, _LONGEST_DESCRIPTION = 10, 24, 72


def split(message: ChannelMessage) -> list[ChannelMessage]:
    """Give the texts, then the files. Buttons go with the last text."""
    limit = _LONGEST_WITH_BUTTONS if message.buttons else _LONGEST_TEXT
    texts = (Verbatim().plain if message.plain else Styled().render)(message.text, limit)
    choices = [
        ChannelMessage(
            texts.pop() if texts and not start else "…",
            buttons=message.buttons[start : start + _MOST_ROWS],
        )
        for start in range(0, len(message.buttons), _MOST_ROWS)
    ]
    files = [ChannelMessage(files=(file,)) for file in message.files]
    return [*map(ChannelMessage, texts), *choices, *files]


def free_form(part: ChannelMessage) -> dict[str, Json]:
    if not part.buttons:
        return {"type": "text", "text": {"body": part.text}}
    labels = {each.label for each in part.buttons if _fits(each.label, _LONGEST_LABEL)}
    chooser: dict[str, Json]
    if len(labels) == len(part.buttons) <= _MOST_BUTTONS:
        chooser = {"type": "button", "action": {"buttons": [*map(_button, part.buttons)]}}
    else:
        sections = [{"rows": [*map(_row, part.buttons)]}]
        chooser = {"type": "list", "action": {"button": "Options", "sections": sections}}
    return {"type": "interactive", "interactive": chooser | {"body": {"text": part.text}}}


def variables(text: str) -> list[str]:
    """Split a text into values for a template, which may hold no line break, tab or long gap."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    return Styled().plain(" | ".join(filter(None, lines)), _LONGEST_VARIABLE)


def template(name: str, language: str, value: str, buttons: Sequence[Button] = ()) -> Json:
    body = {"type": "body", "parameters": [{"type": "text", "text": value}]}
    replies = [
        {
            "type": "button",
            "sub_type": "quick_reply",
            "index": str(index),
            "parameters": [{"type": "payload", "payload": OWN + button.reference}],
        }
        for index, button in enumerate(buttons)
    ]
    chosen = {"name": name, "language": {"policy": "deterministic", "code": language}}
    return {"type": "template", "template": chosen | {"components": [body, *replies]}}


def _button(button: Button) -> Json:
    return {"type": "reply", "reply": {"id": OWN + button.reference, "title": button.label}}


def _row(button: Button) -> Json:
    row = {"id": OWN + button.reference, "title": _cut(button.label, _LONGEST_ROW)}
    if not _fits(button.label, _LONGEST_ROW):
        row["description"] = _cut(button.label, _LONGEST_DESCRIPTION)
    return row


def _fits(label: str, limit: int) -> bool:
    return bool(label.strip()) and Styled().length(label) <= limit


def _cut(label: str, limit: int) -> str:
    return label if _fits(label, limit) else "".join(Styled().plain(label, limit - 1)[:1]) + "…"

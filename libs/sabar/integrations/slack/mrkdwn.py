"""Write Slack's markup from Markdown, and read it back from people's messages."""

import re
from collections.abc import Mapping

from sabar.sdk import Markup

USER_ID = r"[UW][A-Z0-9]{8,20}"
CHANNEL_ID = r"[CDG][A-Z0-9]{8,20}"

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_ESCAPED_REFERENCE = re.compile(rf"&lt;(@{USER_ID}|#{CHANNEL_ID})&gt;")
_EVERYONE = re.compile(r"(?<![^\W_])(?<!/)@(?=(?:here|channel|everyone)(?![^\W_]))", re.IGNORECASE)
_JOINER = "\u2060"
"""Invisible, and keeps Slack from reading what it parts as one sign."""
_REFERENCE = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


class PlainText(Markup):
    """Text in which Slack finds no mention."""

    def escape(self, text: str) -> str:
        return _EVERYONE.sub(f"@{_JOINER}", escape(text))


class Mrkdwn(PlainText):
    """Of Slack's own signs, only the mention of one person or the name of a channel is kept."""

    def escape(self, text: str) -> str:
        return _ESCAPED_REFERENCE.sub(r"<\1>", super().escape(text))

    def bold(self, inner: str) -> str:
        return f"*{inner}*"

    def italic(self, inner: str) -> str:
        return f"_{inner}_"

    def strike(self, inner: str) -> str:
        return f"~{inner}~"

    def code(self, text: str) -> str:
        return super().escape(text) if "`" in text else f"`{escape(text)}`"

    def code_block(self, text: str, language: str) -> str:
        return "```\n" + escape(text).replace("```", f"`{_JOINER}`{_JOINER}`") + "\n```"

    def link(self, inner: str, url: str) -> str:
        target = escape(url.replace("|", "%7C"))
        label = inner.replace("<", "&lt;").replace(">", "&gt;")
        return f"<{target}>" if label == target else f"<{target}|{label}>"


def mentioned_in(text: str) -> list[str]:
    """The ids of the people whom a message mentions, in order."""
    targets = (found[1] for found in _REFERENCE.finditer(text))
    return list(dict.fromkeys(target[1:] for target in targets if target.startswith("@")))


def without_mention(text: str, user: str) -> str:
    return re.sub(rf"<@{re.escape(user)}(?:\|[^<>]*)?>[,:]? ?", "", text).strip()


def decode(text: str, names: Mapping[str, str] | None = None) -> str:
    """Give a message as its sender saw it. `names` are those of the people it mentions, by id."""
    shown = _REFERENCE.sub(lambda found: _shown(found[1], found[2] or "", names or {}), text)
    return shown.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _shown(target: str, label: str, names: Mapping[str, str]) -> str:
    sign, id_ = target[:1], target[1:]
    if sign in ("@", "#"):
        name = label or escape(names.get(id_, ""))
        return f"{sign}{name} ({id_})" if name else target
    if sign == "!":
        return label if label and "^" in id_ else f"@{id_}"  # A user group or a date has a "^".
    # Slack makes a link of a bare domain, address or number, and labels it with what was typed.
    if label and label == re.sub(r"^[a-z]+:(//)?", "", target):
        return label
    return f"[{label}]({target})" if label and label != target else target

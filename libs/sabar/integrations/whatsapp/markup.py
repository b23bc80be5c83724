"""WhatsApp's formatting. It has no way to escape a mark."""

import re

from sabar.sdk import Markup

_OPENING_MARK = re.compile(r"(?<![^\W_])[*_~`](?=\S)")


class _Counted(Markup):
    def length(self, markup: str) -> int:
        # Meta does not say what a character is, so an emoji counts for two.
        return len(markup.encode("utf-16-le", "surrogatepass")) // 2


class Styled(_Counted):
    def bold(self, inner: str) -> str:
        return f"*{inner}*"

    def italic(self, inner: str) -> str:
        return f"_{inner}_"

    def strike(self, inner: str) -> str:
        return f"~{inner}~"

    def code(self, text: str) -> str:
        return _monospace(text) if "`" in text else f"`{text}`"

    def code_block(self, text: str, language: str) -> str:
        return _monospace(text)


class Verbatim(_Counted):
    """Shows in monospace a text whose marks would otherwise vanish, or strike out an amount."""

    def escape(self, text: str) -> str:
        marks = set(_OPENING_MARK.findall(text))
        return _monospace(text) if any(text.count(mark) > 1 for mark in marks) else text


def _monospace(text: str) -> str:
    # Zero-width spaces keep the text's own backticks from ending the block.
    inner = text.replace("`", "\u200b`\u200b")
    return f"```{inner}```"

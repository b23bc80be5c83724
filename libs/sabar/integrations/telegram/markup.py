"""Write messages in Telegram's HTML, and measure them as Telegram does."""

import html
import re
from math import ceil

from sabar.sdk import Markup

LONGEST_MESSAGE = 4096
_MOST_TAGS = 90
"""Telegram drops the styles after the 100th, and makes more than one of some nested tags."""
_MOST_LINK_BYTES = 6000
"""It refuses a message whose styles and links take about 9,500 bytes."""
_TAG = re.compile(r"<[^>]*>")
_HREF = re.compile(r'<a href="([^"]*)">')
_CODE_TAG = re.compile(r"</?code>")
_PUBLIC_URL = re.compile(r"https?://[\w-]+\.[\w.-]+(?::\d+)?(?:[/?#]|$)", re.IGNORECASE)
_URL_OR_MENTION = re.compile(r"(?P<url>\bhttps?://[\w-]+\.[\w.-]+/[\w./@%~=?&#-]*)|(?<![^\W_])@")
_WORD_JOINER = "\u2060"


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


class TelegramHtml(Markup):
    def escape(self, text: str) -> str:
        return _escaped(text)

    def bold(self, inner: str) -> str:
        return f"<b>{inner}</b>"

    def italic(self, inner: str) -> str:
        return f"<i>{inner}</i>"

    def strike(self, inner: str) -> str:
        return f"<s>{inner}</s>"

    def code(self, text: str) -> str:
        return f"<code>{_escaped(text)}</code>"

    def code_block(self, text: str, language: str) -> str:
        if not language:
            return f"<pre>{_escaped(text)}</pre>"
        return f'<pre><code class="language-{language}">{_escaped(text)}</code></pre>'

    def quote(self, inner: str) -> str:
        return f"<blockquote>{inner}</blockquote>"

    def link(self, inner: str, url: str) -> str:
        # Telegram would silently drop a link such as mailto: or localhost, and one around code.
        if not _PUBLIC_URL.match(url):
            return super().link(inner, url)
        href = _escaped(url).replace('"', "&quot;")
        return f'<a href="{href}">{_CODE_TAG.sub("", inner)}</a>'

    def length(self, markup: str) -> int:
        """Give the text's length or, if they come closer to their limits, the tags' or links'."""
        tags = markup.count("</") / _MOST_TAGS
        links = sum(len(url.encode()) for url in _HREF.findall(markup)) / _MOST_LINK_BYTES
        shown = utf16_length(html.unescape(_TAG.sub("", markup)))
        return max(shown, ceil(max(tags, links) * LONGEST_MESSAGE))


class GroupHtml(TelegramHtml):
    """Telegram notifies each `@name` in a group, so an invisible sign follows the `@`."""

    def escape(self, text: str) -> str:
        return _escaped(_URL_OR_MENTION.sub(lambda found: found["url"] or f"@{_WORD_JOINER}", text))


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)

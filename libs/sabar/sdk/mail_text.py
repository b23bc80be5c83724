"""Derive plain text from a mail's HTML.

No tree is built: for tags that are nested or left open, its time and memory are quadratic.
"""

import re
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser

# Marks the breaks to keep, as the source's own line breaks mean only a space.
_BREAK = "\u2028"
_BLOCKS = ("p", "div", "table", "ul", "ol", "blockquote", "pre", "hr", *(f"h{n}" for n in "123456"))
_BEFORE = dict.fromkeys(_BLOCKS, _BREAK * 2) | {
    "br": _BREAK,
    "tr": _BREAK,
    "li": f"{_BREAK}- ",
    "td": " ",
    "th": " ",
}
# Unicode keeps these two for a program's own use. Each becomes a line of its own.
_QUOTE, _UNQUOTE = "\ufdd0", "\ufdd1"
_HIDDEN = ("title", "script", "style")
# Python's parser raises on these. Without their second sign, they are a comment and text.
_UNREADABLE = re.compile(r"(?<=<!)\[|(?<=&)#(?=[0-9]{100})")


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden = False
        self._link, self._link_start = "", 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in _HIDDEN
        self.pieces.append(_BEFORE.get(tag, ""))
        if tag == "blockquote":
            self.pieces.append(_QUOTE + _BREAK)
        elif tag == "a":
            self._end_link()
            self._link, self._link_start = dict(attrs).get("href") or "", len(self.pieces)

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag == "a":
            self._end_link()
        elif tag == "blockquote":
            self.pieces.append(_BREAK + _UNQUOTE + _BREAK * 2)
        elif tag in _BLOCKS:
            self.pieces.append(_BREAK * 2)

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.pieces.append(data)

    def _end_link(self) -> None:
        address, self._link = self._link, ""
        if (
            address.startswith("http")
            and address != "".join(self.pieces[self._link_start :]).strip()
        ):
            self.pieces.append(f" ({address})")


def html_as_text(markup: str, *, quote: str = "") -> str:
    """What a reader without HTML sees: the words, their paragraphs and the links' addresses.

    `quote` goes before each line of a quotation.
    """
    reader = _Reader()
    # The last tag flushes the text. `close` would read again from each `<` that was left open.
    reader.feed(_UNREADABLE.sub("", markup) + "</a>")
    lines = (" ".join(line.split()) for line in "".join(reader.pieces).split(_BREAK))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(_quoted(lines, quote))).strip()


def _quoted(lines: Iterable[str], quote: str) -> Iterator[str]:
    depth = 0
    for line in lines:
        if line in (_QUOTE, _UNQUOTE):
            depth = depth + 1 if line == _QUOTE else max(depth - 1, 0)
        else:
            yield quote + line if depth and line else line

"""Turn Markdown into a chat service's own markup, in parts that each fit one message."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, groupby

from sabar.sdk.styled_text import Piece, Style, pieces_of


class Markup:
    """How a service writes each style. As it stands, it gives plain text.

    `inner` is markup already, and `text` and `url` are not. Each part opens and closes its own
    styles. A table becomes a line for each row, and an image becomes a link.
    """

    def escape(self, text: str) -> str:
        return text

    def bold(self, inner: str) -> str:
        return inner

    def italic(self, inner: str) -> str:
        return inner

    def strike(self, inner: str) -> str:
        return inner

    def code(self, text: str) -> str:
        return self.escape(text)

    def code_block(self, text: str, language: str) -> str:
        return self.escape(text)

    def quote(self, inner: str) -> str:
        return "\n".join(f"> {line}" for line in inner.split("\n"))

    def link(self, inner: str, url: str) -> str:
        shown = self.escape(url)
        return inner if inner == shown else f"{inner} ({shown})"

    def length(self, markup: str) -> int:
        """What a message counts for against the service's limit."""
        return len(markup)

    def render(self, markdown: str, limit: int) -> list[str]:
        """Format Markdown, and split it between paragraphs, or else lines, or else words."""
        return list(self._parts(pieces_of(markdown), limit))

    def plain(self, text: str, limit: int) -> list[str]:
        """Escape and split text that is not Markdown."""
        return list(self._parts([Piece(text)], limit))

    def _parts(self, pieces: Sequence[Piece], limit: int) -> Iterator[str]:
        text = "".join(piece.text for piece in pieces)
        offsets = [0, *accumulate(len(piece.text) for piece in pieces)]
        start = 0
        while start < len(text):
            room = limit
            while True:
                end, after = _break(text, start, room)
                part = self._markup(list(_between(pieces, offsets, start, end)), 0)
                length = self.length(part)
                if length <= limit or room == 1:
                    break
                room = max(1, min(end - start - 1, (end - start) * limit // length))
            if text[start:end].strip():
                yield part
            start = after

    def _markup(self, pieces: Sequence[Piece], depth: int) -> str:
        written = []
        for outer, group in groupby(pieces, lambda piece: piece.styles[depth : depth + 1]):
            same = list(group)
            if outer:
                written.append(self._styled(outer[0], same, depth))
            else:
                written.append(self.escape("".join(piece.text for piece in same)))
        return "".join(written)

    def _styled(self, style: Style, pieces: Sequence[Piece], depth: int) -> str:
        if style.name in ("code", "code_block"):
            text = "".join(piece.text for piece in pieces)
            return self.code(text) if style.name == "code" else self.code_block(text, style.detail)
        inner = self._markup(pieces, depth + 1)
        if style.name == "quote":
            return self.quote(inner)
        if style.name == "link":
            return self.link(inner.replace("\n", " "), style.detail)
        wrap = {"bold": self.bold, "italic": self.italic, "strike": self.strike}[style.name]
        return "\n".join(_around_words(line, wrap) for line in inner.split("\n"))


def _break(text: str, start: int, room: int) -> tuple[int, int]:
    """Give where a part ends, and where the next begins."""
    end = start + room
    if end >= len(text):
        return len(text), len(text)
    for gap in ("\n\n", "\n", " "):
        if (found := text.rfind(gap, start + room // 2 + 1, end + len(gap))) != -1:
            return found, found + len(gap)
    return end, end


def _between(
    pieces: Sequence[Piece], offsets: Sequence[int], start: int, end: int
) -> Iterator[Piece]:
    index = bisect_right(offsets, start) - 1
    while offsets[index] < end:
        piece, offset = pieces[index], offsets[index]
        yield Piece(piece.text[max(0, start - offset) : end - offset], piece.styles)
        index += 1


def _around_words(line: str, wrap: Callable[[str], str]) -> str:
    """Services read `*bold*` only within a line, and with no space inside its marks."""
    words = line.strip()
    return line.replace(words, wrap(words), 1) if words else line

"""Read Markdown into pieces of text with the few styles that chat services have."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_DEEPEST = 40
_PARSER = MarkdownIt("js-default", {"maxNesting": _DEEPEST}).disable("reference")
_INLINE = {"strong": "bold", "em": "italic", "s": "strike", "heading": "bold", "th": "bold"}
_BETWEEN = {
    "root": "\n\n",
    "blockquote": "\n\n",
    "tr": " | ",
    **dict.fromkeys(("bullet_list", "ordered_list", "list_item", "table", "tbody"), "\n"),
}
_OPENABLE = ("http://", "https://", "mailto:", "tel:")
_LONGEST_URL = 500
"""A longer one is shown as text, which can be split."""
_CELL_EDGE = re.compile(r"(?<!\\)\|")


class Style(NamedTuple):
    name: str
    detail: str = ""
    """A link's address, or a code block's language."""


class Piece(NamedTuple):
    text: str
    styles: tuple[Style, ...] = ()
    """The outermost first."""


def pieces_of(markdown: str) -> list[Piece]:
    tokens = _PARSER.parse(markdown)
    inline = (child for token in tokens for child in token.children or ())
    # The parser drops what is nested deeper.
    if any(token.level >= _DEEPEST - 1 for token in (*tokens, *inline)):
        return [Piece(markdown)]
    lines = re.split(r"\r\n?|\n", markdown)
    return [each for each in _walk(SyntaxTreeNode(tokens), (), 0, lines) if each.text]


def _walk(
    node: SyntaxTreeNode, styles: tuple[Style, ...], depth: int, lines: list[str]
) -> Iterator[Piece]:
    match node.type:
        case "text":
            yield Piece(node.content, styles)
        case "softbreak" | "hardbreak":
            yield Piece("\n", styles)
        case "hr":
            yield Piece("⎯⎯⎯", styles)
        case "code_inline":
            yield Piece(node.content, (*styles, Style("code")))
        case "fence" | "code_block":
            language = re.match(r"[\w+#-]{0,20}", node.info)
            style = Style("code_block", language[0] if language else "")
            yield Piece(node.content.rstrip("\n"), (*styles, style))
        case "link" | "image":
            yield from _link(node, styles, lines)
        case "table" if source := _overfull(node, lines):
            yield Piece(source, (*styles, Style("code_block")))
        case "list_item":
            marker = f"{node.info}." if node.info else "•"
            yield Piece(f"{'    ' * depth}{marker} ", styles)
            yield from _children(node, styles, depth + 1, lines)
        case "blockquote":
            yield from _children(node, _with(styles, "quote"), depth, lines)
        case other:
            inner = _with(styles, _INLINE[other]) if other in _INLINE else styles
            yield from _children(node, inner, depth, lines)


def _children(
    node: SyntaxTreeNode, styles: tuple[Style, ...], depth: int, lines: list[str]
) -> Iterator[Piece]:
    for index, child in enumerate(node.children):
        if index:
            yield Piece(_BETWEEN.get(node.type, ""), styles)
        yield from _walk(child, styles, depth, lines)


def _link(node: SyntaxTreeNode, styles: tuple[Style, ...], lines: list[str]) -> Iterator[Piece]:
    url = str(node.attrs.get("href") or node.attrs.get("src") or "")
    nested = any(style.name == "link" for style in styles)
    if url.lower().startswith(_OPENABLE) and len(url) <= _LONGEST_URL and not nested:
        inner = (*styles, Style("link", url))
        label = [each for each in _children(node, inner, 0, lines) if each.text]
        yield from label or [Piece(url, inner)]
        return
    yield from _children(node, styles, 0, lines)
    if url and not url.startswith("data:") and node.markup != "autolink":
        yield Piece(f" ({url})", styles)


def _overfull(table: SyntaxTreeNode, lines: list[str]) -> str | None:
    """The source of a table with a row longer than its header. Parsing drops the extra cells."""
    assert table.map is not None
    source = lines[table.map[0] : table.map[1]]
    columns = len(table.children[0].children[0].children)
    cells = (len(_CELL_EDGE.split(line.strip(" \t>").strip("|"))) for line in source)
    return "\n".join(source) if max(cells) > columns else None


def _with(styles: tuple[Style, ...], name: str) -> tuple[Style, ...]:
    return styles if Style(name) in styles else (*styles, Style(name))

"""The text that a reader of an HTML page sees, under its headings."""

from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from sabar_tool_executor.search.reading.passages import Area, Piece, named, plain

_UNSEEN = frozenset({"head", "script", "style", "template", "noscript", "svg"})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_CELLS = frozenset({"td", "th"})
_BLOCKS = _HEADINGS | {
    *("p", "div", "li", "dt", "dd", "tr", "pre", "blockquote", "address", "caption", "option"),
    *("section", "article", "aside", "header", "footer", "main", "nav", "form", "fieldset"),
    *("ul", "ol", "table", "figure", "figcaption", "details", "summary", "hr", "center"),
}


def read_html(content: bytes) -> Iterator[Piece]:
    area, root = Area(unit="paragraph"), LexborHTMLParser(content, encoding=True).root
    for number, (tag, text) in enumerate(_blocks(root), 1):
        if tag in _HEADINGS:
            area = Area(named("section", text), lead=text)
        yield area, number, text


def _blocks(root: LexborNode | None) -> Iterator[tuple[str, str]]:
    """Each run of text between two block edges, with the tag of the block that it ends."""
    held: list[str] = []
    # A stack, as pages nest deeper than Python recurses. A tag's name stands for its end.
    stack: list[LexborNode | str] = ["body", root] if root else []
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            if text := plain("".join(held)).strip("| "):
                yield node, text
            held.clear()
        elif node.is_text_node:
            held.append(node.text_content or "")
        elif node.is_element_node and node.tag not in _UNSEEN:
            children = reversed(list(node.iter(include_text=True)))
            if node.tag in _BLOCKS and not _fills_a_cell(node):
                stack += [node.tag or "", *children, ""]
            else:
                spaced = node.tag == "br" or node.tag in _BLOCKS
                held.append(" | " if node.tag in _CELLS else " " if spaced else "")
                stack += children


def _fills_a_cell(node: LexborNode) -> bool:
    """Word puts a paragraph in each cell, and a row should stay one line."""
    return node.tag == "p" and node.parent is not None and node.parent.tag in _CELLS

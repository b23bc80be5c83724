"""Extract the text that a reader of an HTML page sees, under its headings."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from sabar_tool_executor.search.parsers import grids
from sabar_tool_executor.search.parsers.passages import Area, Piece, named, plain

_UNSEEN = frozenset({"head", "script", "style", "template", "noscript", "svg"})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_CELLS = frozenset({"td", "th"})
_BLOCKS = _HEADINGS | {
    *("p", "div", "li", "dt", "dd", "tr", "pre", "blockquote", "address", "caption", "option"),
    *("section", "article", "aside", "header", "footer", "main", "nav", "form", "fieldset"),
    *("ul", "ol", "table", "figure", "figcaption", "details", "summary", "hr", "center"),
}
_STRUCK = frozenset({"s", "del", "strike"})
_EXPONENT = re.compile(r"[-\u2212]?\d+\s*")
_MARK_DEPTH = 4
_COUNT = re.compile(r"\s*(\d{1,5})")
_WIDEST = 1000
"""Past this column, no cell is merged."""

_Block = tuple[str, str, str]
"""Its tag, its text and, for a table's row, the header."""


def read_html(page: str) -> Iterator[Piece]:
    area, root = Area(unit="paragraph"), LexborHTMLParser(page).root
    for number, (tag, text, header) in enumerate(_blocks(root), 1):
        if tag in _HEADINGS:
            area = Area(named("section", text), lead=text)
        yield replace(area, header=header) if header else area, number, text


def _blocks(root: LexborNode | None, *, in_cell: bool = False) -> Iterator[_Block]:
    """Each run of text between two block edges, with the tag of the block that it ends."""
    held: list[str] = []
    # A stack, as pages nest deeper than Python recurses. A tag's name stands for its end.
    stack: list[LexborNode | str | list[LexborNode]] = ["body", root] if root else []
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            if text := plain("".join(held)).strip("| "):
                yield node, text, ""
            held.clear()
        elif isinstance(node, list):
            yield from (("tr", line.text, line.header) for line in grids.lines(_grid(node)))
        elif node.is_text_node:
            held.append(_marked(node))
        elif node.tag == "table" and not in_cell and (rows := _rows_of_data(node)):
            stack += [rows, *(each for each in node.iter() if each.tag == "caption"), ""]
        elif node.is_element_node and node.tag not in _UNSEEN:
            children = reversed(list(node.iter(include_text=True)))
            if node.tag in _BLOCKS and not _fills_a_cell(node):
                stack += [node.tag or "", *children, ""]
            else:
                spaced = node.tag == "br" or node.tag in _BLOCKS
                edge = ", " if in_cell and held else " | "
                held.append(edge if node.tag in _CELLS else " " if spaced else "")
                stack += children


def _marked(node: LexborNode) -> str:
    """A text with the formatting that changes what it says: 10³ is not 103."""
    text, around = node.text_content or "", islice(_ancestors(node), _MARK_DEPTH)
    tags = {each.tag for each in around}
    if text.strip() and tags & _STRUCK:
        return f" [struck out: {text.strip()}] "
    return f"^{text}" if "sup" in tags and _EXPONENT.fullmatch(text) else text


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while node.parent is not None:
        yield (node := node.parent)


def _fills_a_cell(node: LexborNode) -> bool:
    """Word puts a paragraph in each cell, and a row should stay one line."""
    return node.tag == "p" and node.parent is not None and node.parent.tag in _CELLS


def _cells(row: LexborNode) -> list[LexborNode]:
    return [cell for cell in row.iter() if cell.tag in _CELLS]


def _rows_of_data(table: LexborNode) -> list[LexborNode]:
    """No rows if the table only lays out a page, as in a newsletter."""
    groups = sorted(table.iter(), key=lambda group: group.tag == "tfoot")
    rows = [row for group in groups for row in group.iter() if row.tag == "tr"]
    wide = [cells for row in rows if len(cells := _cells(row)) > 1]
    if len(rows) < 2 or not wide or table.attributes.get("role") == "presentation":
        return []
    is_regular = len(wide) > 2 or any(cell.tag == "th" for cell in wide[0])
    return rows if is_regular or not table.css_first("td table, h1, h2, h3") else []


def _grid(rows: list[LexborNode]) -> list[list[str]]:
    """A merged cell is written once, and the cells after it leave out the places it covers."""
    grid, spans = list[list[str]](), list[grids.Span]()
    covered_until: dict[int, int] = {}
    for number, row in enumerate(rows):
        grid.append(texts := list[str]())
        for cell in _cells(row):
            while covered_until.get(len(texts), 0) > number:
                texts.append("")
            height = _count(cell, "rowspan") or len(rows)
            width = max(1, min(_count(cell, "colspan"), _WIDEST - len(texts)))
            if height * width > 1 and len(texts) < _WIDEST:
                spans.append(grids.Span(number, len(texts), height, width))
                covered = range(len(texts), len(texts) + width)
                covered_until |= dict.fromkeys(covered, number + height)
            texts.append(" ".join(text for _, text, _ in _blocks(cell, in_cell=True)))
            texts += [""] * (width - 1)
    return grids.unmerged(grid, spans)


def _count(cell: LexborNode, attribute: str) -> int:
    found = _COUNT.match(cell.attributes.get(attribute) or "")
    return int(found[1]) if found else 1

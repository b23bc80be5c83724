"""Read line-based formats: plain, Markdown, JSON, XML, calendars and notebooks."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from sabar.runtime.formats.text import decode_text
from sabar_tool_executor.search.parsers import escapes
from sabar_tool_executor.search.parsers.notes import ParseNotes
from sabar_tool_executor.search.parsers.passages import Area, Piece, named

Lines = Iterator[tuple[int, str]]

_MARKDOWN_HEADING = re.compile(r"#{1,6} +(\S.*)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*--)[\s|:-]+")
_JSON = re.compile(r'\s*[{\[][\s{\[]*"')
_JSON_FIELD = re.compile(r'"\s*:\s*["\[{]')
_DECLARED_ENTITY = re.compile(r"""<!ENTITY\s+(\w+)\s+(["'])([^<>]{0,1000}?)\2\s*>""")
_CDATA = re.compile(r"<!\[CDATA\[|\]\]>")
_CARD = re.compile(r"\s*BEGIN:V(?:CARD|CALENDAR)")
_CARD_ESCAPE = re.compile(r"\\([nN,;\\])")
# An accented letter's two bytes, or the name of the encoding.
_QUOTED_PRINTABLE = re.compile(r"=C[235]=[89AB][0-9A-F]|=E2=80|ENCODING=QUOTED-PRINTABLE")
_BASE64_LINE = re.compile(r"\s*[A-Za-z0-9+/]+={0,2}\s*")
_FULL_LINE_CHARS = 60
"""Encoders cut their lines at between this and 76."""
_BASE64_FILE = re.compile(rb"[A-Za-z0-9+/]{60}[A-Za-z0-9+/\r\n]*+=*+\s*")


def read_text(text: str, remarks: ParseNotes) -> Iterator[Piece]:
    area, is_json, lines = Area(unit="line"), _JSON.match(text), _lines(text)
    entities = {found[1]: found[3] for found in _DECLARED_ENTITY.finditer(text)}
    if _QUOTED_PRINTABLE.search(text):
        lines = _unquoted(lines)
    if _CARD.match(text):
        lines = _unfolded(lines)
    for number, line in _base64_decoded(lines, remarks):
        # A log may have JSON in some of its lines.
        line = escapes.json_unescaped(line) if is_json or _JSON_FIELD.search(line) else line
        line = escapes.unicode_unescaped(_CDATA.sub("", line) if "<![CDATA[" in line else line)
        yield area, number, escapes.entities_decoded(line, entities)


def read_markdown(text: str, remarks: ParseNotes) -> Iterator[Piece]:
    area, fenced, before = Area(unit="line"), False, ""
    for number, line in _base64_decoded(_lines(text), remarks):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced:
            line = escapes.entities_decoded(line)
            if heading := _MARKDOWN_HEADING.match(line):
                area = Area(named("section", heading[1]), "line", line.strip())
            elif "|" in before and _TABLE_RULE.fullmatch(line) and not area.header:
                area = replace(area, header=before)
            elif area.header and "|" not in line:
                area = replace(area, header="")
        before = line
        yield area, number, line


def read_notebook(text: str, remarks: ParseNotes) -> Iterator[Piece]:
    """Each cell's source and the text of its outputs."""
    try:
        cells = json.loads(text)["cells"]
    except (ValueError, KeyError, TypeError):
        yield from read_text(text, remarks)
        return
    for number, cell in enumerate(cells, 1):
        texts = [cell.get("source", "")]
        for output in cell.get("outputs", ()):
            shown = output.get("data", {})
            figure = any(kind.startswith("image/") for kind in shown)
            result = shown.get("text/markdown") or ("" if figure else shown.get("text/plain"))
            texts.append(output.get("text") or output.get("evalue") or result or "")
        area = Area(f"cell {number}")
        yield from ((area, *line) for line in _lines("\n".join(map("".join, texts))))


def unwrapped(content: bytes) -> bytes | None:
    """What a file holds that is base64 from end to end, as an API may have given it."""
    if not _BASE64_FILE.fullmatch(content):
        return None
    *full, last = decode_text(content).split()
    is_even = all(len(line) == len(full[0]) for line in full)
    encoded = "".join((*full, last))
    return escapes.base64_bytes(encoded) if is_even and _is_base64(encoded) else None


def _is_base64(text: str) -> bool:
    return bool(_BASE64_LINE.fullmatch(text)) and escapes.looks_like_base64(text)


def _lines(text: str) -> Lines:
    # Not `splitlines`, which counts form feeds as no editor does.
    return enumerate(io.StringIO(text, newline=None), 1)


def _unquoted(lines: Lines) -> Lines:
    """In quoted-printable, a full line that ends with `=` goes on in the next."""
    held: list[str] = []
    number = 0
    for number, line in lines:
        goes_on = len(line) > _FULL_LINE_CHARS and line.endswith("=\n")
        held.append(line[:-2] if goes_on else line)
        if not goes_on:
            yield number + 1 - len(held), escapes.unquoted_printable("".join(held))
            held = []
    yield number, escapes.unquoted_printable("".join(held))


def _unfolded(lines: Lines) -> Lines:
    """Calendars and contact cards cut a long line anywhere, and indent the rest."""
    first, held = 1, list[str]()
    for number, line in (*lines, (0, "")):
        if held and line.startswith((" ", "\t")):
            held.append(line[1:].rstrip("\n"))
            continue
        yield first, _CARD_ESCAPE.sub(lambda at: " " if at[1] in "nN" else at[1], "".join(held))
        first, held = number, [line.rstrip("\n")]


def _base64_decoded(lines: Lines, remarks: ParseNotes) -> Lines:
    """A block of base64, as in a certificate or a pasted message, becomes one line."""
    for is_candidate, run in groupby(lines, lambda line: bool(_BASE64_LINE.fullmatch(line[1]))):
        if not is_candidate:
            yield from run
            continue
        block = list(run)
        width = max(len(line.strip()) for _, line in block)
        full = [at for at, (_, line) in enumerate(block) if len(line.strip()) == width]
        start, end = full[0], full[-1] + 1
        if width >= _FULL_LINE_CHARS and len(full) == end - start:
            # Its last line is shorter, unless that is a word of the text that follows.
            last = block[end][1].strip() if block[end:] and "=" not in block[end - 1][1] else "?"
            end += len(last) % 4 == 0 and not (last.isalpha() and last[1:].islower())
            encoded = "".join(line.strip() for _, line in block[start:end])
            if end - start > 1 and _is_base64(encoded):
                text = escapes.held_text(escapes.base64_bytes(encoded), remarks)
                block[start:end] = [(block[start][0], text)]
        yield from block

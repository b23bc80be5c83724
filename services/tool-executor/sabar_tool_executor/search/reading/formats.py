"""A reader for each kind of file."""

import io
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from sabar_tool_executor.search.reading import tables
from sabar_tool_executor.search.reading.passages import Area, Piece, Unreadable, named

_KINDS = "Sabar reads PDF, Word (.docx), Excel, PowerPoint (.pptx), HTML, CSV and text"
_OFFICE = "application/vnd.openxmlformats-officedocument"
_SUFFIX_OF = {
    "application/pdf": ".pdf",
    f"{_OFFICE}.wordprocessingml.document": ".docx",
    f"{_OFFICE}.presentationml.presentation": ".pptx",
    f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    "application/vnd.ms-excel": ".xls",
    "text/html": ".html",
    "text/csv": ".csv",
    "text/markdown": ".md",
    "text/plain": ".txt",
}
_TO_CONVERT = {".doc": ".docx", ".odt": ".docx", ".rtf": ".docx", ".ppt": ".pptx", ".odp": ".pptx"}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_CHARS_SAMPLED = 100_000
_MARKDOWN_HEADING = re.compile(r"#{1,6} +(\S.*)")


def pieces(content: bytes, name: str, content_type: str) -> Iterator[Piece]:
    """The name goes before the media type, since browsers on Windows call a CSV an Excel file."""
    suffix = PurePosixPath(name).suffix.lower()
    kind, _, charset = content_type.partition("; charset=")
    if suffix in _TO_CONVERT:
        raise Unreadable(f"Sabar does not read {suffix} files. Save it as {_TO_CONVERT[suffix]}")
    if suffix not in _BINARY and suffix not in _TEXTUAL:
        suffix = _SUFFIX_OF.get(kind, ".txt")
    if suffix in _BINARY:
        return _BINARY[suffix](content)
    return _TEXTUAL[suffix](_decoded(content, charset))


def _decoded(content: bytes, charset: str) -> str:
    from bs4.dammit import UnicodeDammit

    declared, usual = [charset] if charset else [], ["utf-8", "windows-1252"]
    text = UnicodeDammit(content, declared, user_encodings=usual).unicode_markup or ""
    # Exports leave the odd control character in text. Many of them mean a binary file.
    if len(_CONTROL.findall(text, 0, _CHARS_SAMPLED)) * 20 > min(len(text), _CHARS_SAMPLED):
        raise Unreadable(f"It is not text. {_KINDS}")
    return text


def _lines(text: str) -> Iterator[tuple[int, str]]:
    # Not `splitlines`, which counts form feeds as no editor does.
    return enumerate(io.StringIO(text, newline=None), 1)


def _text(text: str) -> Iterator[Piece]:
    area = Area(unit="line")
    return ((area, number, line) for number, line in _lines(text))


def _markdown(text: str) -> Iterator[Piece]:
    area, fenced = Area(unit="line"), False
    for number, line in _lines(text):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and (heading := _MARKDOWN_HEADING.match(line)):
            area = Area(named("section", heading[1]), "line", line.strip())
        yield area, number, line


def _pdf(content: bytes) -> Iterator[Piece]:
    from pypdfium2 import PdfDocument

    for number, page in enumerate(PdfDocument(content), 1):
        yield Area(f"page {number}"), 0, page.get_textpage().get_text_bounded()
        page.close()


def _html(content: bytes) -> Iterator[Piece]:
    from sabar_tool_executor.search.reading.markup import read_html

    return read_html(content)


def _word(content: bytes) -> Iterator[Piece]:
    import mammoth

    html = mammoth.convert_to_html(
        io.BytesIO(content),
        style_map="p[style-name='Title'] => h1:fresh",
        include_embedded_style_map=False,
        convert_image=lambda _: [],
    )
    return _html(html.value.encode())


def _slides(content: bytes) -> Iterator[Piece]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(io.BytesIO(content)).slides, 1):
        texts = list(_shape_texts(slide.shapes))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            texts.append(notes.text)
        title = slide.shapes.title
        area = Area(f"slide {number}", lead=title.text if title else "")
        yield from ((area, index, text) for index, text in enumerate(texts))


def _shape_texts(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            yield from (paragraph.text for paragraph in shape.text_frame.paragraphs)
        elif getattr(shape, "has_table", False):
            yield from (" | ".join(cell.text for cell in row.cells) for row in shape.table.rows)
        else:
            yield from _shape_texts(getattr(shape, "shapes", ()))


_BINARY: dict[str, Callable[[bytes], Iterator[Piece]]] = {
    ".pdf": _pdf,
    **dict.fromkeys((".docx", ".docm"), _word),
    **dict.fromkeys((".pptx", ".pptm"), _slides),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), tables.read_workbook),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
}
_TEXTUAL: dict[str, Callable[[str], Iterator[Piece]]] = {
    **dict.fromkeys((".csv", ".tsv"), tables.read_csv),
    **dict.fromkeys((".md", ".markdown"), _markdown),
    ".txt": _text,
}

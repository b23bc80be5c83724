"""Read Word documents, through the HTML that mammoth makes of them."""

import io
import re
from collections.abc import Iterator
from zipfile import ZipFile

import mammoth

from sabar_tool_executor.search.parsers.markup import read_html
from sabar_tool_executor.search.parsers.notes import ParseNotes
from sabar_tool_executor.search.parsers.passages import Piece

_BODY = "word/document.xml"
_LATE_START = re.compile(rb'<w:gridBefore w:val="(\d\d?)" ?/>.{0,2000}?</w:trPr>', re.DOTALL)


def read_word(content: bytes, remarks: ParseNotes) -> Iterator[Piece]:
    html = mammoth.convert_to_html(
        _with_whole_rows(content),
        style_map="p[style-name='Title'] => h1:fresh",
        include_embedded_style_map=False,
        convert_image=lambda _: [],
    )
    if any("altChunk" in message.message for message in html.messages):
        remarks.note("It embeds a page that was left out. Open it in Word and save it again")
    return read_html(html.value)


def _with_whole_rows(content: bytes) -> io.BytesIO:
    """A table's row may begin some columns in. Mammoth would move its cells to the left."""
    source = ZipFile(io.BytesIO(content))
    if _BODY not in source.namelist() or not _LATE_START.search(body := source.read(_BODY)):
        return io.BytesIO(content)
    body = _LATE_START.sub(lambda row: row[0] + b"<w:tc><w:p/></w:tc>" * int(row[1]), body)
    with ZipFile(mended := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            archive.writestr(name, body if name == _BODY else source.read(name))
    return mended

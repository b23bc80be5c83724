"""Decode bytes from outside as text, and tell text from a file."""

import codecs
import re
from typing import TYPE_CHECKING

from sabar.contracts.media_types import MediaType, codec_name

# Each document parser's process imports this module, and should not pay for pydantic.
if TYPE_CHECKING:
    from sabar.contracts.web import ReadAs

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_HEAD_BYTES = 2048
_MOST_PIECES = 20_000
_FILE_KINDS = re.compile(r"(image|audio|video|font)/|application/(pdf|zip|gzip|vnd\.openxml)")
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


def decode_text(content: bytes, charset: str | None = None) -> str:
    """Read bytes by their byte-order mark, or `charset`, or the charset that HTML or XML names.

    Text that declares nothing is UTF-8, or else Windows-1252. It never fails, so a caller tells
    binary content apart itself.
    """
    if (declared := _codec_for(charset)) and not content.startswith(_MARKS):
        # A stray byte then spoils one character, and not the reading of all the others.
        return content.decode(declared, "replace")
    if content.isascii() and b"\0" not in content and b"<" not in content:
        return content.decode()
    from bs4.dammit import EncodingDetector, UnicodeDammit  # Slow to import, and seldom needed.

    own = _codec_for(EncodingDetector.find_declared_encoding(content[:_HEAD_BYTES], is_html=True))
    # UTF-8 goes first, for JSON that quotes a page. Latin-1 takes what Windows-1252 lacks.
    order = ["utf-8", own or "utf-8", "windows-1252", "latin-1"]
    return UnicodeDammit(content, user_encodings=order).unicode_markup or ""


def _codec_for(charset: str | None) -> str | None:
    """Give the codec for a charset. As in browsers, Latin-1 and ASCII mean Windows-1252."""
    name = codec_name(charset)
    return "cp1252" if name in ("ascii", "iso8859-1") else name


def is_surely_file(head: bytes, media: MediaType, read_as: "ReadAs" = "auto") -> bool:
    """Whether the start of a body is enough to tell that `body_text` would keep it as a file."""
    if not head or read_as == "text":
        return False
    if read_as == "file" or head.startswith(b"%PDF-"):
        return True
    if media.is_text:
        return False
    return bool(_FILE_KINDS.match(media.kind) or (not media.charset and _CONTROL.search(head)))


def body_text(content: bytes, media: MediaType, read_as: "ReadAs" = "auto") -> str | None:
    """Decode an HTTP body as text, or give None if it is to be kept as a file."""
    if not content or read_as == "text":
        return decode_text(content, media.charset)
    if is_surely_file(content[:_HEAD_BYTES], media, read_as):
        return None
    text = decode_text(content, media.charset)
    if media.is_json and not (
        media.charset or content.startswith(_MARKS) or text.encode() == content
    ):
        # String by string, or one cut character would have all the others read as Windows-1252.
        text = '"'.join(map(decode_text, content.split(b'"', _MOST_PIECES)))
    if media.is_text:
        # `curl --data-binary` calls a photo a form. JSON with one stray NUL is still text.
        return None if "\0" in text and text.encode() != content else text
    if media.charset and not _CONTROL.search(text.encode()):
        return text if "\ufffd" not in text else None
    # Nothing says that it is text, so it is text only if writing it back gives the same bytes.
    marked = "\ufeff" * content.startswith(codecs.BOM_UTF8) + text
    return marked if marked.encode() == content and not _CONTROL.search(content) else None

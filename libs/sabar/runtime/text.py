"""Turning bytes from outside into text."""

import codecs

from bs4.dammit import EncodingDetector, UnicodeDammit

# Python's codecs include some that are no charset of the web: these take quadratic time,
# or give half characters, which JSON cannot hold.
_NOT_CHARSETS = frozenset({"idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7"})
# Who names these means Windows-1252, which adds € and œ. Browsers read them so too.
_WINDOWS = frozenset({"ascii", "iso8859-1"})
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_HEAD_BYTES = 2048


def codec_name(charset: str | None) -> str | None:
    """Python's name for a charset, or None if it names no codec that is safe to use."""
    try:
        name = codecs.lookup(charset or "").name
        "".encode(name)  # Refuses codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        return None
    return None if name in _NOT_CHARSETS else "cp1252" if name in _WINDOWS else name


def decode_text(content: bytes, charset: str | None = None) -> str:
    """Read bytes by their byte-order mark, or `charset`, or the charset that HTML or XML names.

    Text that declares nothing is UTF-8, or else Windows-1252. It never fails, so a caller tells
    binary content apart itself.
    """
    if (declared := codec_name(charset)) and not content.startswith(_MARKS):
        # A stray byte then spoils one character, and not the reading of all the others.
        return content.decode(declared, "replace")
    own = codec_name(EncodingDetector.find_declared_encoding(content[:_HEAD_BYTES], is_html=True))
    # UTF-8 goes first, for JSON that quotes a page. Latin-1 takes what Windows-1252 lacks.
    order = ["utf-8", own or "utf-8", "windows-1252", "latin-1"]
    return (UnicodeDammit(content, user_encodings=order).unicode_markup or "") if content else ""

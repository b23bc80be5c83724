"""Reading a Content-Type header, which a stranger wrote."""

import codecs
from typing import NamedTuple

from python_multipart.multipart import parse_options_header

# Python's codecs include some that are no charset of the web: these take quadratic time,
# or give half characters, which JSON cannot hold.
_NOT_CHARSETS = frozenset({"idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7"})


class MediaType(NamedTuple):
    kind: str
    charset: str
    """A codec that is safe to use: UTF-8 when the header names no such one."""


def media_type(header: str | bytes | None) -> MediaType:
    kind, options = parse_options_header(header)
    try:
        charset = codecs.lookup(options.get(b"charset", b"utf-8").decode()).name
        "".encode(charset)  # Refuses codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        charset = "utf-8"
    return MediaType(kind.decode("latin-1"), "utf-8" if charset in _NOT_CHARSETS else charset)

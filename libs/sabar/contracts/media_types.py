"""Parse a Content-Type header, which may come from a stranger."""

import codecs
import re
from typing import NamedTuple

from python_multipart.multipart import parse_options_header

BYTES = "application/octet-stream"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
PLAIN_TYPE = re.compile(
    r"[a-z0-9][\w!#$&^.+-]{0,126}/[a-z0-9][\w!#$&^.+-]{0,126}(; charset=[\w.:-]{1,40})?", re.ASCII
)
"""A type that is safe to store and to send in a header."""

# Python's codecs include some that are no charset of the web: these take quadratic time,
# or give half characters, which JSON cannot hold.
_NOT_CHARSETS = frozenset({"idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7"})
_JSON_LINES = ("ndjson", "jsonl", "jsonlines")
_OTHER_TEXT = ("yaml", "javascript", "csv", "graphql", "toml", "/sql")


class MediaType(NamedTuple):
    kind: str
    """Such as `text/html`, in lower case. Empty without a header."""
    charset: str | None
    """As the header spells it."""

    @property
    def is_json(self) -> bool:
        return self.kind.endswith(("/json", "+json")) or "/x-amz-json" in self.kind

    @property
    def is_json_lines(self) -> bool:
        return self.kind.endswith(_JSON_LINES)

    @property
    def is_xml(self) -> bool:
        return self.kind.endswith(("/xml", "+xml"))

    @property
    def is_text(self) -> bool:
        """True for every type that is made of characters, JSON and forms included."""
        structured = self.is_json or self.is_json_lines or self.is_xml or self.kind == FORM
        return structured or self.kind.startswith("text/") or self.kind.endswith(_OTHER_TEXT)


def media_type(header: str | bytes | None) -> MediaType:
    written = header.encode(errors="replace") if isinstance(header, str) else header
    kind, options = parse_options_header(written)
    charset = options.get(b"charset", b"").decode("latin-1")
    return MediaType(kind.decode("latin-1").lower(), charset or None)


def codec_name(charset: str | None) -> str | None:
    """Python's name for a charset, or None if it names no codec that is safe to use."""
    try:
        name = codecs.lookup(charset or "").name
        "".encode(name)  # Refuses codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        return None
    return None if name in _NOT_CHARSETS else name

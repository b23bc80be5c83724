"""A safe name and a media type for a file that comes from outside."""

import mimetypes
import re
from pathlib import PurePosixPath

from sabar.contracts.media_types import BYTES, FORM, PLAIN_TYPE, codec_name, media_type

# The last is what curl calls any body, unless told otherwise.
_GENERIC = frozenset({BYTES, "binary/octet-stream", FORM})
_OFFICE = "application/vnd.openxmlformats-officedocument"
# Python's own table and not the machine's, so that replicas agree.
_TABLE = mimetypes.MimeTypes()
_MORE = {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".md": "text/markdown",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}
_BY_SUFFIX = _TABLE.types_map[True] | _MORE
_LONGEST_NAME = 255


def plain_name(name: str) -> str:
    """Strip a name's folders and control characters. A long one keeps its end."""
    last = re.split(r"[/\\]", name)[-1][-_LONGEST_NAME:]
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "", last).strip() or "file"


def file_type(declared: str, name: str) -> str:
    """Give the declared type or, if that says nothing, the one of the name's extension."""
    media = media_type(declared)
    if media.kind in _GENERIC or not PLAIN_TYPE.fullmatch(media.kind):
        return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower(), BYTES)
    typed = f"{media.kind}; charset={media.charset}".lower()
    says_more = codec_name(media.charset) not in (None, "utf-8") and PLAIN_TYPE.fullmatch(typed)
    return typed if says_more else media.kind


def with_suffix(name: str, content_type: str) -> str:
    """Add the type's extension to a name that has none, as one from an address may not."""
    kind = media_type(content_type).kind
    if "." in name or kind == BYTES:
        return name
    more = (suffix for suffix, each in _MORE.items() if each == kind)
    return name + (_TABLE.guess_extension(kind) or next(more, ""))

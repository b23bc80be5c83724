"""Encode a value as an HTTP body or a query, for `http` and `respond`."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, Protocol, runtime_checkable
from urllib.parse import urlencode

from sabar.blocks.body_templates import spells_json
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.media_types import FORM, MediaType, codec_name
from sabar.contracts.values import FileRef, as_text
from sabar.contracts.web import BodyPart, HttpRequest

Nested = Literal["json", "brackets"]
Place = tuple[str, ...]
Body = bytes | tuple[BodyPart, ...]

_STREAMED_OVER_BYTES = 256 * 1024

_XML_ENCODING = re.compile(r"""\s*<\?xml[^>]{0,200}?encoding=["']([\w.-]{1,40})["']""")
_CDATA = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)", re.DOTALL)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_PLACEHOLDER = re.compile(r"\{[a-z_]+(?:[.\[ ][^{}\n]*)?\}")
_A_FILE = re.compile(r"\{(event\.attachments|outputs\.[^.{}]+\.files)(\.\d+|\[\d+\])?\}")


@dataclass(frozen=True)
class Upload:
    """A file's bytes, in the place of its descriptor."""

    name: str | None
    """None for a part that has a type but is no file."""
    content_type: str
    content: bytes


@dataclass(frozen=True)
class StoredUpload(Upload):
    """A file that is read as it is sent. Its `content` is empty."""

    file: FileRef


@runtime_checkable
class StreamsFiles(Protocol):
    """A block that can send files without reading them whole, so that many may run at once."""

    def streams_files(self) -> bool: ...


def stored_upload(file: FileRef) -> StoredUpload | None:
    """None for a file that is small enough to read whole."""
    is_large = file.size > _STREAMED_OVER_BYTES
    return StoredUpload(file.name, file.content_type, b"", file) if is_large else None


def body_of(upload: Upload) -> Body:
    return (upload.file,) if isinstance(upload, StoredUpload) else upload.content


def with_body(request: HttpRequest, body: Body | None) -> HttpRequest:
    if isinstance(body, tuple):
        return replace(request, body_parts=body)
    return request if body is None else replace(request, body=body)


def fields(values: Mapping[str, Json], nested: Nested | None) -> list[tuple[str, str | Upload]]:
    """The names and values of a form or a query. A null is left out."""
    return [
        (name, item if isinstance(item, Upload) else as_text(item))
        for key, value in values.items()
        for name, item in (
            _bracketed(key, value) if nested == "brackets" else _repeated(key, value)
        )
        if item is not None
    ]


def _repeated(name: str, value: Json) -> Iterator[tuple[str, Json]]:
    return ((name, item) for item in (value if isinstance(value, list) else [value]))


def _bracketed(name: str, value: Json) -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _bracketed(f"{name}[{key}]", item)
    elif isinstance(value, list):
        # Without their index, the fields of one item could not be told from the next one's.
        indexed = any(isinstance(item, dict | list) for item in value)
        for index, item in enumerate(value):
            yield from _bracketed(f"{name.removesuffix('[]')}[{index if indexed else ''}]", item)
    else:
        yield name, value


def multipart(parts: list[tuple[str, str | Upload]]) -> tuple[bytes, str]:
    """The body and its type. Each try gets the same bytes, as an `Idempotency-Key` requires."""
    from urllib3.filepost import encode_multipart_formdata  # Slow to load, and seldom needed.

    digest = hashlib.sha256()
    for _, part in parts:
        digest.update(part.content if isinstance(part, Upload) else part.encode())
    # urllib3 takes a part with no file name, though its types do not say so.
    listed: list[tuple[str, Json]] = [
        (name, (part.name, part.content, part.content_type) if isinstance(part, Upload) else part)
        for name, part in parts
    ]
    return encode_multipart_formdata(listed, boundary=digest.hexdigest()[:40])


def multipart_body(parts: list[tuple[str, str | Upload]]) -> tuple[Body, str]:
    """Like `multipart`, and a stored upload stays a reference."""
    files = [part.file for _, part in parts if isinstance(part, StoredUpload)]
    if not files:
        return multipart(parts)
    # No other part can hold the digest of them all, so it marks where each file goes.
    mark = hashlib.sha256(multipart(parts)[0] + as_text(files).encode()).hexdigest().encode()
    content, kind = multipart(
        [(n, replace(p, content=mark) if isinstance(p, StoredUpload) else p) for n, p in parts]
    )
    first, *rest = content.split(mark)
    pairs: Iterator[tuple[BodyPart, ...]] = zip(files, rest, strict=True)
    return (first, *chain.from_iterable(pairs)), kind


def body_as_text(value: Json, media: MediaType, nested: Nested | None = None) -> tuple[str, str]:
    """The text of a body, and the type that it gets if no header names one."""
    if isinstance(value, str):
        return value, "text/plain; charset=utf-8"
    if media.kind == FORM and isinstance(value, dict):
        pairs = [(name, encoded(as_text(item), media)) for name, item in fields(value, nested)]
        return urlencode([(encoded(name, media), item) for name, item in pairs]), FORM
    if media.is_json_lines and isinstance(value, list):
        return "".join(as_text([item])[1:-1] + "\n" for item in value), media.kind
    return as_text(value), "application/json"


def encoded(text: str, media: MediaType) -> bytes:
    """The text in the charset that its type or its XML declaration names, or else in UTF-8."""
    own = _XML_ENCODING.match(text) if media.is_xml else None
    charset = media.charset or (own and own[1])
    codec = codec_name(charset)
    if codec and media.is_xml:
        return _xml_in(text, codec)
    try:
        return text.encode(
            codec or "utf-8", "xmlcharrefreplace" if media.kind == "text/html" else "strict"
        )
    except UnicodeEncodeError as error:
        message = f"The body holds '{text[error.start]}', which its charset, {charset}, lacks"
        raise SabarError("invalid_body", message) from None


def _xml_in(text: str, charset: str) -> bytes:
    """Write what the charset lacks as references, which count only outside a CDATA section."""
    with suppress(UnicodeEncodeError):
        return text.encode(charset)
    split = _CDATA.sub(lambda section: _NOT_ASCII.sub(r"]]>\g<0><![CDATA[", section[0]), text)
    return split.encode(charset, "xmlcharrefreplace")


def body_warnings(body: Json, media: MediaType) -> dict[Place, str]:
    if isinstance(body, str) and not media.kind and spells_json(_PLACEHOLDER.split(body)):
        remedy = "write it as a map, or set the header Content-Type to application/json"
        return {("body",): f"is JSON typed as text, so it goes as text/plain; {remedy}"}
    if isinstance(body, dict | list) and media.is_xml:
        return {("body",): "goes as JSON, though its Content-Type says XML; write the XML as text"}
    return {}


def nesting_warnings(setting: str, values: Json) -> dict[Place, str]:
    return {
        (setting, name): f"goes as JSON text in one field; set `nested: brackets` to send it as "
        f"{name}[…], or `nested: json` to keep it so"
        for name, value in (values.items() if isinstance(values, dict) else ())
        if any(isinstance(item, dict | list) for _, item in _repeated(name, value))
    }


def names_a_file(value: Json) -> bool:
    """True if a placeholder inside this map or list is sure to give a file."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(
        names_a_file(item) or (isinstance(item, str) and _A_FILE.fullmatch(item)) for item in items
    )

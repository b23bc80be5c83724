"""Parse a request's body, query and headers for a run's event."""

import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from urllib.parse import unquote_to_bytes

from starlette.datastructures import Headers

from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError
from sabar.contracts.lenient_json import parse_lenient_json
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import BYTES, FORM, MULTIPART, MediaType, media_type
from sabar.contracts.web import ReadAs
from sabar.runtime.formats.file_names import file_type
from sabar.runtime.formats.text import body_text, decode_text, is_surely_file
from sabar.runtime.hosting.heavy_work import computed
from sabar.runtime.hosting.spool import Spooled
from sabar.runtime.hosting.web.multipart import read_parts
from sabar.runtime.runs.trigger_events import PendingFiles

_CREDENTIAL = re.compile(
    r"authorization|authentication|cookie|signature|secret|password|credential|token|jwt|hmac"
    r"|(api|app|access|auth|client|functions|hook|private|shared|subscription)[-_]?key"
    r"|(^|[-_])auth($|[-_])"
)

_MAX_FIELDS_DECODED_APART = 10_000
_FIELD = re.compile(rb"[^&]+")
_PIECE = re.compile(rb".{1,65536}[^%]*+", re.DOTALL)
"""It ends before a percent sign, so no escape is cut."""


@lru_cache(maxsize=256)
def _is_credential(header: str) -> bool:
    return _CREDENTIAL.search(header) is not None


def stored_headers(headers: Headers) -> dict[str, str]:
    """The headers that hold no credential. Repeated ones are joined."""
    kept: dict[str, str] = {}
    for name, value in headers.items():
        if not _is_credential(name):
            text = _recoded(value)
            kept[name] = f"{kept[name]}, {text}" if name in kept else text
    return kept


def grouped(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """Make a map of name-value pairs. A repeated name gives a list."""
    groups: dict[str, list[Json]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in groups.items()}


def form_fields(content: bytes, charset: str | None = None) -> dict[str, Json]:
    """Parse a URL-encoded form or a query."""
    if not content:
        return {}
    expect(len(content) / 4)
    if not charset and b"charset" in content:
        named = (text for name, text in _pairs(content) if name == "_charset_")
        charset = next(iter(deque(named, maxlen=1)), None)
    if not charset and any(islice(_FIELD.finditer(content), _MAX_FIELDS_DECODED_APART, None)):
        # Field by field, a flaw spoils only its own, but a huge form would take seconds.
        whole = _unquoted(content)
        charset = "utf-8" if decode_text(whole).encode() == whole else "cp1252"
    pairs = _pairs(content)
    return grouped((_recoded(name, charset), _recoded(text, charset)) for name, text in pairs)


def _pairs(content: bytes) -> Iterator[tuple[str, str]]:
    """As `parse_qsl`, which takes up to eighty times a form's size in memory."""
    for field in _FIELD.finditer(content):
        expect()
        name, _, text = field[0].replace(b"+", b" ").partition(b"=")
        # Latin-1 hands each byte on, escaped or not, so that the charset is applied once.
        yield _unquoted(name).decode("latin-1"), _unquoted(text).decode("latin-1")


def _unquoted(content: bytes) -> bytes:
    if b"%" not in content:
        return content
    return b"".join(unquote_to_bytes(piece[0]) for piece in _PIECE.finditer(content))


def _recoded(latin: str, charset: str | None = None) -> str:
    return latin if latin.isascii() else decode_text(latin.encode("latin-1"), charset)


async def read_payload(
    headers: Headers,
    body: Spooled,
    limits: Limits,
    files: PendingFiles,
    read_as: ReadAs = "auto",
    org: str = "",
) -> Json:
    """Parse a body by its content type. Its files go to `files`, and leave their descriptions."""
    if not body.size:
        return None
    declared = headers.get("content-type", "")
    media = media_type(declared)
    if media.kind == MULTIPART and read_as == "auto":
        return grouped(await _parts(files, declared, body))
    if not is_surely_file(await body.head(), media, read_as):
        content = await body.read()
        if (text := await computed(org, partial(_text, content, media, read_as))) is not None:
            if read_as == "text":
                return text
            return await computed(org, partial(_parsed, text, content, media, limits))
    return files.add("body", file_type(declared, ""), body).model_dump()


def _text(content: bytes, media: MediaType, read_as: ReadAs) -> str | None:
    expect(len(content) / 100)
    return body_text(content, media, read_as)


def _parsed(text: str, content: bytes, media: MediaType, limits: Limits) -> Json:
    if media.is_json:
        return parse_lenient_json(text, limits, "The body") if text.strip() else None
    # `curl -d` and browsers' `fetch` send JSON under these types unless told otherwise.
    if media.kind in ("", "text/plain", FORM) and text.lstrip("\ufeff \t\r\n")[:1] in ("{", "["):
        with suppress(SabarError):
            return parse_lenient_json(text, limits, "The body")
        return text
    # XML that `curl -d` sends would be cut at each of its attributes.
    if media.kind == FORM and "=" in text and not text.lstrip().startswith("<"):
        return form_fields(content.removeprefix(BOM_UTF8), media.charset)
    return text


async def _parts(files: PendingFiles, declared: str, body: Spooled) -> list[tuple[str, Json]]:
    parts: list[tuple[str, Json]] = []
    for part in await read_parts(declared, body.pieces(), body.spool):
        if (text := await part.text()) is None:
            file = files.add(part.file_name or part.field, part.content_type or BYTES, part.content)
            parts.append((part.field, file.model_dump()))
        else:
            parts.append((part.field, text))
    return parts

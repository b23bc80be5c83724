"""Turning a request into a run's event."""

import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import parse_qsl

from starlette.datastructures import Headers

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import parse_json
from sabar.runtime.stores.blobs import File, new_blob_id
from sabar.runtime.web.bodies import multipart_form
from sabar.runtime.web.media_types import media_type

_CREDENTIAL = re.compile(
    r"authorization|authentication|cookie|signature|secret|password|credential|token|jwt|hmac"
    r"|(api|app|access|auth|client|functions|hook|private|shared|subscription)[-_]?key"
    r"|(^|[-_])auth($|[-_])"
)
_FORM = "application/x-www-form-urlencoded"
_BYTES = "application/octet-stream"


@dataclass
class Payload:
    """The body as JSON, and the files that it refers to, by id."""

    body: Json = None
    files: dict[str, File] = field(default_factory=dict)

    def attach(self, name: str, content_type: str, content: bytes) -> Json:
        file_id = new_blob_id()
        self.files[file_id] = File(content, name, content_type)
        return {"file": file_id, "name": name, "content_type": content_type, "size": len(content)}


@lru_cache(maxsize=256)
def _is_credential(header: str) -> bool:
    return _CREDENTIAL.search(header) is not None


def stored_headers(headers: Headers) -> dict[str, str]:
    kept: dict[str, str] = {}
    for name, value in headers.items():
        if not _is_credential(name):
            kept[name] = f"{kept[name]}, {value}" if name in kept else value
    return kept


def grouped(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """A repeated name gives a list."""
    groups: dict[str, list[Json]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in groups.items()}


async def read_payload(headers: Headers, content: bytes, limits: Limits) -> Payload:
    payload = Payload()
    if not content:
        return payload
    kind, charset = media_type(headers.get("content-type"))
    if kind == "multipart/form-data":
        payload.body = grouped(await _parts(payload, headers, content, limits))
        return payload
    is_json = kind.endswith(("/json", "+json"))
    try:
        text = content.decode(charset).removeprefix("\ufeff")
        payload.body = _parsed(text, kind, charset, limits, is_json=is_json)
    except UnicodeError:
        if is_json:
            message = f"The body is not {charset} text: name its charset in Content-Type"
            raise SabarError("malformed_json", message) from None
        payload.body = payload.attach("body", kind or _BYTES, content)
    return payload


def _parsed(text: str, kind: str, charset: str, limits: Limits, *, is_json: bool) -> Json:
    if is_json:
        return parse_json(text, limits, "The body") if text.strip() else None
    # `curl -d` and browsers' `fetch` send JSON under these types unless told otherwise.
    if kind in ("", "text/plain", _FORM) and text.lstrip()[:1] in ("{", "["):
        with suppress(SabarError):
            return parse_json(text, limits, "The body")
        return text
    if kind == _FORM and "=" in text:
        return grouped(parse_qsl(text, keep_blank_values=True, encoding=charset, errors="strict"))
    return text


async def _parts(
    payload: Payload, headers: Headers, content: bytes, limits: Limits
) -> list[tuple[str, Json]]:
    async def chunks() -> AsyncGenerator[bytes]:
        yield content

    parts: list[tuple[str, Json]] = []
    async with multipart_form(headers, chunks(), limits) as form:
        for name, part in form.multi_items():
            if isinstance(part, str):
                parts.append((name, part))
            else:
                kind = part.content_type or _BYTES
                parts.append((name, payload.attach(part.filename or name, kind, await part.read())))
    return parts

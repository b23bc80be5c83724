"""Uploaded files, and those that came with a run."""

from collections.abc import AsyncIterable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Request, Response

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import BYTES, MULTIPART, media_type
from sabar.contracts.values import FileRef
from sabar.runtime.formats.file_names import file_type, plain_name
from sabar.runtime.hosting.memory_budget import COPIES
from sabar.runtime.hosting.spool import Spooled
from sabar.runtime.hosting.web.bodies import Intake
from sabar.runtime.hosting.web.downloads import streamed
from sabar.runtime.hosting.web.multipart import Part, read_parts
from sabar.runtime.storage.blobs import UPLOAD, Blobs, IncomingFile
from sabar_api.routing import Caller, KeyedRoute, api_router, intake_of
from sabar_api.wiring import TheBlobs, TheSettings

router = api_router("files", KeyedRoute)

_FORM_OVERHEAD_BYTES = 16 * 1024
_STORING_BYTES = 4 * 1024 * 1024
"""The most memory that a file takes on its way from the spool to the store."""

_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
UPLOAD_BODY = {
    "requestBody": {
        "required": True,
        "content": {"multipart/form-data": {"schema": _FORM}, "*/*": {"schema": _BINARY}},
    }
}


class UploadedFile(FileRef):
    id: str
    """What a run takes in `attachments`. The same as `file`."""


@dataclass(frozen=True)
class SentFile:
    """An upload that has arrived whole. It can be read until its route returns."""

    content: Spooled
    name: str
    content_type: str

    def incoming(self, sender: str = "") -> IncomingFile:
        return IncomingFile(self.content.pieces(), self.name, self.content_type, sender)


@router.post("/files", status_code=201, openapi_extra=UPLOAD_BODY)
async def upload_file(
    blobs: TheBlobs,
    settings: TheSettings,
    caller: Caller,
    request: Request,
    name: Annotated[str, Query(description="By default, the name in the form")] = "",
) -> UploadedFile:
    """Store the part `file` of a multipart form, or else the whole body."""
    file = await read_upload(request, settings, name)
    stored = await blobs.put_stream(caller.org, UPLOAD, "file", file.incoming())
    return UploadedFile(id=stored.file, **stored.model_dump() | {"name": file.name})


@router.get("/files/{file_id}", response_class=Response)
async def download_file(blobs: TheBlobs, caller: Caller, file_id: str) -> Response:
    return await stored_file_response(blobs, caller.org, file_id)


async def stored_file_response(blobs: Blobs, org: str, file_id: str) -> Response:
    file = await blobs.open(org, file_id, "file")
    about = file.about
    return download_response(file.pieces(), about.size, about.name, about.content_type)


def download_response(
    pieces: AsyncIterable[bytes], size: int, name: str, content_type: str
) -> Response:
    """Make the response that has a browser save a file."""
    # A stranger sent it, so a browser must save it and never render it.
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    plain = content_type.isascii() and content_type.isprintable()
    return streamed(pieces, size, headers, media_type=content_type if plain else BYTES)


async def read_upload(
    request: Request, limits: Limits, name: str, needs: str = "", *, stores: bool = True
) -> SentFile:
    """Receive an uploaded file and, if the route `stores` it, wait for the memory to do so.

    With `needs`, the parameter that names it, a name is required.
    """
    sent = await _receive(request, limits)
    if needs and not (name or sent.name):
        raise SabarError("invalid_request", f"Give the file's name in the form, or as {needs}")
    if stores:
        await intake_of(request).reserve(min(sent.content.size * COPIES, _STORING_BYTES))
    name = plain_name(name or sent.name)
    return SentFile(sent.content, name, file_type(sent.content_type, name))


async def _receive(request: Request, limits: Limits) -> SentFile:
    most, refusal = limits.max_file_bytes, limits.exceeded("max_file_bytes", "The file")
    intake, declared = intake_of(request), request.headers.get("content-type", "")
    if media_type(declared).kind != MULTIPART:
        content = await intake.spool.add_all(intake.chunks(request, most, refusal))
        if not content.size:
            raise SabarError("invalid_request", "Send the file as the body, or as the part `file`")
        return SentFile(content, "", declared)
    chunks = intake.chunks(request, most + _FORM_OVERHEAD_BYTES, refusal)
    form = await read_parts(declared, chunks, intake.spool)
    parts = [part for part in form if part.field == "file"]
    if len(parts) != 1 or not await _is_file(parts[0], intake, limits):
        raise SabarError(
            "invalid_request", "The form needs exactly one part `file`, with a file name"
        )
    if parts[0].content.size > most:
        raise refusal
    return SentFile(parts[0].content, parts[0].file_name or "", parts[0].content_type)


async def _is_file(part: Part, intake: Intake, limits: Limits) -> bool:
    if part.file_name is not None:
        return True
    if part.content.size > limits.max_body_bytes:
        return False
    await intake.reserve(part.content.size * COPIES)  # Only reading it tells.
    return await part.text() is None

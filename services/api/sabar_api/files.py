"""Uploaded files, and those that came with a run."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Request, Response
from starlette.datastructures import UploadFile

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import BYTES, MULTIPART, media_type
from sabar.contracts.values import FileRef
from sabar.runtime.formats.file_names import file_type, plain_name
from sabar.runtime.hosting.web.bodies import chunks_of, multipart_form
from sabar.runtime.storage.blobs import UPLOAD, File
from sabar_api.routing import Caller, KeyedRoute, api_router
from sabar_api.wiring import TheBlobs, TheSettings

router = api_router("files", KeyedRoute)

_FORM_OVERHEAD_BYTES = 16 * 1024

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
    stored = await blobs.put(caller.org, UPLOAD, "file", file)
    return UploadedFile(
        id=stored,
        file=stored,
        name=file.name,
        content_type=file.content_type,
        size=len(file.content),
    )


@router.get("/files/{file_id}", response_class=Response)
async def download_file(blobs: TheBlobs, caller: Caller, file_id: str) -> Response:
    return download_response(await blobs.get(caller.org, file_id, "file"))


def download_response(file: File) -> Response:
    """Make the response that has a browser save a file."""
    # A stranger sent it, so a browser must save it and never render it.
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Security-Policy": "sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    plain = file.content_type.isascii() and file.content_type.isprintable()
    return Response(file.content, headers=headers, media_type=file.content_type if plain else BYTES)


async def read_upload(request: Request, limits: Limits, name: str, needs: str = "") -> File:
    """Read an uploaded file. With `needs`, the parameter that names it, a name is required."""
    sent = await _receive(request, limits)
    if needs and not (name or sent.name):
        raise SabarError("invalid_request", f"Give the file's name in the form, or as {needs}")
    name = plain_name(name or sent.name)
    return File(sent.content, name, file_type(sent.content_type, name))


async def _receive(request: Request, limits: Limits) -> File:
    most, refusal = limits.max_file_bytes, limits.exceeded("max_file_bytes", "The file")
    declared = request.headers.get("content-type", "")
    if media_type(declared).kind != MULTIPART:
        content = b"".join([chunk async for chunk in chunks_of(request, most, refusal)])
        if not content:
            raise SabarError("invalid_request", "Send the file as the body, or as the part `file`")
        return File(content, "", declared)
    chunks = chunks_of(request, most + _FORM_OVERHEAD_BYTES, refusal)
    async with multipart_form(request.headers, chunks, limits) as form:
        parts = form.getlist("file")
        if len(parts) != 1 or not isinstance(part := parts[0], UploadFile):
            message = "The form needs exactly one part `file`, with a file name"
            raise SabarError("invalid_request", message)
        if (part.size or 0) > most:
            raise refusal
        return File(await part.read(), part.filename or "", part.content_type or "")

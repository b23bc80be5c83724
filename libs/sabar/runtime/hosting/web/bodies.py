"""Read a request's body within the size limit."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from io import BytesIO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData, Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.media_types import MediaType, media_type
from sabar.runtime.formats.text import body_text


async def read_body(request: Request, limits: Limits) -> bytes:
    refusal = limits.exceeded("max_body_bytes", "The request's body")
    return b"".join([chunk async for chunk in chunks_of(request, limits.max_body_bytes, refusal)])


async def chunks_of(request: Request, most: int, refusal: SabarError) -> AsyncGenerator[bytes]:
    """Stream a body of up to `most` bytes. A longer declared length is refused at once."""
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise SabarError("unsupported_encoding", "Send the body without Content-Encoding")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise refusal
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > most:
            raise refusal
        yield chunk


class _PartsParser(MultiPartParser):
    """Starlette's parser, which alone would drop the last part of a body that is cut short,
    and read each part that has no file name as UTF-8 or Latin-1, even a picture."""

    ended = False

    def on_part_end(self) -> None:
        part = self._current_part
        if part.file is not None:
            super().on_part_end()
            return
        content, headers = bytes(part.data), Headers(raw=part.item_headers)
        own = media_type(headers.get("content-type"))
        charset = own.charset or media_type(self.headers["content-type"]).charset
        text = body_text(content, MediaType(own.kind or "text/plain", charset))
        file = UploadFile(BytesIO(content), size=len(content), headers=headers)
        self.items.append((part.field_name, file if text is None else text))

    def on_end(self) -> None:
        self.ended = True


@asynccontextmanager
async def multipart_form(
    headers: Headers, chunks: AsyncGenerator[bytes], limits: Limits
) -> AsyncIterator[FormData]:
    parser = _PartsParser(headers, chunks, max_part_size=limits.max_body_bytes)
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError) as error:
        raise SabarError("malformed_body", f"The multipart body is unreadable: {error}") from None
    try:
        if not parser.ended:
            message = "The multipart body ends before its closing boundary"
            raise SabarError("malformed_body", message)
        yield form
    finally:
        await form.close()

"""Split a multipart form into its parts as it arrives. Their content goes to a spool."""

from collections.abc import AsyncIterable
from dataclasses import dataclass

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from sabar.contracts.failures import SabarError
from sabar.contracts.media_types import MediaType, media_type
from sabar.runtime.formats.text import body_text, is_surely_file
from sabar.runtime.hosting.spool import Spool, Spooled

_MOST_OF_A_KIND = 1000


@dataclass(frozen=True)
class Part:
    field: str
    file_name: str | None
    content_type: str
    content: Spooled
    form_charset: str | None

    async def text(self) -> str | None:
        """None if it is a file. A part with no file name is one too, if it is a picture."""
        if self.file_name is not None:
            return None
        own = media_type(self.content_type)
        media = MediaType(own.kind or "text/plain", own.charset or self.form_charset)
        if is_surely_file(await self.content.head(), media):
            return None
        return body_text(await self.content.read(), media)


async def read_parts(content_type: str, chunks: AsyncIterable[bytes], spool: Spool) -> list[Part]:
    if (boundary := parse_options_header(content_type)[1].get(b"boundary")) is None:
        raise _unreadable("Missing boundary in multipart.")
    form = _Form(spool, media_type(content_type).charset)
    try:
        parser = form.parser(boundary)
        async for chunk in chunks:
            parser.write(chunk)
            await form.flush()
    except FormParserError:
        raise _unreadable("Invalid multipart data.") from None
    if not form.ended:
        raise SabarError("malformed_body", "The multipart body ends before its closing boundary")
    return form.parts


class _Form:
    """Gather what the parser finds."""

    def __init__(self, spool: Spool, charset: str | None) -> None:
        self.parts: list[Part] = []
        self.ended = False
        self._spool = spool
        self._charset = charset
        self._files = 0
        self._header, self._value = b"", b""
        self._headers: dict[bytes, bytes] = {}
        self._unwritten: list[bytes] = []
        self._start = self._end = spool.size

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_field,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_part_data": self._on_part_data,
                "on_part_end": self._on_part_end,
                "on_end": self._on_end,
            },
        )

    async def flush(self) -> None:
        content, self._unwritten = b"".join(self._unwritten), []
        await self._spool.add(content)

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        self._headers[self._header.lower()] = self._value
        self._header, self._value = b"", b""

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        self._unwritten.append(data[start:end])
        self._end += end - start

    def _on_part_end(self) -> None:
        _, options = parse_options_header(self._headers.get(b"content-disposition"))
        if b"name" not in options:
            raise _unreadable('The Content-Disposition header field "name" must be provided.')
        file_name = _decoded(options[b"filename"]) if b"filename" in options else None
        kind = self._headers.get(b"content-type", b"").decode("latin-1")
        content = Spooled(self._spool, self._start, self._end - self._start)
        self.parts.append(Part(_decoded(options[b"name"]), file_name, kind, content, self._charset))
        self._headers, self._start = {}, self._end
        self._files += file_name is not None
        if max(self._files, len(self.parts) - self._files) > _MOST_OF_A_KIND:
            message = f"A form holds at most {_MOST_OF_A_KIND:,} files, and as many other fields"
            raise SabarError("malformed_body", message)

    def _on_end(self) -> None:
        self.ended = True


def _decoded(name: bytes) -> str:
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("latin-1")


def _unreadable(error: str) -> SabarError:
    return SabarError("malformed_body", f"The multipart body is unreadable: {error}")

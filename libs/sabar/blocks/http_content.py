"""The body of an `http` request, with the run's files in the place of their descriptors."""

from base64 import b64encode
from typing import Literal

from sabar.blocks.bodies import (
    Body,
    Nested,
    Upload,
    body_as_text,
    body_of,
    encoded,
    fields,
    multipart_body,
    stored_upload,
)
from sabar.blocks.context import ActionContext
from sabar.contracts.base import Json
from sabar.contracts.media_types import FORM, MULTIPART, MediaType
from sabar.contracts.values import FileRef, described_file

FilesAs = Literal["bytes", "base64", "descriptor"]


class Content:
    """Builds one request's body, within one size limit for all its files."""

    def __init__(
        self,
        world: ActionContext,
        media: MediaType,
        nested: Nested | None,
        files_as: FilesAs | None,
    ) -> None:
        self._world = world
        self._media = media
        self._nested = nested
        self._files_as = files_as or "bytes"
        self._room = world.limits.max_file_bytes

    async def of_body(self, body: Json) -> tuple[Body, str]:
        """The bytes and their type."""
        if isinstance(body, dict) and self._is_form and not described_file(body):
            return await self.of_form(body)
        file = described_file(body) if self._files_as != "descriptor" else None
        if file and self._files_as == "bytes":
            return body_of(await self._upload(file)), file.content_type
        if self._files_as == "base64":
            body = await self._with_files(file.model_dump() if file else body)
        text, usual = body_as_text(body, self._media)
        return encoded(text, self._media), usual

    async def of_form(self, form: dict[str, Json]) -> tuple[Body, str]:
        if self._files_as != "descriptor":
            # A file inside a field of JSON text has no part of its own.
            deep = self._files_as == "base64" or self._nested == "brackets"
            form = {name: await self._in_field(value, deep) for name, value in form.items()}
        parts = fields(form, self._nested)
        if self._media.kind == MULTIPART or any(isinstance(part, Upload) for _, part in parts):
            return multipart_body(parts)
        text, _ = body_as_text(form, MediaType(FORM, self._media.charset), self._nested)
        return text.encode(), FORM

    @property
    def _is_form(self) -> bool:
        return self._media.kind in (FORM, MULTIPART)

    async def _in_field(self, value: Json, deep: bool) -> Json:
        if isinstance(value, list) and not deep:
            return [
                await self._file(file) if (file := described_file(each)) else each for each in value
            ]
        if file := described_file(value):
            return await self._file(file)
        return await self._with_files(value) if deep else value

    async def _with_files(self, value: Json) -> Json:
        if file := described_file(value):
            return await self._file(file)
        if isinstance(value, dict):
            return {key: await self._with_files(item) for key, item in value.items()}
        if isinstance(value, list):
            return [await self._with_files(item) for item in value]
        return value

    async def _file(self, file: FileRef) -> Upload | str:
        if self._files_as == "base64":
            return b64encode(await self._read(file)).decode()
        return await self._upload(file)

    async def _upload(self, file: FileRef) -> Upload:
        if stored := stored_upload(file):
            self._count(file.size)
        return stored or Upload(file.name, file.content_type, await self._read(file))

    async def _read(self, file: FileRef) -> bytes:
        content = await self._world.files.read_held(file.file)
        self._count(len(content))
        return content

    def _count(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise self._world.limits.exceeded("max_file_bytes", "With its files, the request")

"""Build an operation's body, with the run's files in it."""

from base64 import b64encode
from dataclasses import dataclass
from mimetypes import guess_type
from urllib.parse import urlencode

from sabar.integrations.openapi.styles import query_pairs
from sabar.sdk import (
    ActionContext,
    FileRef,
    Json,
    RequestBody,
    SabarError,
    Upload,
    as_text,
    body_of,
    described_file,
    multipart_body,
    stored_upload,
)
from sabar.sdk import Body as Content

_ANY_BYTES = "application/octet-stream"
_MOST_NAMED = 20


@dataclass
class Body:
    """Builds one request's body, within one size limit for all its files."""

    world: ActionContext
    spec: RequestBody
    schema: dict[str, Json]
    _size: int = 0

    async def with_files_as_text(self, value: Json) -> Json:
        """Put base64 for each file, in JSON or a URL-encoded form, which have no other way."""
        is_text = self.spec.kind in ("json", "form")
        return await self._with_base64(value, self.schema) if is_text else value

    async def content(self, value: Json) -> tuple[Content, str]:
        """The bytes and their type."""
        kind, content_type = self.spec.kind, self.spec.content_type
        if kind == "file" or (kind == "text" and described_file(value)):
            file = await self._upload(value)
            return body_of(file), file.content_type if content_type == _ANY_BYTES else content_type
        if kind == "json":
            return as_text([value])[1:-1].encode(), content_type
        if kind == "text":
            return self._text(value).encode(), content_type
        if not isinstance(value, dict):
            raise SabarError("invalid_arguments", "`body` is a form: give a map of its fields")
        if kind == "form":
            pairs = [pair for name, each in value.items() for pair in self._pairs(name, each)]
            return urlencode(pairs).encode(), content_type
        content, usual = multipart_body(await self._parts(value))
        return content, f"{content_type.partition(';')[0]};{usual.partition(';')[2]}"

    def _text(self, value: Json) -> str:
        content_type = self.spec.content_type
        if isinstance(value, list) and content_type.endswith(("ndjson", "jsonl")):
            return "".join(as_text([each])[1:-1] + "\n" for each in value)
        if isinstance(value, dict | list):
            message = f"`body` goes as {content_type}, so give it as text or as a file"
            raise SabarError("invalid_arguments", message)
        return as_text(value)

    def _pairs(self, name: str, value: Json) -> list[tuple[str, str]]:
        if value is None:
            return []
        if encoding := self.spec.encodings.get(name):
            return query_pairs(name, value, encoding)
        return [(name, as_text(each)) for each in _listed(value)]

    async def _parts(self, form: dict[str, Json]) -> list[tuple[str, str | Upload]]:
        fields = self.schema.get("properties", {})
        parts: list[tuple[str, str | Upload]] = []
        # In the description's order, which some servers depend on.
        for name in (each for each in fields | form if each in form):
            schema, items = fields.get(name, {}), _listed(form[name])
            is_file = schema.get("items", schema).get("format") == "binary"
            if is_file or any(map(described_file, items)):
                parts += [(name, await self._upload(each)) for each in items]
            elif isinstance(form[name], dict) and name not in self.spec.encodings:
                # No file name, or the server would take it for a file.
                parts.append((name, Upload(None, "application/json", as_text(form[name]).encode())))
            else:
                parts += self._pairs(name, form[name])
        return parts

    async def _with_base64(self, value: Json, schema: dict[str, Json]) -> Json:
        if described_file(value) or (value and schema.get("format") == "binary"):
            return b64encode((await self._upload(value, whole=True)).content).decode()
        if isinstance(value, dict):
            fields = schema.get("properties", {})
            return {k: await self._with_base64(v, fields.get(k, {})) for k, v in value.items()}
        if isinstance(value, list):
            return [await self._with_base64(each, schema.get("items", {})) for each in value]
        return value

    async def _upload(self, value: Json, *, whole: bool = False) -> Upload:
        if isinstance(value, dict) and value.keys() == {"name", "text"}:
            name = as_text(value["name"])
            return Upload(
                name, guess_type(name)[0] or "text/plain", as_text(value["text"]).encode()
            )
        file = described_file(value) or await self._named(value)
        stored = None if whole else stored_upload(file)
        content = b"" if stored else await self.world.files.read_held(file.file)
        self._size += file.size if stored else len(content)
        if self._size > self.world.limits.max_file_bytes:
            raise self.world.limits.exceeded("max_file_bytes", "With its files, the request")
        return stored or Upload(file.name, file.content_type, content)

    async def _named(self, value: Json) -> FileRef:
        files = await self.world.files.at_hand()
        if file := next((f for f in reversed(files) if value in (f.file, f.name)), None):
            return file
        name, text = as_text(value)[:100], ", ".join(f.name for f in files[-_MOST_NAMED:])
        if not files:
            raise SabarError("invalid_arguments", f"'{name}' is not a file, and the run has none")
        raise SabarError("invalid_arguments", f"The run has no file '{name}'. It has: {text}")


def _listed(value: Json) -> list[Json]:
    return [each for each in (value if isinstance(value, list) else [value]) if each is not None]

"""Convert an MCP server's tools and results to Sabar's types, and scrub their secrets."""

import mimetypes
import re
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from mcp import types

from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError
from sabar.contracts.lenient_json import parse_lenient_json
from sabar.contracts.mcp import RemoteTool
from sabar.contracts.media_types import BYTES, media_type
from sabar.contracts.values import FileRef, Output, as_text, check_value
from sabar.runtime.formats.text import body_text
from sabar.runtime.hosting.heavy_work import computed
from sabar_tool_executor.mcp import McpConnection, McpServer


def remote_tool(tool: types.Tool, server: McpServer) -> RemoteTool:
    check_value(tool.input_schema, server.limits, "A tool's schema")
    description = tool.description or tool.title or tool.name
    fields = {"name": tool.name, "description": description, "parameters": tool.input_schema}
    return RemoteTool(
        **{key: _scrubbed(value, server.credentials.scrub) for key, value in fields.items()}
    )


async def output_of(result: types.CallToolResult, tool: str, connection: McpConnection) -> Output:
    server, org = connection.server, connection.in_pass.command.org if connection.in_pass else ""
    text, parsed = await computed(org, partial(_read, result, tool, server))
    files: list[FileRef] = []
    for part in result.content:
        if file := await _saved(part, f"{tool}-{len(files) + 1}", connection):
            files.append(file)
    return Output(raw=text, parsed=parsed, files=tuple(files))


def _read(result: types.CallToolResult, tool: str, server: McpServer) -> tuple[str, Json]:
    scrub = server.credentials.scrub
    check_value(result.structured_content, server.limits, "The result")
    parsed = _scrubbed(result.structured_content, scrub)
    text = scrub("\n".join(filter(None, map(_text, result.content))))
    if not text and parsed is not None:
        text = as_text(parsed)
    if result.is_error:
        raise SabarError("tool_error", text or f"The tool '{tool}' failed, and gave no reason")
    if parsed is None:
        with suppress(SabarError):
            parsed = parse_lenient_json(text, server.limits, "The result")
    return text, parsed


def _text(part: types.ContentBlock) -> str | None:
    match part:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"[Resource '{part.name}' at {part.uri}] {part.description or ''}".rstrip()
    return None


async def _saved(part: types.ContentBlock, stem: str, connection: McpConnection) -> FileRef | None:
    server = connection.server
    scrub = server.credentials.scrub
    match part:
        case types.ImageContent() | types.AudioContent():
            data, kind, name = part.data, part.mime_type, ""
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            data, kind = resource.blob, resource.mime_type or BYTES
            name = scrub(resource.uri).partition("?")[0].rpartition("/")[2]
        case _:
            return None
    try:
        content = b64decode(data)
    except ValueError:
        raise SabarError("mcp_bad_reply", "The tool ran, but its file is not base64") from None
    kind = scrub(kind).partition(";")[0].strip().lower()[:100]
    name = name if "." in name else stem + (mimetypes.guess_extension(kind) or "")
    if media_type(kind).is_text or (kind == BYTES and body_text(content, media_type(kind))):
        # Latin-1 gives every byte back as it was.
        content = scrub(content.decode("latin-1")).encode("latin-1")
    server.credentials.check_file(content)
    return await connection.files.save(re.sub(r"[^\w.-]", "_", name)[-100:], kind, content)


def _scrubbed(value: Json, scrub: Callable[[str], str]) -> Json:
    expect()
    if isinstance(value, dict):
        return {scrub(key): _scrubbed(item, scrub) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, scrub) for item in value]
    text = as_text(value)
    clean = scrub(text)
    return value if clean == text else clean

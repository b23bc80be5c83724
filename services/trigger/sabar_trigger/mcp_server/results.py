"""Turn a run into the result of an MCP call."""

from base64 import b64encode
from urllib.parse import quote

from mcp import types
from mcp.shared.exceptions import MCPError

from sabar.contracts.runs import RunResult
from sabar.contracts.values import FileRef
from sabar.engine.machine.writes import with_what_was_done
from sabar_trigger.mcp_server.calls import ToolCalls, Unfinished

_RUN_KEY = "sabar/run_id"


async def of_ended(calls: ToolCalls, org: str, run: RunResult) -> types.CallToolResult:
    if run.error and run.error.code == "unknown_tool":
        raise MCPError(types.INVALID_PARAMS, run.error.message)
    if run.error:
        return _error(run.run_id, run.error.code, with_what_was_done(run.error.message, run.writes))
    if run.status == "cancelled":
        message = with_what_was_done(f"The run {run.run_id} was cancelled", run.writes)
        return _error(run.run_id, "cancelled", message)
    content: list[types.ContentBlock] = []
    if run.last_output or not run.files:
        content.append(types.TextContent(text=run.last_output or ""))
    room = calls.limits.max_value_bytes - len(run.last_output or "")
    for file in run.files:
        if (encoded := file.size * 4 // 3) <= room:
            room -= encoded
            content.append(_content_block(file, await calls.read(org, file)))
        else:
            text = f"[The file {file.name} is too large to send: GET /api/v1/files/{file.file}]"
            content.append(types.TextContent(text=text))
    result = types.CallToolResult(content=content, _meta={_RUN_KEY: run.run_id})
    # Before the revision of 2026, structured content could only be an object.
    if isinstance(run.last_output_parsed, dict):
        result.structured_content = run.last_output_parsed
    return result


def of_unfinished(run: str, unfinished: Unfinished) -> types.CallToolResult:
    code, state = "still_running", "has not finished yet"
    if unfinished.paused:
        code, state = "workflow_paused", "waits until a paused workflow is resumed"
    elif name := unfinished.connection:
        code, state = "awaiting_connection", f"waits for a person to connect '{name}'"
    elif unfinished.awaits_person:
        code, state = "awaiting_approval", "awaits approval, or another decision of a person"
    message = (
        f"This call {state}. It goes on as the run {run}, and calling again would do it twice. "
        f"Its result will be at /api/v1/runs/{run}"
    )
    return _error(run, code, message)


def _error(run: str, code: str, message: str) -> types.CallToolResult:
    text = types.TextContent(text=f"Error ({code}): {message}")
    return types.CallToolResult(content=[text], is_error=True, _meta={_RUN_KEY: run})


def _content_block(file: FileRef, content: bytes) -> types.ContentBlock:
    data, kind = b64encode(content).decode(), file.content_type
    if kind.startswith("image/"):
        return types.ImageContent(data=data, mime_type=kind)
    if kind.startswith("audio/"):
        return types.AudioContent(data=data, mime_type=kind)
    uri = f"sabar://files/{file.file}/{quote(file.name, safe='')}"
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(uri=uri, blob=data, mime_type=kind)
    )

"""OpenAI's Responses API."""

import json

from openai.types import responses as sdk
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from tests.support.provider import checks, hosted
from tests.support.provider.checks import Rejected, check_fields, require
from tests.support.provider.script import Crash, Drop, Refuse, Seen, Truncate, Unfinished, Wait
from tests.support.provider.turn import THOUGHT, arguments_text, halves

NAME = "responses"
BASE = "/v1"
PATH = "/v1/responses"
CONTENT_TYPE = "text/event-stream"
STREAMS_BY_DEFAULT = False

_INPUTS = {"input_text", "input_image", "input_file"}

error = checks.openai_error

_FIELDS = set(ResponseCreateParamsStreaming.__annotations__)
_TOOL_FIELDS = set(sdk.FunctionToolParam.__annotations__)
_ITEMS = {
    "message": (set(sdk.ResponseOutputMessageParam.__annotations__), ("role", "content")),
    "reasoning": (set(sdk.ResponseReasoningItemParam.__annotations__), ("id", "summary")),
    "function_call": (
        set(sdk.ResponseFunctionToolCallParam.__annotations__),
        ("call_id", "name", "arguments"),
    ),
    "function_call_output": ({"type", "id", "status", "call_id", "output"}, ("call_id", "output")),
    **hosted.ITEMS,
}


def read(body, request):
    check_fields(body, _FIELDS, ("model", "input"))
    require(
        body.get("max_output_tokens", 16) >= 16,
        "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.",
    )
    seen = Seen(NAME, body["model"], body.get("instructions") or "", "", [], [], body)
    for index, tool in enumerate(body.get("tools", ())):
        at = f"tools[{index}]."
        if tool["type"] != "function":
            hosted.read_tool(tool, seen, at)
            continue
        check_fields(tool, _TOOL_FIELDS, ("type", "name", "parameters", "strict"), at)
        checks.check_function(tool, at)
        seen.tools.append(tool["name"])
    if body.get("tool_choice") == "none":
        seen.tools, seen.hosted = [], {}
    elif isinstance(choice := body.get("tool_choice"), dict):
        check_fields(choice, set(sdk.ToolChoiceAllowedParam.__annotations__), ("mode", "tools"))
        allowed = {each.get("name", each["type"]) for each in choice["tools"]}
        require(allowed <= {*seen.tools, *seen.hosted}, "An allowed tool is not in 'tools'.")
        seen.tools = [name for name in seen.tools if name in allowed]
        seen.hosted = {kind: tool for kind, tool in seen.hosted.items() if kind in allowed}
    hosted.check_options(body)
    if named := body.get("text", {}).get("format"):
        require(named["type"] == "json_schema", "Invalid value for 'text.format.type'.")
        seen.output = checks.read_format(named, "text.format.")
    items = body["input"]
    require(items, "One of 'input' or 'previous_response_id' must be provided.")
    _read_items([{"role": "user", "content": items}] if isinstance(items, str) else items, seen)
    return seen


def _read_items(items, seen):
    open_calls = []
    for index, item in enumerate(items):
        at, kind = f"input[{index}].", item.get("type", "message")
        require(kind in _ITEMS, f"Invalid value: '{kind}' for '{at}type'.")
        check_fields(item, *_ITEMS[kind], at)
        _check_reasoning(items, index, stored=seen.body.get("store", True))
        hosted.check_replay(item, stored=seen.body.get("store", True))
        if kind == "message":
            _read_message(item, seen, at)
        elif kind == "function_call":
            checks.check_tool_name(item["name"], at)
            checks.check_arguments(item["arguments"], at)
            require(len(item["call_id"]) <= 64, f"Invalid '{at}call_id': string too long.")
            open_calls.append(item["call_id"])
            if not seen.history or seen.history[-1][0] != "assistant":
                seen.add("assistant", "")
        elif kind == "function_call_output":
            require(
                item["call_id"] in open_calls,
                f"No tool call found for function call output with call_id {item['call_id']}.",
            )
            open_calls.remove(item["call_id"])
            seen.add("tool", checks.text_of(item["output"], _INPUTS, at))
            _read_images(item["output"], seen, at)
    for call_id in open_calls:
        raise Rejected(f"No tool output found for function call {call_id}.")


def _read_message(item, seen, at):
    role = item["role"]
    require(role in ("user", "assistant", "system", "developer"), f"Invalid value: '{role}'.")
    types = {"output_text", "refusal"} if role == "assistant" else _INPUTS
    seen.add(role, checks.text_of(item["content"], types, at))
    _read_images(item["content"], seen, at)


def _read_images(content, seen, at):
    for part in content if isinstance(content, list) else ():
        if part["type"] == "input_image":
            check_fields(part, {"type", "image_url", "detail"}, ("image_url", "detail"), at)
            seen.images.append(checks.read_data_url(part["image_url"]))
        elif part["type"] == "input_file":
            check_fields(part, {"type", "filename", "file_data"}, ("filename", "file_data"), at)
            header, _, data = part["file_data"].partition(";base64,")
            require(header.startswith("data:"), f"Invalid '{at}file_data': expected a data URL.")
            checks.read_pdf(header.removeprefix("data:"), data, seen)


def _check_reasoning(items, index, *, stored):
    item, id = items[index], items[index].get("id", "")
    if not id.endswith(THOUGHT) and item.get("type") != "reasoning":
        return
    turn = id.split("_")[1:2]
    if item.get("type") != "reasoning":
        before = items[index - 1].get("id", "") if index else ""
        require(
            before.split("_")[1:2] == turn,
            f"Item '{id}' was provided without its required 'reasoning' item.",
        )
        return
    if not stored and not item.get("encrypted_content"):
        raise Rejected(
            f"Item with id '{id}' not found. Items are not persisted when `store` is set to false.",
            status=404,
            code="item_not_found",
        )
    if item.get("encrypted_content", _sealed(id)) != _sealed(id):
        message = f"The encrypted content for item {id} could not be verified."
        raise Rejected(message, code="invalid_encrypted_content")
    after = items[index + 1].get("id", "") if index + 1 < len(items) else ""
    require(
        after.split("_")[1:2] == turn,
        f"Item '{id}' of type 'reasoning' was provided without its required following item.",
    )


def _sealed(id):
    return f"gAAAAAB{id.encode().hex()}=="


def _output(turn):
    items = []
    if turn.reasoning:
        id = turn.make_id("rs")
        summary = [{"type": "summary_text", "text": turn.reasoning}]
        items.append(
            {"id": id, "type": "reasoning", "summary": summary, "encrypted_content": _sealed(id)}
        )
    if turn.commentary:
        part = {"type": "output_text", "text": turn.commentary, "annotations": [], "logprobs": []}
        head = {"id": turn.make_id("msg", 1), "type": "message", "role": "assistant"}
        items.append(head | {"status": "completed", "content": [part], "phase": "commentary"})
    items += hosted.items(turn)
    if turn.pieces:
        notes = hosted.annotations(turn)
        part = {"type": "output_text", "text": turn.text, "annotations": notes, "logprobs": []}
        message = {
            "id": turn.make_id("msg"),
            "type": "message",
            "role": "assistant",
            "status": "incomplete" if turn.ends(Truncate) else "completed",
            "content": [{"type": "refusal", "refusal": turn.text} if turn.ends(Refuse) else part],
        }
        if turn.reasoning or turn.commentary:
            message["phase"] = "commentary" if turn.calls else "final_answer"
        items.append(message)
    return items + [
        {
            "id": turn.make_id("fc", index),
            "type": "function_call",
            "status": "completed",
            "call_id": turn.make_id("call", index),
            "name": call.name,
            "arguments": arguments_text(call),
        }
        for index, call in enumerate(turn.calls)
    ]


def _response(turn, status, **more):
    head = {"id": f"resp_{turn.id}", "object": "response", "created_at": 0, "model": turn.model}
    return head | {"status": status, "error": None, "output": [], "usage": None} | more


def whole(turn):
    truncated = turn.ends(Truncate)
    return _response(
        turn,
        "incomplete" if truncated else "completed",
        incomplete_details={"reason": "max_output_tokens"} if truncated else None,
        output=_output(turn),
        usage={
            "input_tokens": turn.input_tokens,
            "input_tokens_details": {
                "cached_tokens": turn.cached_tokens,
                "cache_write_tokens": turn.written_tokens,
            },
            "output_tokens": turn.output_tokens,
            "output_tokens_details": {"reasoning_tokens": len(turn.reasoning.split())},
            "total_tokens": turn.input_tokens + turn.output_tokens,
        },
    )


def frames(turn):
    for number, event in enumerate(_events(turn)):
        if isinstance(event, Wait):
            yield event
        else:
            kind, data = f"response.{event[0]}", event[1]
            data = json.dumps({"type": kind, "sequence_number": number, **data})
            yield f"event: {kind}\ndata: {data}\n\n"


def _events(turn):
    response = whole(turn)
    yield "created", {"response": _response(turn, "in_progress")}
    yield "in_progress", {"response": _response(turn, "in_progress")}
    for index, item in enumerate(response["output"]):
        at = {"item_id": item["id"], "output_index": index}
        begun, events = _ITEM_EVENTS[item["type"]]
        yield "output_item.added", {"output_index": index, "item": item | begun}
        yield from events(turn, item, at)
        if item["type"] == "message" and turn.ends(Drop, Unfinished, Crash):
            break
        yield "output_item.done", {"output_index": index, "item": item}
    if turn.ends(Crash):
        failure = {"code": turn.ending.code, "message": turn.ending.message}
        yield "failed", {"response": _response(turn, "failed", error=failure)}
    elif not turn.ends(Drop, Unfinished):
        yield response["status"], {"response": response}


def _reasoning_events(turn, item, at):
    yield "reasoning_summary_text.delta", at | {"summary_index": 0, "delta": turn.reasoning}
    yield "reasoning_summary_text.done", at | {"summary_index": 0, "text": turn.reasoning}


def _message_events(turn, item, at):
    part, at = item["content"][0], at | {"content_index": 0}
    key = "refusal" if part["type"] == "refusal" else "text"
    yield "content_part.added", at | {"part": part | {key: ""}}
    for piece in halves(turn.commentary) if item["id"] == turn.make_id("msg", 1) else turn.pieces:
        yield piece if isinstance(piece, Wait) else (f"{part['type']}.delta", at | {"delta": piece})
    if not turn.ends(Drop, Unfinished, Crash):
        yield f"{part['type']}.done", at | {key: part[key]}
        yield "content_part.done", at | {"part": part}


def _call_events(turn, item, at):
    for half in halves(item["arguments"]):
        yield "function_call_arguments.delta", at | {"delta": half}
    yield "function_call_arguments.done", at | {"arguments": item["arguments"]}


_ITEM_EVENTS = {
    # Encrypted content is whole only in `output_item.done`.
    "reasoning": ({"summary": [], "encrypted_content": "gAAAAAB"}, _reasoning_events),
    "message": ({"status": "in_progress", "content": []}, _message_events),
    "function_call": ({"status": "in_progress", "arguments": ""}, _call_events),
    "web_search_call": ({"status": "in_progress", "action": None}, hosted.events),
    "image_generation_call": ({"status": "in_progress", "result": None}, hosted.events),
}

"""OpenAI's own tools in the Responses API. What goes in and out is checked by the SDK's types."""

from base64 import b64encode
from typing import get_args

from openai.types import responses as sdk
from openai.types.responses import response_input_item_param, response_output_item, tool_param
from pydantic import ConfigDict, TypeAdapter, ValidationError

from tests.support.provider.checks import Rejected, require
from tests.support.provider.script import Search

ITEMS = {
    "web_search_call": (
        set(sdk.ResponseFunctionWebSearch.model_fields),
        ("id", "action", "status"),
    ),
    "image_generation_call": (
        set(response_input_item_param.ImageGenerationCall.__annotations__),
        ("id", "status"),
    ),
}
_TOOLS = {"web_search": sdk.WebSearchToolParam, "image_generation": tool_param.ImageGeneration}


def check_type(value, kind, at):
    try:
        TypeAdapter(list[kind], config=ConfigDict(extra="forbid")).validate_python([value])
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"][1:]))
        raise Rejected(f"Invalid '{at}{place}': {problem['msg']}.") from None


def check_image_model(settings):
    require(settings.get("model") != "gpt-image-1", "The model 'gpt-image-1' was shut down.")


def read_tool(tool, seen, at):
    require(tool["type"] in _TOOLS, f"Invalid value: '{tool['type']}' for '{at}type'.")
    require(tool["type"] not in seen.hosted, f"Only one '{tool['type']}' tool may be given.")
    check_type(tool, _TOOLS[tool["type"]], at)
    check_image_model(tool)
    for domain in tool.get("filters", {}).get("allowed_domains", ()):
        require("/" not in domain, f"Invalid domain '{domain}'.")
    seen.hosted[tool["type"]] = tool


def check_options(body):
    for name in body.get("include", ()):
        require(name in get_args(sdk.ResponseIncludable), f"Invalid value: '{name}' in 'include'.")
    require(body.get("max_tool_calls", 1) >= 1, "Invalid 'max_tool_calls': expected at least 1.")
    require("tool_choice" not in body or body.get("tools"), "'tool_choice' needs 'tools'.")


def check_replay(item, *, stored):
    if item.get("type") == "image_generation_call" and not stored:
        message = "not found. Items are not persisted when `store` is set to false."
        raise Rejected(f"Item with id '{item['id']}' {message}", status=404, code="item_not_found")


def items(turn):
    made = (
        (_search if isinstance(step, Search) else _image)(turn, step, index)
        for index, step in enumerate(turn.hosted)
    )
    return [item.model_dump(exclude_unset=True) for item in made]


def _search(turn, step, index):
    action = {"type": "search", "queries": [step.query]}
    if "web_search_call.action.sources" in turn.request.get("include", ()):
        action["sources"] = [{"type": "url", "url": url} for url in step.sources]
    return sdk.ResponseFunctionWebSearch(
        id=turn.make_id("ws", index), type="web_search_call", status="completed", action=action
    )


def _image(turn, step, index):
    blocked = {"type": "image_generation_user_error", "message": "Rejected by the safety system."}
    outcome = (
        {"status": "completed", "result": b64encode(step.image).decode()}
        if step.image
        else {"status": "failed", "error": blocked}
    )
    return response_output_item.ImageGenerationCall(
        id=turn.make_id("ig", index),
        type="image_generation_call",
        revised_prompt=step.prompt,
        **outcome,
    )


def annotations(turn):
    span = {"type": "url_citation", "start_index": 0, "end_index": len(turn.text)}
    searches = (step for step in turn.hosted if isinstance(step, Search))
    return [
        span | {"url": url, "title": title} for s in searches for url, title in s.sources.items()
    ]


def events(turn, item, at):
    yield f"{item['type']}.in_progress", at
    yield f"{item['type']}.completed", at

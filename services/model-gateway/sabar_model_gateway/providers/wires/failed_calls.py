"""Read the tool call that a server refused to pass on, from the text that the model wrote."""

import re

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar_model_gateway.providers import json_fields

_FUNCTION_TAG = re.compile(r"<function=([\w.-]+)>?(.*?)>?\s{0,9}(?:</function>)?", re.DOTALL)
_NAME = re.compile(r'(?:"name"\s{0,9}:\s{0,9}"|<function=)([\w.-]{1,64})')


def attempted_call(generation: str) -> tuple[str, Json]:
    """Return the name and the arguments. Text that is more or less than one call never runs."""
    text = generation.strip().removeprefix("<tool_call>").removesuffix("</tool_call>")
    if tagged := _FUNCTION_TAG.fullmatch(text):
        return tagged[1], tagged[2].strip() or text
    try:
        call = json_fields.mapping(from_json(text, allow_inf_nan=False))
    except ValueError:
        call = {}
    if json_fields.text(call.get("name")) and (
        given := call.get("arguments", call.get("parameters"))
    ):
        return call["name"], given
    if call.keys() == {"name", "arguments"}:
        return json_fields.text(call["name"]), {}
    named = _NAME.search(text)
    # The label keeps the text from being read as valid arguments.
    return named[1] if named else "unnamed", f"Unreadable call: {text}"

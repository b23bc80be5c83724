"""Writes each block's table of settings in the block reference. `make proto` runs it."""

import json
import re
from pathlib import Path

from sabar.blocks.base import Block
from sabar.blocks.catalog import installed_blocks
from sabar.blocks.tools import ToolResource
from sabar.contracts.base import Json

PAGE = Path(__file__).parents[1] / "docs/reference/blocks.md"

_HEAD = "| Setting | Takes | Default | Meaning |\n|---|---|---|---|\n"
_KINDS = {"string": "text", "boolean": "true or false", "object": "a map", "array": "a list"}
_KINDS |= {"integer": "a whole number", "number": "a number"}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "over", "maximum": "up to"}
_BOUNDS |= {"maxItems": "of up to", "maxProperties": "of up to"}


def _takes(schema: Json, definitions: Json) -> list[str]:
    if "$ref" in schema:
        return _takes(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [*dict.fromkeys(kind for each in options for kind in _takes(each, definitions))]
    if "enum" in schema or "const" in schema:
        return [f"`{each}`" for each in schema.get("enum", [schema.get("const")])]
    if (kind := schema.get("type")) == "null":
        return []
    if isinstance(kind, list):
        return ["a duration"]
    bounds = (f"{word} {schema[key]:,.12g}" for key, word in _BOUNDS.items() if key in schema)
    return [" ".join([_KINDS.get(kind, "any JSON"), *bounds])]


def types_cell(schema: Json, definitions: Json) -> str:
    """The types and bounds that a field takes, in words."""
    return ", ".join(_takes(schema, definitions))


def default_cell(schema: Json, *, required: bool) -> str:
    value = schema.get("default")
    if value in (None, "", [], {}):
        return "required" if required else ""
    text = value if isinstance(value, str) else json.dumps(value)
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def table(block: type[Block]) -> str:
    """A block's table of settings, without those of every tool unless it describes them anew."""
    schema, rows = block.model_json_schema(), ""
    shared = ToolResource.model_fields if issubclass(block, ToolResource) else {}
    for key, setting in schema["properties"].items():
        meaning = " ".join(setting.get("description", "").split())
        if key not in shared or meaning not in ("", shared[key].description):
            takes = types_cell(setting, schema.get("$defs"))
            default = default_cell(setting, required=key in schema.get("required", ()))
            rows += f"| `{key}` | {takes} | {default} | {meaning} |\n"
    return _HEAD + rows if rows else ""


def page() -> str:
    text = PAGE.read_text()
    for name, block in installed_blocks().items():
        # A new block needs its heading and its first paragraph, which the table follows.
        old = rf"(## `{name}`\n\n(?:.+\n)+)(?:\n{re.escape(_HEAD)}(?:\|.*\n)+)?"
        if found := re.search(old, text):
            new = table(block)
            text = text[: found.end(1)] + (new and f"\n{new}") + text[found.end() :]
    return text


if __name__ == "__main__":
    PAGE.write_text(page())

"""The installed blocks."""

import re
from functools import cache
from importlib.metadata import EntryPoint
from inspect import isabstract

from sabar.blocks.base import Block, Catalog
from sabar.blocks.entry_points import choose_entry_points, import_failure, package_of
from sabar.contracts.failures import SabarError
from sabar.contracts.workflow import Node

_FIRST_RELEASE = {
    "agent", "ai_transform", "approval", "chat_model", "chat_respond", "chat_trigger", "classify",
    "code", "code_interpreter", "collect", "evaluation", "evaluation_trigger", "fail",
    "file_search", "function_tool", "guardrails", "http", "if", "image_generation", "manual",
    "mcp_call", "mcp_server", "mcp_tool", "memory", "message_agent", "note", "output_format",
    "respond", "schedule", "server_command", "set_state", "shell", "split", "switch", "tool",
    "transform", "wait", "web_search", "webhook", "while", "workflow_tool",
}  # fmt: skip
"""The built-in types that no plug-in has ever been able to take. Never add to them."""


@cache
def installed_blocks() -> Catalog:
    """Load every block. A faulty one stops the process, so that its fault is seen at once."""
    points = choose_entry_points("sabar.blocks", _FIRST_RELEASE, _faulty)
    return {name: _loaded(point) for name, point in points.items()}


def _loaded(point: EntryPoint) -> type[Block]:
    if not re.fullmatch(r"[a-z][a-z0-9_.-]*", point.name):
        raise _faulty(point, "a type is written in lower case, as in `send_invoice`")
    try:
        block = point.load()
    except Exception as error:
        raise _faulty(point, import_failure(error)) from error
    if not (isinstance(block, type) and issubclass(block, Block)):
        raise _faulty(point, f"{point.value} does not derive from a class in sabar.blocks")
    if isabstract(block):
        raise _faulty(point, f"it lacks `{min(block.__abstractmethods__)}`")
    settings = {info.alias or key for key, info in block.model_fields.items()}
    if taken := settings & Node.model_fields.keys():
        raise _faulty(point, f"`{min(taken)}` is a key of every node, so no setting can have it")
    return block


def _faulty(point: EntryPoint, reason: str) -> SabarError:
    package = package_of(point)
    message = f"The block '{point.name}' of the package {package} cannot be used: {reason}"
    return SabarError("invalid_block", f"{message}. Mend that package, or uninstall it")

"""The installed blocks."""

import logging
import re
from collections.abc import Callable, Collection
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from inspect import isabstract

from sabar.blocks.base import Block, Catalog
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

log = logging.getLogger(__name__)


@cache
def installed_blocks() -> Catalog:
    """Load every block. A faulty one stops the process, so that its fault is seen at once."""
    points = choose_entry_points("sabar.blocks", _FIRST_RELEASE, _faulty)
    return {name: _loaded(point) for name, point in points.items()}


def choose_entry_points(
    group: str, reserved: Collection[str], faulty: Callable[[EntryPoint, str], SabarError]
) -> dict[str, EntryPoint]:
    """Give a group's entry points by name, in order. `faulty` makes the error for a name's twin.

    A plug-in wins over a built-in whose name is not `reserved`, since it may have had the name
    first, and stored workflows mean the plug-in.
    """
    chosen: dict[str, EntryPoint] = {}
    for point in sorted(entry_points(group=group), key=lambda p: (p.name, not _is_built_in(p))):
        if other := chosen.get(point.name):
            if point.name in reserved or not _is_built_in(other):
                raise faulty(point, f"the package {_package(other)} has that type too")
            log.warning("The package %s hides the built-in '%s'", _package(point), point.name)
        chosen[point.name] = point
    return chosen


def _is_built_in(point: EntryPoint) -> bool:
    return _package(point) == "sabar"


def _loaded(point: EntryPoint) -> type[Block]:
    if not re.fullmatch(r"[a-z][a-z0-9_.-]*", point.name):
        raise _faulty(point, "a type is written in lower case, as in `send_invoice`")
    try:
        block = point.load()
    except Exception as error:
        raise _faulty(point, f"{type(error).__name__}: {error}") from error
    if not (isinstance(block, type) and issubclass(block, Block)):
        raise _faulty(point, f"{point.value} does not derive from a class in sabar.blocks")
    if isabstract(block):
        raise _faulty(point, f"it lacks `{min(block.__abstractmethods__)}`")
    settings = {info.alias or key for key, info in block.model_fields.items()}
    if taken := settings & Node.model_fields.keys():
        raise _faulty(point, f"`{min(taken)}` is a key of every node, so no setting can have it")
    return block


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _faulty(point: EntryPoint, reason: str) -> SabarError:
    message = f"The block '{point.name}' of the package {_package(point)} cannot be used: {reason}"
    return SabarError("invalid_block", f"{message}. Mend that package, or uninstall it")

"""The installed blocks."""

import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from inspect import isabstract

from sabar.blocks.base import Block, Catalog
from sabar.contracts.failures import SabarError
from sabar.contracts.workflow import Node


@cache
def installed_blocks() -> Catalog:
    """A faulty one stops the process: a replica that went on without it would fail its runs."""
    points: dict[str, EntryPoint] = {}
    for point in sorted(entry_points(group="sabar.blocks"), key=lambda point: point.name):
        if point.name in points:
            raise _faulty(point, f"the package {_package(points[point.name])} has that type too")
        points[point.name] = point
    return {name: _loaded(point) for name, point in points.items()}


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

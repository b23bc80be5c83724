"""Warn of placeholders that are valid, but whose path will probably find nothing."""

import json
import re

from sabar.blocks.tools import ToolResource
from sabar.contracts.base import Json
from sabar.engine.definition.plan import Plan
from sabar.engine.definition.source import Path
from sabar.engine.expressions.placeholders import (
    ROOTS,
    Placeholder,
    Reference,
    has_placeholder,
    unquoted_keys,
)
from sabar.engine.validation.report import Report, suggestion
from sabar.engine.validation.shapes import NO_JSON, USAGE, Gap, Shapes, declared_keys, gap_in

_ROOT = rf"(?:{'|'.join(ROOTS)})\b"
# A column may be named `Price - EUR`, `Amount (EUR)`, `Yes/No` or `+1`.
_EXPRESSION = re.compile(
    r"\||&&|[=!<>]=|\*| [+<>] |\w ?\+ ?\d|\w\((?!s\)|e\))|:-|:,?$|^-\d+$"
    rf"|(?: [-/%]|/) ?(?:\d+$|{_ROOT})| (?:or|and|if) (?:{_ROOT}|'|\d+$)"
)
_SIZE = "Only a condition can count, as in size({input.items}), or else a `code` node"


def check_paths(report: Report, path: Path, found: Placeholder, plan: Plan, shapes: Shapes) -> None:
    for reference in found.references:
        if warning := _warning_for(reference, path[1], plan, shapes):
            report.warn(path, f"{reference.text}: {warning}")
    if has_placeholder(found.default):
        message = "a default in quotes is plain text. For another value, write as in ?? input.x"
        report.warn(path, f"{found.text}: {message}")


def _warning_for(found: Reference, reader: str, plan: Plan, shapes: Shapes) -> str | None:
    nodes: list[str] = []
    schemas: list[Json] = []
    inside, known, subject = found.path, set(), "what `set_state` writes"
    if found.root == "state" and inside:
        schemas = list(shapes.setters.get(inside[0], {}).values())
        inside, known = inside[1:], {inside[0]} if schemas else set()
    elif found.root == "outputs" and inside:
        nodes = [inside[0]] if inside[1:2] == ("parsed",) else []
        inside, known = inside[2:], {inside[0]}
    elif found.root == "last_output_parsed":
        nodes = shapes.previous(reader)
    elif found.root == "run" and inside[:1] == ("usage",):
        schemas, inside, subject = [USAGE], inside[1:], "a run's usage"
    schemas += (schema for node in nodes for schema in shapes.parsed(node))
    known |= declared_keys(schemas, inside) | _declared_by_callers(found, reader, plan)
    if warning := _expression_warning(
        [key for key in unquoted_keys(found) if key not in known], found
    ):
        return warning
    if found.root == "state" and found.path:
        if shapes.sets_any_state:
            return None
        if warning := _unset_state_warning(found.path[0], reader, shapes):
            return warning
    if nodes and all(schema is NO_JSON for schema in schemas):
        return f"'{nodes[0]}' has no output format, so its answer is only text. Link one to it"
    gap = gap_in(schemas, inside)
    subject = f"the output of '{nodes[0]}'" if nodes else subject
    return f"{subject} has no field '{gap.key}'{_advice(gap)}" if gap else None


def _declared_by_callers(found: Reference, reader: str, plan: Plan) -> set[str]:
    """Return the path's keys that a trigger's or a tool's schema declares.

    A caller may send more than a schema names, so these can only prevent a warning.
    """
    if found.root == "args":
        tool = plan.nodes[reader].block
        offer = tool.offer() if isinstance(tool, ToolResource) else None
        return declared_keys([offer.parameters] if offer else [], found.path)
    if found.root not in ("input", "event"):
        return set()
    schemas = [trigger.input_shape() for trigger in plan.triggers.values()]
    return declared_keys(schemas, found.path[found.root == "event" :])


def _expression_warning(keys: list[str], found: Reference) -> str | None:
    for key in keys:
        quoted = f"If that is a field's name, write [{json.dumps(key, ensure_ascii=False)}]"
        if _EXPRESSION.search(key):
            return (
                f"a placeholder computes nothing, so this reads a field named '{key}'. Use a "
                f"`code` node, or in a condition write the rest outside the braces. {quoted}"
            )
        if key == "length" == found.path[-1]:
            return f"a list or a text has no `length`. {_SIZE}. {quoted}"
    return None


def _unset_state_warning(name: str, reader: str, shapes: Shapes) -> str | None:
    setters = shapes.setters.get(name)
    if not setters:
        return f"no `set_state` node sets '{name}'{suggestion(name, shapes.setters)}"
    if any(shapes.may_precede(setter, reader) for setter in setters):
        return None
    return (
        f"'{name}' is set by '{next(iter(setters))}', which does not run before this node. "
        "Each run starts with an empty state, and each branch has its own"
    )


def _advice(gap: Gap) -> str:
    if gap.in_list and not gap.fields:
        return "; it is a list there, whose items are .0, .1 and so on"
    return suggestion(gap.key, gap.fields)

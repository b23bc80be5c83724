"""Check what settings refer to: values, through placeholders, and connections."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace

from sabar.blocks.base import AgentBlock, Block, ResourceBlock, TriggerBlock
from sabar.blocks.expressions import RESPONSE_FIELDS, Dialect, DialectName
from sabar.blocks.http_settings import HttpSettings
from sabar.blocks.providers import ProvidersWith
from sabar.blocks.settings import Source
from sabar.blocks.tools import CalledTool, ToolResource, WrappingTool
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import Paging
from sabar.engine.definition.bound_node import BoundNode
from sabar.engine.definition.plan import Plan
from sabar.engine.definition.source import Path
from sabar.engine.expressions.conditions import compiled
from sabar.engine.expressions.placeholders import (
    Placeholder,
    Reference,
    around_placeholders,
    filled_keys,
    has_placeholder,
    placeholders,
    texts,
)
from sabar.engine.validation.braces import brace_warnings
from sabar.engine.validation.paths import check_paths
from sabar.engine.validation.report import Report
from sabar.engine.validation.shapes import Shapes
from sabar.engine.validation.tags import check_tag_reference
from sabar.engine.validation.visibility import item_fields, readable_nodes

_FIELDS = {
    "outputs": ("raw", "parsed", "files", "citations"),
    "run": ("id", "started_at", "usage"),
    "event": ("body", "headers", "query", "attachments", "conversation", "user"),
    "item": ("index", "count", "value", "iteration"),
}
_IN_PAGING = ((), *((name,) for name in Paging.model_fields))
_HOSTING = ProvidersWith("hosted_tools")


@dataclass(frozen=True)
class _Scope:
    """What a node's placeholders can see."""

    earlier: Set[str]
    item: Set[str]
    arguments: dict[str, Json] | None = None
    event_only: bool = False
    in_tag: bool = False


def placed_blocks(plan: Plan) -> Iterator[tuple[Path, BoundNode]]:
    for bound in plan.nodes.values():
        yield ("nodes", bound.id), bound
        if isinstance(bound.block, WrappingTool):
            yield ("nodes", bound.id, bound.block.action_setting), plan.actions[bound.id]


def check_connections(report: Report, connections: Mapping[str, str]) -> None:
    blocks: list[tuple[Path, Block]] = [(at, bound.block) for at, bound in report.blocks.items()]
    parts = [((*path, *at), part) for path, block in blocks for at, part in block.parts().items()]
    for path, block in blocks + parts:
        for setting, providers in block.connections().items():
            name = getattr(block, setting)
            if name not in connections:
                command = f"sabar connections add {name} --provider {providers[0]}"
                message = f"there is no connection '{name}'; add it in Connections (`{command}`)"
                report.error((*path, setting), message)
            elif connections[name] not in providers:
                wanted = " or ".join(providers)
                message = f"'{name}' is a connection to {connections[name]}; this needs {wanted}"
                report.error((*path, setting), message)
        found = {each: connections.get(getattr(block, each)) for each in block.connections()}
        known = {setting: provider for setting, provider in found.items() if provider}
        if known and known == found and (mistake := block.mistake(known)):
            report.error(path, mistake)


def check_hosted(report: Report, plan: Plan, connections: Mapping[str, str]) -> None:
    for agent in (each for each in plan.nodes.values() if isinstance(each.block, AgentBlock)):
        used = (connections.get(choice.connection) for choice in plan.resources(agent.id).choices)
        other = next((each for each in used if each not in (*_HOSTING, None)), None)
        for tool in (plan.nodes[id_] for id_ in agent.node.uses.get("tools", ()) if other):
            if isinstance(tool.block, CalledTool) and tool.block.hosted():
                message = f"is required, as '{agent.id}' has a model at {other} and not at OpenAI"
                report.error(("nodes", tool.id, "connection"), message)


def check_placeholders(report: Report, plan: Plan, limits: Limits) -> None:
    earlier, items = readable_nodes(plan), item_fields(plan)
    shapes = Shapes(plan, earlier)
    for path, bound in placed_blocks(plan):
        owner = plan.nodes[bound.id].block
        scope = _Scope(
            earlier.get(bound.id, plan.nodes.keys()),
            items.get(bound.id, set(_FIELDS["item"])),
            _parameters(owner) if isinstance(owner, ToolResource) else None,
            isinstance(owner, TriggerBlock),
        )
        cel = list(_cel_settings(bound.block))
        for place, text, dialect in cel:
            _check_cel(report, (*path, *place), text, dialect, limits)
        on_run = ((place, text) for place, text, dialect in cel if dialect != "response")
        for place, text in (*_templates(bound), *on_run):
            _check_text(report, (*path, *place), text, scope, plan, shapes, limits)
        for name, text in bound.tags.items():
            in_tag = replace(scope, in_tag=True)
            _check_text(report, (*path, "tags", name), text, in_tag, plan, shapes, limits)
        for name in bound.block.templates():
            for place, key in filled_keys(bound.node.settings.get(name), (name,)):
                if not report.takes_warnings:
                    break
                # Only a warning: in format 1, any key is valid.
                apart = Report(report.source)
                _check_text(apart, (*path, *place), key, scope, plan, shapes, limits)
                for finding in (*apart.errors, *apart.warnings):
                    report.warn((*path, *place), finding.message)
        _check_composed(report, path, bound)
        if not (isinstance(owner, ResourceBlock) and owner.stands_alone):
            _check_fixed(report, path, bound, {place[0] for place, _, _ in cel})


def check_texts_alone(report: Report, limits: Limits) -> None:
    """The part of `check_placeholders` that needs no other node, for a graph that has errors."""
    for path, bound in report.blocks.items():
        for place, text, dialect in _cel_settings(bound.block):
            _check_cel(report, (*path, *place), text, dialect, limits)
        _check_composed(report, path, bound)


def _cel_settings(block: Block) -> Iterator[tuple[Path, str, DialectName]]:
    for place, text in block.conditions().items():
        yield place, text, "condition"
    for name, info in type(block).model_fields.items():
        for marker in info.metadata:
            if isinstance(marker, Dialect) and getattr(block, name) is not None:
                yield (name,), getattr(block, name), marker.name


def _check_cel(report: Report, path: Path, text: str, dialect: DialectName, limits: Limits) -> None:
    try:
        found = compiled(text, dialect).found
    except SabarError as error:
        report.error(path, error.failure.message)
        return
    for placeholder in found if dialect == "response" else ():
        _check_default(report, path, placeholder, limits)
        for each in placeholder.references:
            if each.root != "response":
                message = f"{each.text}: this reads only the response, as in {{response.parsed.x}}"
                report.error(path, message)
            elif each.path and each.path[0] not in RESPONSE_FIELDS:
                report.unknown_name(path, "field of a response", each.path[0], RESPONSE_FIELDS)


def _check_text(
    report: Report, path: Path, text: str, scope: _Scope, plan: Plan, shapes: Shapes, limits: Limits
) -> None:
    arguments = (scope.arguments or {}).get("properties", {}).keys()
    names = plan.nodes.keys(), shapes.setters.keys(), arguments
    for doubt in brace_warnings(text, *names, is_url=path[-1] == "url"):
        report.warn(path, doubt)
    for placeholder in dict.fromkeys(placeholders(text)):
        errors = len(report.errors)
        _check_default(report, path, placeholder, limits)
        for reference in placeholder.references:
            if scope.in_tag:
                check_tag_reference(report, path, reference)
            if not scope.in_tag or reference.root == "event":
                _check(report, path, reference, scope, plan)
        if len(report.errors) == errors and report.takes_warnings:
            check_paths(report, path, placeholder, plan, shapes)


def _parameters(tool: ToolResource) -> dict[str, Json]:
    offer = tool.offer()
    return offer.parameters if offer else {"additionalProperties": True}


def _templates(bound: BoundNode) -> Iterator[tuple[Path, str]]:
    for name in bound.block.templates():
        yield from texts(bound.node.settings.get(name), (name,))


def _check_composed(report: Report, path: Path, bound: BoundNode) -> None:
    for name, template in bound.block.templates().items():
        if template.compose and isinstance(text := bound.node.settings.get(name), str):
            try:
                template.compose(around_placeholders(text), [""] * len(placeholders(text)))
            except SabarError as error:
                report.error((*path, name), error.failure.message)


def _check_fixed(report: Report, path: Path, bound: BoundNode, conditions: Set[str]) -> None:
    fields = type(bound.block).model_fields.items()
    sources = [name for name, info in fields if Source() in info.metadata]
    for name, value in bound.node.settings.items():
        if name not in {*bound.block.templates(), *conditions, *sources} and has_placeholder(value):
            report.warn((*path, name), "takes no placeholder, so it is used as it is written")


def _check_default(report: Report, path: Path, found: Placeholder, limits: Limits) -> None:
    try:
        found.fallback(limits)
    except SabarError:
        message = f"the default in {found.text} is neither JSON nor a path such as input.x"
        report.error(path, f'{message}; text needs quotes: ?? "none"')


def _check(report: Report, path: Path, found: Reference, scope: _Scope, plan: Plan) -> None:
    if scope.event_only and found.root != "event":
        report.error(path, f"{found.text} has no value before a run starts; use {{event.…}}")
    elif found.root == "item":
        _check_item(report, path, found, scope.item)
    elif found.root == "args":
        _check_argument(report, path, found, scope.arguments)
    elif found.root == "outputs":
        _check_output(report, path, found, scope, plan)
    elif found.root == "run" and found.path and found.path[0] not in _FIELDS["run"]:
        report.unknown_name(path, "field of a run", found.path[0], _FIELDS["run"])
    elif found.root == "last_output" and found.path:
        report.error(
            path, f"{found.text}: `last_output` is text; fields are in `last_output_parsed`"
        )
    elif found.root == "event" and found.path:
        added = (name for trigger in plan.triggers.values() for name in trigger.event_fields)
        if found.path[0] not in (fields := dict.fromkeys((*_FIELDS["event"], *added))):
            report.warn(path, f"{found.text}: an event has {', '.join(fields)}")


def _check_item(report: Report, path: Path, found: Reference, fields: Set[str]) -> None:
    name = found.path[0] if found.path else "index"
    if name not in _FIELDS["item"] and "index" in fields:
        inside = ".".join(found.path)
        report.error(path, f"{found.text}: the item itself is {{input}}; write {{input.{inside}}}")
    elif name not in fields:
        place = "a `while`" if name == "iteration" else "a split"
        report.error(path, f"{found.text} has a value only inside {place}")


def _check_argument(
    report: Report, path: Path, found: Reference, schema: dict[str, Json] | None
) -> None:
    if schema is None:
        report.error(path, f"{found.text} has a value only in a tool's block")
        return
    # With anything but plain properties, the schema may declare an argument elsewhere.
    plain = schema.keys().isdisjoint({"$ref", "allOf", "anyOf", "oneOf", "patternProperties"})
    closed = plain and not schema.get("additionalProperties")
    if closed and found.path and found.path[0] not in schema["properties"]:
        report.unknown_name(path, "parameter", found.path[0], schema["properties"])


def _fields_of(plan: Plan, node_id: str) -> tuple[str, ...]:
    block = plan.nodes[node_id].block
    if not isinstance(block, HttpSettings):
        return _FIELDS["outputs"]
    return (*_FIELDS["outputs"], "status", "headers", *(["paging"] if block.paginate else ()))


def _check_output(report: Report, path: Path, found: Reference, scope: _Scope, plan: Plan) -> None:
    if not found.path:
        report.error(path, "name a node, as in {outputs.my_node.raw}")
    elif found.path[0] not in plan.nodes:
        report.unknown_name(path, "node", found.path[0], plan.nodes)
    elif found.path[0] not in scope.earlier:
        outside = set(plan.layout.around(found.path[0])) - set(plan.layout.around(path[1]))
        collect = next(filter(None, map(plan.layout.collects.get, sorted(outside))), None)
        cause = (
            f"'{found.path[0]}' runs for each item; read '{collect}'"
            if collect
            else f"'{found.path[0]}' does not run before this node"
        )
        report.error(path, f"{found.text}: {cause}")
    elif len(found.path) > 1 and found.path[1] not in (fields := _fields_of(plan, found.path[0])):
        report.unknown_name(path, "field of an output", found.path[1], fields)
    elif found.path[1:2] == ("paging",) and found.path[2:3] not in _IN_PAGING:
        report.unknown_name(path, "field of an output", found.path[2], Paging.model_fields)
    elif len(found.path) > 2 and found.path[1] == "raw":
        report.error(path, f"{found.text}: `raw` is text; fields are in `parsed`")

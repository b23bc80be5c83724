"""Tell whether a condition rests on `{event.user}`, directly or through earlier steps."""

from collections.abc import Iterator

from sabar.blocks.base import StepBlock
from sabar.blocks.values import ValueBlock
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.placeholders import Reference, has_placeholder, references

_PREVIOUS = ("last_output", "last_output_parsed")


def is_user(reference: Reference) -> bool:
    return reference.root == "event" and reference.path[:1] == ("user",)


def reads_user(plan: Plan, node: str, condition: str) -> bool:
    """True if a condition, evaluated at a step of `node`, reads the user or a value made from them.

    It follows outputs, state and items back to their settings, and not what a model writes.
    """
    pending = [(node, found) for found in references(condition)]
    seen: set[str] = set()
    while pending:
        reader, found = pending.pop()
        if is_user(found):
            return True
        for source in set(_sources(plan, reader, found)) - seen:
            seen.add(source)
            pending += ((source, each) for each in references(plan.nodes[source].node.settings))
    return False


def _sources(plan: Plan, reader: str, found: Reference) -> Iterator[str]:
    """The nodes that may have given the value at a path."""
    if found.root == "outputs":
        yield from plan.nodes.keys() & found.path[:1]
    elif found.root == "state":
        yield from (id_ for id_ in plan.nodes if _may_set(plan, id_, found.path))
    elif found.root in _PREVIOUS:
        yield from _previous(plan, reader)
    elif found.root in ("input", "item") and reader in plan.layout.ranks:
        yield from plan.layout.around(reader)


def _may_set(plan: Plan, node: str, path: tuple[str, ...]) -> bool:
    block = plan.nodes[node].block
    if not (isinstance(block, ValueBlock) and block.sets_state):
        return False
    names = block.written()
    if not (path and isinstance(names, dict)):
        return True
    return path[0] in names or any(map(has_placeholder, names))


def _previous(plan: Plan, node: str) -> set[str]:
    """The nearest nodes before this one that have an output of their own."""
    found: set[str] = set()
    pending, seen = [node], {node}
    while pending:
        for source in {id_ for id_, _ in plan.layout.sources.get(pending.pop(), ())} - seen:
            seen.add(source)
            block = plan.nodes[source].block
            if isinstance(block, StepBlock) and not block.only_steers():
                found.add(source)
            else:
                pending.append(source)
    return found

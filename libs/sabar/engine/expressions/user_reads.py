"""Tell whether a condition rests on `{event.user}`, directly or through earlier steps."""

from collections.abc import Iterator

from sabar.blocks.base import StepBlock
from sabar.blocks.control import CollectBlock
from sabar.blocks.screens import ScreenBlock
from sabar.blocks.values import ValueBlock
from sabar.contracts.base import Json
from sabar.contracts.channels import Speaker
from sabar.engine.definition.plan import Plan
from sabar.engine.expressions.placeholders import Reference, has_placeholder, references

_PREVIOUS = ("last_output", "last_output_parsed")


def is_user(reference: Reference) -> bool:
    return reference.root == "event" and reference.path[:1] == ("user",)


def reads_user(plan: Plan, node: str, value: Json, *, in_input: bool = False) -> bool:
    """True if a condition or settings, at a step of `node`, read the user or what is made of them.

    It follows outputs, state and items back to their settings, and not what a model writes. With
    `in_input`, the run's own input counts as the user.
    """
    pending = [(node, found) for found in references(value)]
    seen: set[str] = set()
    while pending:
        reader, found = pending.pop()
        if is_user(found) or (in_input and _is_input(found)):
            return True
        for source in set(_sources(plan, reader, found)) - seen:
            if in_input and source in plan.triggers:
                return True
            seen.add(source)
            pending += ((source, each) for each in references(_settings_of(plan, source)))
    return False


def speaker_for_child(plan: Plan, step: str, node: str, speaker: Speaker | None) -> Speaker | None:
    """Note on an unverified speaker whether `node`, called at `step`, passes their claim on."""
    if speaker is None or speaker.verified:
        return speaker
    passes = reads_user(plan, step, _settings_of(plan, node), in_input=speaker.in_input)
    return speaker.model_copy(update={"in_input": passes})


def _settings_of(plan: Plan, node: str) -> Json:
    """With the defaults that hold a placeholder, such as a guardrail's `{input}`."""
    bound = plan.nodes[node]
    defaults = {name: info.default for name, info in type(bound.block).model_fields.items()}
    texts = {name: each for name, each in defaults.items() if isinstance(each, str)}
    return texts | dict(bound.node.settings)


def _is_input(found: Reference) -> bool:
    return found.root == "input" or (found.root == "event" and found.path[:1] in ((), ("body",)))


def _sources(plan: Plan, reader: str, found: Reference) -> Iterator[str]:
    """The nodes that may have given the value at a path."""
    for source in _givers(plan, reader, found):
        yield source
        if isinstance(plan.nodes[source].block, CollectBlock):
            splits = {id_ for id_, _ in plan.layout.sources.get(source, ())}
            yield from (id_ for id_ in plan.layout.ranks if splits & {*plan.layout.around(id_)})


def _givers(plan: Plan, reader: str, found: Reference) -> Iterator[str]:
    if found.root == "outputs":
        yield from plan.nodes.keys() & found.path[:1]
    elif found.root == "state":
        yield from (id_ for id_ in plan.nodes if _may_set(plan, id_, found.path))
    elif found.root in _PREVIOUS:
        yield from _previous(plan, reader)
    elif found.root in ("input", "item") and reader in plan.layout.ranks:
        yield from plan.layout.around(reader)
        if found.root == "input":
            yield from _rebinding(plan, reader)


def _rebinding(plan: Plan, node: str) -> Iterator[str]:
    """The nodes before this one whose output becomes `{input}`."""
    for id_, bound in plan.nodes.items():
        masks = isinstance(bound.block, ScreenBlock) and bound.block.mode == "mask"
        if (masks or isinstance(bound.block, CollectBlock)) and node in plan.downstream(id_):
            yield id_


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
            # A guardrail that only checks still gives what it checked as its output.
            steers = isinstance(block, StepBlock) and block.only_steers()
            if isinstance(block, ScreenBlock) or not steers:
                found.add(source)
            if steers:
                pending.append(source)
    return found

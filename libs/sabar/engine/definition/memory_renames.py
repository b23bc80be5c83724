"""Follow a memory node through a rename, from one version of a workflow to the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count

from sabar.blocks.base import MemoryResource
from sabar.contracts.base import Json
from sabar.engine.definition.plan import Plan


@dataclass(frozen=True)
class _Memory:
    node: str
    key: Json
    agents: dict[str, Json]
    """The settings of each agent that uses it."""


@dataclass(frozen=True)
class MemoryRenames:
    """Which stored turns each memory node of a new version goes on with."""

    names: dict[str, str]
    """By node, the name that its turns are stored under. A removed node keeps its entry."""
    unclear: dict[str, list[str]]
    """For each new node that starts empty, the removed nodes that it might have been."""


def succession(old: Plan | None, names: Mapping[str, str], new: Plan) -> MemoryRenames:
    """Give each memory node of `new` the stored name of the node of `old` that it continues.

    `names` is that of `old`. A node that it lacks is stored under its own name.
    """
    before, after = _memories(old), _memories(new)
    known = {node: node for node in before} | dict(names)
    renamed = _renamed_agents(old, new)
    kept = set(before) & set(after)
    unused = {node for node, each in after.items() if not each.agents}
    rules: tuple[Callable[[_Memory, _Memory], bool], ...] = (
        # First, as one node may take the name that another has just given up.
        lambda a, b: _same_use(a, b) and a.node not in unused,
        lambda a, b: a.node == b.node,
        lambda a, b: b.node not in kept and bool(a.agents.keys() & b.agents.keys()),
        lambda a, b: renamed(a, b) and [*a.agents.values()] == [*b.agents.values()],
        renamed,
    )
    found: dict[str, str] = {}
    for rule in rules:
        for was, now in _sole_pairs(before, after, rule):
            found[now] = known.pop(was)
            del before[was], after[now]
    unclear = {node: [*before] for node in after if before and node not in known}
    for node in after:
        taken = {*found.values(), *known.values()}
        spare = (name for n in count(2) if (name := f"{node}#{n}") not in taken)
        found[node] = known.pop(node, "") or (next(spare) if node in taken else node)
    # A removed node whose name a renamed one took keeps its turns to itself.
    known = {f"{name}#" if node in found else node: name for node, name in known.items()}
    return MemoryRenames(known | found, unclear)


def _memories(plan: Plan | None) -> dict[str, _Memory]:
    nodes = plan.nodes if plan else {}
    found = {
        id_: _Memory(id_, bound.node.settings.get("key"), {})
        for id_, bound in nodes.items()
        if isinstance(bound.block, MemoryResource)
    }
    for id_, bound in nodes.items():
        for memory in found.keys() & bound.node.uses.get("memory", ()):
            found[memory].agents[id_] = bound.node.settings
    return found


def _same_use(was: _Memory, now: _Memory) -> bool:
    return bool(was.agents) and (was.agents.keys(), was.key) == (now.agents.keys(), now.key)


def _renamed_agents(old: Plan | None, new: Plan) -> Callable[[_Memory, _Memory], bool]:
    """Make a rule that pairs memories with one key whose agents were all renamed.

    A memory must not pass from an agent that stays to another, or to one that had none.
    """
    staying = old.nodes.keys() & new.nodes.keys() if old else set[str]()
    return lambda was, now: was.key == now.key and staying.isdisjoint({*was.agents, *now.agents})


def _sole_pairs(
    before: dict[str, _Memory], after: dict[str, _Memory], fit: Callable[[_Memory, _Memory], bool]
) -> list[tuple[str, str]]:
    """The pairs that fit, of nodes that fit no other."""
    pairs = [(a.node, b.node) for a in before.values() for b in after.values() if fit(a, b)]
    olds, news = [was for was, _ in pairs], [now for _, now in pairs]
    return [(was, now) for was, now in pairs if olds.count(was) == news.count(now) == 1]

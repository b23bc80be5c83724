"""Index a workflow's data links: what is inside each split or loop, and in what order."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

from sabar.blocks.base import Block, TriggerBlock
from sabar.blocks.control import CollectBlock, ContainerBlock, LoopBlock, SplitBlock
from sabar.contracts.workflow import DEFAULT_PORT, Node

Link = tuple[str, str]
"""A node and one of its ports."""


class Layout:
    """The graph of the nodes that a trigger leads to. With `problems`, it cannot run."""

    def __init__(self, nodes: Mapping[str, Node], blocks: Mapping[str, Block]) -> None:
        self._blocks = blocks
        self._triggers = [id_ for id_, block in blocks.items() if isinstance(block, TriggerBlock)]
        self.container: dict[str, str | None] = dict.fromkeys(self._triggers)
        """The innermost split or loop around each node."""
        self.sources: defaultdict[str, list[Link]] = defaultdict(list)
        """A collect's one source is its split."""
        self.targets: defaultdict[str, list[str]] = defaultdict(list)
        """What follows a node in its own frame."""
        self.entries: defaultdict[str, list[str]] = defaultdict(list)
        """Where a container's frames begin."""
        self.exits: defaultdict[str, list[Link]] = defaultdict(list)
        """The links from a container's frames to its collect, or back to itself."""
        self.collects: dict[str, str] = {}
        self.problems: list[tuple[str, str]] = []
        self._unvisited = deque(self._triggers)
        while self._unvisited:
            source = self._unvisited.popleft()
            for port, targets in nodes[source].next.items():
                for target in targets:
                    self._place(source, port, target)
        self.ranks = self._ranked()
        """Each node after its sources, and branches in declared order.

        Where branches meet, the write of the higher rank wins. That keeps both cause and effect
        and the declared order, whichever branch finishes first.
        """

    def around(self, node_id: str) -> Iterator[str]:
        """The containers around a node, innermost first."""
        container = self.container.get(node_id)
        while container is not None:
            yield container
            container = self.container[container]

    def following(self, node_id: str) -> list[str]:
        """The nodes that come right after a node, inside it or beside it."""
        return [*self.entries.get(node_id, ()), *self.targets.get(node_id, ())]

    def _place(self, source: str, port: str, target: str) -> None:
        block = self._blocks[source]
        enters = isinstance(block, ContainerBlock) and port == block.body_port
        inside = source if enters else self.container[source]
        if target == inside and isinstance(self._blocks[target], LoopBlock):
            self.exits[target].append((source, port))
        elif isinstance(self._blocks[target], CollectBlock):
            self._close(inside, (source, port), target)
        else:
            self._link((source, port), target, inside, self.entries if enters else self.targets)

    def _close(self, split: str | None, link: Link, collect: str) -> None:
        if split is None or not isinstance(self._blocks[split], SplitBlock):
            problem = f"'{collect}' collects a split's items, and this link is {_where(split)}"
            self.problems.append((link[0], problem))
        elif self.collects.get(split, collect) != collect:
            problem = f"'{self.collects[split]}' already collects the items of '{split}'"
            self.problems.append((link[0], problem))
        elif split not in self.collects and collect in self.container:
            self.problems.append((link[0], f"'{collect}' already collects another split's items"))
        else:
            self.exits[split].append(link)
            if split not in self.collects:
                self.collects[split] = collect
                self._link((split, DEFAULT_PORT), collect, self.container[split], self.targets)

    def _link(self, link: Link, target: str, inside: str | None, by: dict[str, list[str]]) -> None:
        if target not in self.container:
            self.container[target] = inside
            self._unvisited.append(target)
        if self.container[target] != inside:
            problem = (
                f"this link is {_where(inside)}, but '{target}' is "
                f"{_where(self.container[target])}. The way out of a split is a `collect`, and "
                "that of a loop is its `done` port; nothing links into either from outside"
            )
            self.problems.append((link[0], problem))
            return
        self.sources[target].append(link)
        if target not in by[link[0]]:
            by[link[0]].append(target)

    def _ranked(self) -> dict[str, int]:
        finished: list[str] = []
        seen: set[str] = set()
        stack: list[tuple[str, Iterator[str]]] = [("", reversed(self._triggers))]
        while stack:
            target = next(stack[-1][1], None)
            if target is None:
                finished.append(stack.pop()[0])
            elif target not in seen:
                seen.add(target)
                stack.append((target, reversed(self.following(target))))
        return {node_id: rank for rank, node_id in enumerate(reversed(finished[:-1]))}


def _where(container: str | None) -> str:
    return f"inside '{container}'" if container else "outside any split or loop"

"""Bound the work of one expression, by counting, since the engine has no clock."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

from pydantic_core import to_json

from sabar.contracts.base import Json
from sabar.contracts.effort import Abandoned, announcing, expect
from sabar.engine.expressions.cel_rewrite import ENDS_OPERAND, in_loops, is_variable, tokens_of

_BYTES_A_VALUE = 200
"""A text of this length costs as much as one more value."""
_SCANNED_A_VALUE = 200
"""CEL goes through a list so much faster than it hands one to Python."""
_COPIED_A_VALUE = 10
_VALUES_A_TURN = 3
_TOKENS_A_VALUE = 50
_FEW_COPIES = 10
_SEARCHES = {"contains", "startsWith", "endsWith"}


def with_counted_loops(source: str, *, builds: bool, indexed: bool) -> str:
    """Make each turn of a loop ask the budget first. The source compiles, and nests no loops.

    `builds` if a turn may keep copies of its item, and `indexed` if `with_checks` will follow.
    """

    def counted(arguments: list[str]) -> list[str]:
        name, first, *rest = arguments
        body = list(tokens_of(" , ".join([first, *rest])))
        uses = f"{len(body)} {' '.join(_uses(body, indexed))}"
        copies = body.count(name)
        item = f", {name}, {copies}" if builds or copies > _FEW_COPIES else ""
        return [name, f"_turn('{uses}'{item}) ? ({first}) : false", *rest]

    return in_loops(source, counted)


def _uses(body: list[str], indexed: bool) -> Iterator[str]:
    """What a turn may do with each variable: go through it, copy it, or copy one of its items."""
    padded = ["(", "(", *body, ")", ")", ")"]
    for index, token in enumerate(body):
        if not is_variable(token):
            continue
        before, after = padded[index : index + 2], padded[index + 3 : index + 6]
        is_whole = before[1] in ENDS_OPERAND and after[0] in ENDS_OPERAND
        if before == ["has", "("] and after[2] == ")":
            continue
        if indexed and is_whole and before[1] == "in":
            continue
        if after[0] == "[":
            yield f"item:{token}"
        elif (is_whole and {before[1], after[0]} & {"==", "!=", "in"}) or after[1] in _SEARCHES:
            yield f"scan:{token}"
        else:
            yield f"copy:{token}"


class Budget:
    """What one evaluation may still build, in bytes, and handle, in values."""

    def __init__(self, most_bytes: int, most_values: int, variables: Mapping[str, Json]) -> None:
        self._most_bytes = self._bytes = most_bytes
        self._values: float = most_values
        self._variables = variables
        self._turns: dict[str, float] = {}
        self.abandoned: Abandoned | None = None
        """CEL would take it for a function's error, so it is raised once CEL has returned."""

    @property
    def is_spent(self) -> bool:
        return self._bytes < 0 or self._values < 0

    def spend(self, size: int, values: float = 0) -> bool:
        """False once a limit is passed."""
        self._bytes -= size
        self._values -= values
        try:
            expect(values)
        except Abandoned as abandoned:
            self.abandoned, self._values = abandoned, -1
        return self._bytes >= 0 and self._values >= 0

    def build(self, value: Json) -> bool:
        return self.spend(*_measured(value))

    def turn(self, uses: str, item: Json = None, copies: int = 0) -> bool:
        if copies:
            size, weight = _measured(item)
            # Each use may copy the item, and the copies are made before they can be measured.
            if weight * copies > self._values or size * (copies - 1) > self._most_bytes:
                self._values = -1
        if uses not in self._turns:
            self._turns[uses] = self._cost_of_turn(*uses.split())
        return self.spend(0, self._turns[uses])

    def _cost_of_turn(self, tokens: str, *uses: str) -> float:
        @cache
        def cost(use: str) -> float:
            how, _, name = use.partition(":")
            value = self._variables.get(name)
            if how == "item" and isinstance(value, list | dict):
                items = value.values() if isinstance(value, dict) else value
                return max(map(weight_of, items), default=0) / _COPIED_A_VALUE
            return weight_of(value) / (_SCANNED_A_VALUE if how == "scan" else _COPIED_A_VALUE)

        return _VALUES_A_TURN + int(tokens) // _TOKENS_A_VALUE + sum(map(cost, uses))

    def counting(self, function: Callable[..., Json]) -> Callable[..., Json]:
        """The function, charged for what it takes and gives."""

        def counted(*arguments: Json) -> Json:
            result = function(*arguments)
            return result if self.spend(0, weight_of([*arguments, result])) else None

        return counted


def weight_of(value: Json) -> float:
    """How many values it holds, where a long text counts for several."""
    count, size, level = 0, 0, [value]
    while level:
        count += len(level)
        below: list[Json] = []
        for each in announcing(level):
            if type(each) is str:
                size += len(each)
            elif type(each) is list:
                below += each
            elif type(each) is dict:
                below += each.values()
        level = below
    return count + size / _BYTES_A_VALUE


def _measured(value: Json) -> tuple[int, float]:
    """Its size as JSON, and about how many values it holds."""
    text = to_json(value, bytes_mode="hex", serialize_unknown=True)
    inner = 0 if type(value) is str else text.count(b",") + text.count(b"[") + text.count(b"{")
    return len(text), 1 + inner + len(text) / _BYTES_A_VALUE

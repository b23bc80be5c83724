"""Do once what CEL would do again at each turn of a loop, or for nothing.

It copies a field each time it reads one, compiles a pattern each time it matches one, goes through
a list for each `in`, and copies a whole value to learn its size.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from sabar.contracts.base import Json
from sabar.engine.expressions.budget import Budget, weight_of
from sabar.engine.expressions.cel_rewrite import arguments_of, in_loops, is_variable, tokens_of

MATCHED = "_matched"
"""The field that `Patterns.matches` leaves out of its answer when it has none."""

Fields = dict[str, tuple[str, ...]]
"""By the variable that stands for it, a placeholder's variable and the fields that follow it."""

_REPEATS = re.compile(r"(\d{1,6})\}")


def with_hoisted_work(source: str) -> tuple[str, Fields]:
    """Rewrite source that compiles, and nests no loops."""
    names: dict[tuple[str, ...], str] = {}

    def hoisted(arguments: list[str]) -> list[str]:
        return [_with_kept_patterns(" ".join(_with_fields(each, names))) for each in arguments]

    source = " ".join(_with_sizes(list(tokens_of(in_loops(source, hoisted)))))
    return source, {name: path for path, name in names.items()}


def _with_fields(source: str, names: dict[tuple[str, ...], str]) -> Iterator[str]:
    tokens, at = [*tokens_of(source), "", ""], 0
    while token := tokens[at]:
        path, is_tested = [token], tokens[max(at - 2, 0) : at] == ["has", "("]
        while is_variable(token) and tokens[at + 1] == "." and tokens[at + 2].isidentifier():
            if tokens[at + 3] == "(" or (is_tested and tokens[at + 3] == ")"):
                break
            at += 2
            path.append(tokens[at])
        yield names.setdefault(tuple(path), f"_f{len(names)}") if path[1:] else token
        at += 1


def _with_sizes(tokens: list[str]) -> Iterator[str]:
    """Where only its size is read, `_v0` becomes `_s_v0`."""
    for at, token in enumerate(tokens):
        is_argument = tokens[max(at - 2, 0) : at + 2] == ["size", "(", token, ")"]
        is_sized = is_argument or tokens[at + 1 : at + 4] == [".", "size", "("]
        yield f"_s{token}" if is_sized and is_variable(token) else token


def of_same_size(value: Json) -> Json:
    return [None] * len(value) if isinstance(value, list | dict) else value


def _with_kept_patterns(source: str) -> str:
    tokens = tokens_of(source)
    done: list[str] = []
    for token in tokens:
        if token == "(" and done[-2:] == [".", "matches"]:
            arguments = ", ".join(map(_with_kept_patterns, arguments_of(tokens)))
            done[-1] = f"_matches({arguments}).{MATCHED}"
        else:
            done.append(token)
    return " ".join(done)


class Patterns:
    """The patterns of one evaluation. Pydantic's engine is the same Rust crate as CEL's."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._compiled = lru_cache(16)(self._compile)

    def matches(self, *arguments: Json) -> dict[str, bool]:
        match arguments:
            case str(text), str(pattern) if self._budget.spend(0, weight_of(text)):
                if compiled := self._compiled(pattern):
                    return {MATCHED: compiled.isinstance_python(text)}
        return {}

    def _compile(self, pattern: str) -> SchemaValidator | None:
        # A Unicode class such as `\w` is large, and is compiled again for each repeat.
        repeats = max(map(int, _REPEATS.findall(pattern)), default=1)
        if not self._budget.spend(0, len(pattern) + 100 * pattern.count("\\") * min(repeats, 200)):
            return None
        try:
            return SchemaValidator(
                core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
            )
        except SchemaError:
            return None


class Members:
    """One evaluation's indexes. CEL still decides `in`, among the items that may be equal."""

    def __init__(self, variables: Mapping[str, Json], budget: Budget) -> None:
        self._variables = variables
        self._budget = budget
        self._indexes: dict[str, Mapping[Hashable, dict[str, Json]]] = {}

    def near(self, name: str, sought: Json, _: bool) -> Json:
        among = self._variables[name]
        if isinstance(among, dict):
            return {sought: None} if isinstance(sought, str) and sought in among else {}
        if isinstance(among, list):
            among = list(self._index(name, among).get(_key(sought), {}).values())
        return among if self._budget.spend(0, weight_of([sought, among]) / 2) else []

    def _index(self, name: str, items: list[Json]) -> Mapping[Hashable, dict[str, Json]]:
        if name not in self._indexes:
            index = self._indexes[name] = defaultdict(dict)
            for item in items:
                index[_key(item)][repr(item)] = item
        return self._indexes[name]


def _key(value: Json) -> Hashable:
    """The same for any two values that CEL may find equal, as an integer and the nearest double."""
    if isinstance(value, list):
        return tuple(map(_key, value))
    if isinstance(value, dict):
        return frozenset((key, _key(item)) for key, item in value.items())
    key: Hashable = float(value) if isinstance(value, int) else value
    return key

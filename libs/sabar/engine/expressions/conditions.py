"""Compile and evaluate conditions.

A condition is CEL in which each placeholder is a variable, so that no value can become code.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from sabar.blocks.expressions import DialectName
from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import MB, Limits
from sabar.contracts.values import as_text, check_value
from sabar.engine.expressions.big_integers import BigIntegers
from sabar.engine.expressions.budget import Budget, weight_of, with_counted_loops
from sabar.engine.expressions.built_lists import BuiltLists, with_linear_lists
from sabar.engine.expressions.cel_rewrite import (
    looped_variables,
    tokens_of,
    with_checks,
    without_big_literals,
)
from sabar.engine.expressions.computed_values import VALUE_FUNCTIONS, JsonResult, value_functions
from sabar.engine.expressions.loop_invariants import (
    MATCHED,
    Fields,
    Members,
    Patterns,
    of_same_size,
    with_hoisted_work,
)
from sabar.engine.expressions.pauses import VALUES_A_PAUSE, pausing, with_pauses
from sabar.engine.expressions.placeholders import Placeholder, parse, parse_with_response
from sabar.engine.expressions.type_mismatches import MISMATCH, Mismatches

_MARK = re.compile(r"\x00(\d+)\x00")
_LITERAL = re.compile(r"""\b[rR]"[^"]*"|\b[rR]'[^']*'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_SCAN = re.compile(r"\.\s*(all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w*)|[()]")
_FUNCTION_ERROR = re.compile(r"Function '(\w+)' error: Python")
_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
# None of these gives a value much larger than it takes.
_EXTRA_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "lowerAscii": str.lower,
    "upperAscii": str.upper,
    "trim": str.strip,
}
_FUNCTIONS = frozenset(
    {
        *("contains", "endsWith", "matches", "size", "startsWith", *_EXTRA_FUNCTIONS),
        *("double", "duration", "int", "string", "timestamp", "type", "uint"),
        *("getDate", "getDayOfWeek", "getFullYear", "getHours", "getMinutes", "getMonth"),
    }
)
# The checks repeat each operand, so comparisons of comparisons make the source grow.
_LONGEST_CHECKED = 50_000
_MICROSECONDS_A_CHARACTER = 10
_MOST_BYTES = 4 * MB
"""What an expression that gives a value may read, and what it may build."""
_MOST_VALUES = 1_000_000
"""What it may handle, and what a condition may read. CEL keeps 200 bytes for each."""
_MOST_BYTES_TESTED = 256 * MB
_MOST_VALUES_TESTED = 10_000_000
_UNDEFINED = re.compile(r"Undefined variable[^']*'(?:_[sb])?(\w+)'")


@dataclass(frozen=True)
class Condition:
    text: str
    program: Any
    found: tuple[Placeholder, ...]
    literals: Mapping[str, int]
    """By variable, the integers that are too large for CEL to parse."""
    fields: Fields
    names: frozenset[str]
    """The variables that it reads."""
    copied: frozenset[str]
    """Those of which CEL needs its own copy."""
    called: frozenset[str]
    counts_turns: bool
    looped: frozenset[str] = frozenset()

    def holds(self, resolve: Callable[[Placeholder], Json]) -> bool:
        result = self.value(resolve)
        if not isinstance(result, bool):
            raise self._failed(f"it gives {_kind(result)}, not true or false")
        return result

    def value(self, resolve: Callable[[Placeholder], Json]) -> Json:
        return self._evaluated(resolve, builds=False)[0]

    def as_json(self, resolve: Callable[[Placeholder], Json], limits: Limits) -> Json:
        """Compute a value that a step can give."""
        room = _MOST_BYTES

        def counted(placeholder: Placeholder) -> Json:
            nonlocal room
            room -= len(as_text(value := resolve(placeholder)))
            if room < 0:
                raise _too_large(builds=True)
            return value

        result, values, big = self._evaluated(counted, builds=True)
        try:
            result = JsonResult(self.text, values.values(), big).of(result)
        except ValueError as error:
            raise self._failed(str(error)) from None
        check_value(result, limits, "The result")
        if len(as_text(result)) > limits.max_value_bytes:
            raise limits.exceeded("max_value_bytes", "The result")
        return result

    def _evaluated(
        self, resolve: Callable[[Placeholder], Json], *, builds: bool
    ) -> tuple[Json, dict[str, Json], BigIntegers]:
        values, missing = self._bound(resolve)
        read = {name: value for name, value in values.items() if name in self.names}
        # CEL takes a map's keys in a random order, which would change a loop's cost and result.
        read |= {name: [*read[name]] for name in self.looped if type(read.get(name)) is dict}
        # A field is part of a placeholder, and a size is a list of nulls, which cost little.
        weight = sum(weight_of(each) for name, each in read.items() if name[1] in "vt")
        weight = max(weight, sum(weight_of(read.get(name)) for name in self.fields))
        if weight > _MOST_VALUES:
            raise _too_large(builds=builds)
        expect(weight)
        try:
            big = BigIntegers(each for name, each in read.items() if name[1] != "s")
        except OverflowError:
            raise self._failed("a number has over 308 digits; put it in quotes, as text") from None
        read = big.as_doubles(read)
        most = (_MOST_BYTES, _MOST_VALUES) if builds else (_MOST_BYTES_TESTED, _MOST_VALUES_TESTED)
        budget = Budget(*most, read)
        copies = {name: value for name, value in read.items() if name in self.copied}
        copies |= {f"_b{name}": True for name in read if f"_b{name}" in self.copied}
        try:
            if not budget.spend(0, weight if self.counts_turns else weight**2 / 10):
                return None, values, big
            copies = with_pauses(copies) if weight > VALUES_A_PAUSE else copies
            context = _context(copies, _functions(self.called, read, big, budget))
            return self.program.execute(context), values, big
        except Exception as error:
            if missing and (undefined := _UNDEFINED.search(str(error))):
                raise missing.get(undefined[1]) or next(iter(missing.values())) from None
            raise self._failed(self._cause(error, values)) from None
        finally:
            # CEL takes an interruption in one of our functions for an error, which `||` may drop.
            expect()
            # Its lists were cut short, so neither its result nor its error means anything.
            if budget.is_spent:
                raise budget.abandoned or _too_large(builds=builds)

    def _bound(
        self, resolve: Callable[[Placeholder], Json]
    ) -> tuple[dict[str, Json], dict[str, SabarError]]:
        """The variables' values. Those that have none stay unbound: `&&` may never look at them."""
        values: dict[str, Json] = dict(self.literals)
        missing: dict[str, SabarError] = {}
        for index, placeholder in enumerate(self.found):
            try:
                values[f"_v{index}"] = value = resolve(placeholder)
            except SabarError as error:
                missing[f"_v{index}"] = missing[f"_t{index}"] = error
                continue
            if f"_t{index}" in self.names:
                values[f"_t{index}"] = as_text(value)
        for name, (whole, *path) in self.fields.items():
            value = values.get(whole)
            for field in path:
                if not (isinstance(value, dict) and field in value):
                    cause = KeyError(field) if isinstance(value, dict) else TypeError()
                    missing[name] = missing.get(whole) or self._failed(self._cause(cause, values))
                    break
                value = value[field]
            else:
                values[name] = value
        sized = [name for name in values if f"_s{name}" in self.names]
        return values | {f"_s{name}": of_same_size(values[name]) for name in sized}, missing

    def _cause(self, error: Exception, values: dict[str, Json]) -> str:
        kinds = {
            f"{each.text} is {_kind(values[f'_v{index}'])}": None
            for index, each in enumerate(self.found)
            if f"_v{index}" in values
        }
        if isinstance(error, KeyError) and (key := str(error.args[0])).startswith(MISMATCH):
            other = key.removeprefix(MISMATCH)[:20]
            fix = "string()" if "bool" in other else "int(), double() or string()"
            known = f" ({', '.join(kinds)})" if kinds else ""
            cause = f"text is compared with {other}, which it spells but cannot equal{known}"
            return f"{cause}; convert one side with {fix}"
        if isinstance(error, KeyError) and error.args[0] == MATCHED:
            return "matches() takes text, and a valid regular expression"
        if isinstance(error, KeyError):
            return f"a value has no field {error}"
        if found := _FUNCTION_ERROR.match(str(error)):
            return f"{found[1]}() cannot take these values"
        if not isinstance(error, TypeError):
            return str(error)[:300]
        return f"types do not fit ({', '.join(kinds)}); int(), double() and string() convert"

    def _failed(self, cause: str) -> SabarError:
        return SabarError("condition_failed", f"Cannot evaluate `{self.text}`: {cause}")


def _functions(
    called: frozenset[str], read: dict[str, Json], big: BigIntegers, budget: Budget
) -> dict[str, Callable[..., Json]]:
    """What a program calls in Python, with the names that the rewrites add to the source."""
    functions = {
        name: budget.counting(_EXTRA_FUNCTIONS[name]) for name in called & {*_EXTRA_FUNCTIONS}
    }
    if called & VALUE_FUNCTIONS:
        more = value_functions(budget, big).items()
        functions |= {name: pausing(budget.counting(each)) for name, each in more}
    mismatches = Mismatches(big.exact, read)
    functions |= {
        "_between": mismatches.between,
        "_among": mismatches.among,
        "_for_string": partial(_for_string, big),
    }
    if "_turn" in called:
        lists = BuiltLists(budget)
        functions |= {
            "_turn": budget.turn,
            "_is_kept": mismatches.is_kept,
            "_put": lists.put,
            "_built": pausing(lists.built),
            "_near": Members(read, budget).near,
            "_matches": Patterns(budget).matches,
        }
    return functions


def _context(variables: dict[str, Json], functions: dict[str, Callable[..., Json]]) -> Any:
    import cel

    return cel.Context({**variables, "_false": {"": False}}, functions)


def _for_string(big: BigIntegers, *arguments: Json) -> Json:
    """Prepare the argument of CEL's `string`, which rounds huge integers and takes no boolean."""
    value = big.exact(arguments[0]) if len(arguments) == 1 else None
    return as_text(value) if isinstance(value, int) else value


@lru_cache(maxsize=4096)
def compiled(text: str, dialect: DialectName = "condition") -> Condition:
    # Its package brings a whole command line, which workflows without conditions can do without.
    import cel

    expect(_MICROSECONDS_A_CHARACTER * len(text))
    found: list[Placeholder] = []
    marked = ""
    invalid = partial(_invalid, dialect)
    for piece in (parse_with_response if dialect == "response" else parse)(
        text.replace("\x00", " ")
    ):
        if isinstance(piece, Placeholder):
            found.append(piece)
        marked += piece if isinstance(piece, str) else f"\x00{len(found) - 1}\x00"
    source, literals = without_big_literals(_MARK.sub(r" _v\1 ", _LITERAL.sub(_joined, marked)))
    try:
        program = cel.compile(source)
    except ValueError as error:
        cause = re.search(r"<input>:\d+:\d+: (.*?)(?: expecting|$)", str(error), re.MULTILINE)
        detail = re.sub(r"_[vt](\d+)", "{…}", cause[1]) if cause else "it is too deeply nested"
        raise invalid(f"{detail}. Operators are written ==, !=, &&, || and !") from None
    known = {f"_{kind}{index}" for index in range(len(found)) for kind in "vt"}
    known |= _TYPES | literals.keys() | _loop_variables(_LITERAL.sub('""', source), dialect)
    _check_names(program, known, dialect)
    source, fields = with_hoisted_work(source)
    counted = partial(with_counted_loops, source, builds=dialect == "value")
    rewrites: tuple[Callable[[], str], ...] = (
        lambda: with_linear_lists(_checked(counted(indexed=True))),
        lambda: with_linear_lists(counted(indexed=False)),
    )
    names, looped = frozenset(tokens_of(source)), looped_variables(source)
    # One that is nested almost as deep as CEL allows has no room for checks, and must still run.
    for rewrite in rewrites:
        with suppress(ValueError, RecursionError):
            program = cel.compile(rewrite())
            needs = frozenset(program.variables()), frozenset(program.functions())
            return Condition(
                text, program, tuple(found), literals, fields, names, *needs, True, looped
            )
    if dialect == "value":
        raise invalid("it is too deeply nested")
    names, called = frozenset(program.variables()), frozenset(program.functions())
    return Condition(text, program, tuple(found), literals, {}, names, names, called, False)


def _checked(source: str) -> str:
    if len(source) > _LONGEST_CHECKED or len(checked := with_checks(source)) > _LONGEST_CHECKED:
        raise ValueError
    return checked


def _check_names(program: Any, known: set[str], dialect: DialectName) -> None:
    invalid = partial(_invalid, dialect)
    for name in program.variables():
        if name not in known:
            if dialect == "response":
                raise invalid(f"'{name}' is unknown: write a value as {{response.parsed.x}}")
            raise invalid(f"'{name}' is unknown: write a value as {{input.x}}, and text in quotes")
    functions = _FUNCTIONS | VALUE_FUNCTIONS if dialect == "value" else _FUNCTIONS
    for name in program.functions():
        if name[0].isalpha() and name not in functions:
            raise invalid(f"there is no function '{name}'")


def _joined(literal: re.Match[str]) -> str:
    """Turn a string literal that holds placeholders into a concatenation."""
    text = literal[0]
    if not _MARK.search(text):
        return text
    quote = text[-1]
    opening = text[: text.index(quote) + 1]
    return "(" + _MARK.sub(rf"{quote} + _t\1 + {opening}", text) + ")"


def _loop_variables(source: str, dialect: DialectName) -> set[str]:
    """Return the variables of `all`, `exists` and `filter`.

    Refuses what could take more than linear time or memory, since the orchestrator runs this.
    """
    names: set[str] = set()
    inside: list[bool] = []
    for token in _SCAN.finditer(source):
        if dialect == "value" and token[1] and any(inside):
            cause = "one `map`, `filter`, `all` or `exists` cannot be in another; use a `code` node"
            raise _invalid(dialect, cause)
        if (token[1] == "map" and dialect != "value") or (token[1] and any(inside)):
            cause = "`map` is not offered, nor one `all`, `exists` or `filter` in another"
            raise _invalid(dialect, cause)
        if token[0] == ")":
            inside = inside[:-1]
        else:
            inside.append(bool(token[1]))
            names.add(token[2])
    return names


def _invalid(dialect: DialectName, cause: str) -> SabarError:
    if dialect == "value":
        return SabarError("invalid_condition", f"not a valid expression: {cause}")
    return SabarError("invalid_condition", f"not a valid condition: {cause}")


def _too_large(*, builds: bool) -> SabarError:
    if not builds:
        message = (
            f"A condition reads at most {_MOST_VALUES:,} values, and handles at most "
            f"{_MOST_VALUES_TESTED:,}. Compute in an earlier step what is the same for every item, "
            "or use a `code` node"
        )
        return SabarError("too_large", message)
    message = (
        f"An expression reads and builds at most {_MOST_BYTES:,} bytes, and handles at most "
        f"{_MOST_VALUES:,} values. Compute in an earlier step what is the same for every item, "
        "or use a `code` node"
    )
    return SabarError("too_large", message)


def _kind(value: Json) -> str:
    kinds = {str: "text", bool: "true or false", int: "an int", float: "a double", list: "a list"}
    return "null" if value is None else kinds.get(type(value), "a map")

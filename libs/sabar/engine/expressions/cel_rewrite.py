"""Rewriting CEL source, since the library has no hook for its operators.

CEL still decides every comparison. Where it finds two values unequal, the added code looks the
answer of `type_mismatches` up in a map that has only the empty key. A mismatch is then an error
like any other, which `x == 2 || x == "2"` gets past.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

from sabar.engine.expressions.type_mismatches import spelled

_TOKEN = re.compile(
    r"//[^\n]*+"
    r"""|[bB]?[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"]*+"|'[^']*+')"""
    r"""|[bB]?(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3})"""
    r"""|[bB]?(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')"""
    r"|0x[0-9a-fA-F]++[uU]?|[0-9]*+\.?[0-9]++(?:[eE][-+]?[0-9]++|[uU])?"
    r"|\w++|[=!<>]=|&&|\|\||\S",
    re.DOTALL,
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_RELATIONS = {"==", "!=", "in", "<", "<=", ">", ">="}
_LOOSER = {"&&", "||", "?", ":", ","}
ENDS_OPERAND = frozenset({*_CLOSING, *_CLOSING.values(), *_RELATIONS, *_LOOSER})
_VARIABLE = re.compile(r"_[vtf]\d+")
MACROS = {"all", "exists", "exists_one", "existsOne", "filter", "map"}
_TIMES = {"timestamp", "duration"}
_LARGEST_LITERAL = 2**63 - 1
# A longer one may not fit in a double, and is left for CEL to refuse.
_INTEGER = re.compile("[0-9]{1,308}")


def without_big_literals(source: str) -> tuple[str, dict[str, int]]:
    """The source with a variable for each integer that CEL cannot parse, and their values."""
    literals: dict[str, int] = {}
    tokens: list[str] = []
    for token in tokens_of(source):
        if not (_INTEGER.fullmatch(token) and int(token) > _LARGEST_LITERAL):
            tokens.append(token)
            continue
        before = tokens[-2] if len(tokens) > 1 else "("
        negative = tokens[-1:] == ["-"] and before in {*_CLOSING, *_RELATIONS, *_LOOSER}
        name = f"_n{len(literals)}"
        literals[name] = -int(token) if negative else int(token)
        tokens[len(tokens) - negative :] = [name]
    return (" ".join(tokens) if literals else source), literals


def with_checks(source: str) -> str:
    """Add the checks for type mismatches to CEL source, which must compile."""
    return _Rewriter(tokens_of(source)).until("", None).checked


def tokens_of(source: str) -> Iterator[str]:
    return (token for token in _TOKEN.findall(source) if not token.startswith("//"))


def is_variable(token: str) -> bool:
    """Whether it stands for a placeholder, for its text, or for one of its fields."""
    return _VARIABLE.fullmatch(token) is not None


def looped_variables(source: str) -> frozenset[str]:
    """The variables that a macro goes through. Each stands in one place, so has no other use."""
    tokens = list(tokens_of(source))
    return frozenset(
        name
        for name, dot, macro, opening in zip(*(tokens[at:] for at in range(4)), strict=False)
        if (dot, opening) == (".", "(") and macro in MACROS and is_variable(name)
    )


def in_loops(source: str, rewrite: Callable[[list[str]], list[str]]) -> str:
    """Rewrite the arguments of each macro, of which the first is its variable."""
    tokens = tokens_of(source)
    done: list[str] = []
    for token in tokens:
        is_loop = token == "(" and done[-2:-1] == ["."] and done[-1] in MACROS
        done.append(f"({', '.join(rewrite(arguments_of(tokens)))})" if is_loop else token)
    return " ".join(done)


def arguments_of(tokens: Iterator[str]) -> list[str]:
    """Read up to the parenthesis that closes a call."""
    arguments, depth = [""], 0
    for token in tokens:
        depth += (token in _CLOSING) - (token in _CLOSING.values())
        if depth < 0:
            break
        if token == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += f" {token}"
    return [each.strip() for each in arguments]


@dataclass(frozen=True)
class _Code:
    """A piece of source, as it was written and with its checks."""

    tokens: tuple[str, ...] = ()
    checked: str = ""

    def __add__(self, other: "_Code") -> "_Code":
        return _Code(self.tokens + other.tokens, f"{self.checked} {other.checked}")

    @property
    def written(self) -> str:
        return " ".join(self.tokens)

    @property
    def is_variable(self) -> bool:
        return len(self.tokens) == 1 and is_variable(self.tokens[0])

    @property
    def cannot_mismatch(self) -> bool:
        text = self.written
        is_word = len(self.tokens) == 1 and text[0] in "'\"" and "\\" not in text
        return text == "null" or (is_word and spelled(text.strip("'\"")) is None)


def _plain(token: str) -> _Code:
    return _Code((token,), token)


class _Rewriter:
    def __init__(self, tokens: Iterator[str]) -> None:
        self._tokens = tokens
        self._slots = count(1)

    def until(self, closing: str, variable: str | None, *, is_macro: bool = False) -> _Code:
        """Reads up to a closing bracket. `variable` is that of the macro around it."""
        done, left, relation, operand = _Code(), _Code(), "", _Code()
        while (token := next(self._tokens, closing)) != closing:
            if is_macro and variable is None:
                variable = token
            if token in _CLOSING:
                operand += self._bracketed(token, operand.tokens[-2:], variable)
            elif token in _RELATIONS:
                left, relation = self._compared(left, relation, operand, variable), token
                operand = _Code()
            elif token in _LOOSER:
                done += self._compared(left, relation, operand, variable) + _plain(token)
                relation, operand = "", _Code()
            else:
                operand += _plain(token)
        return done + self._compared(left, relation, operand, variable)

    def _bracketed(self, opening: str, before: tuple[str, ...], variable: str | None) -> _Code:
        is_macro = opening == "(" and before[:1] == (".",) and before[-1] in MACROS
        inner = self.until(_CLOSING[opening], variable, is_macro=is_macro)
        is_string = opening == "(" and before[-1:] == ("string",) and before[0] != "."
        # A time would lose its nanoseconds on the way through Python.
        if is_string and _TIMES.isdisjoint(inner.tokens):
            inner = _Code(inner.tokens, f"_for_string({inner.checked})")
        return _plain(opening) + inner + _plain(_CLOSING[opening])

    def _compared(self, left: _Code, relation: str, right: _Code, variable: str | None) -> _Code:
        if not relation:
            return right
        whole = left + _plain(relation) + right
        if relation == "in" and variable and right.is_variable:
            # `_b_v0` is bound if `_v0` is, so that a missing value is CEL's usual error.
            near = f"_near('{right.written}', {left.written}, _b{right.written})"
            whole = _Code(whole.tokens, (left + _plain("in") + _plain(near)).checked)
        if relation[0] in "<>" or left.cannot_mismatch or right.cannot_mismatch:
            return whole
        check = "_among" if relation == "in" else "_between"
        operands = ", ".join(self._passed(each, variable) for each in (left, right))
        joint = "&& !" if relation == "!=" else "|| "
        return _Code(whole.tokens, f"({whole.checked} {joint}_false[{check}({operands})])")

    def _passed(self, operand: _Code, variable: str | None) -> str:
        if operand.is_variable:
            return f"'{operand.written}',_b{operand.written}"
        # As written: with its own checks, the source would double at each level.
        if variable is None or _reads(operand.tokens, variable):
            return f"0, {operand.written}"
        slot = next(self._slots)
        return f"{slot}, _is_kept({slot}) ? null : {operand.written}"


def _reads(tokens: tuple[str, ...], variable: str) -> bool:
    pairs = zip(("", *tokens), tokens, strict=False)
    return any(token == variable and before != "." for before, token in pairs)

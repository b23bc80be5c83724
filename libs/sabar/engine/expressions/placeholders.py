"""Find `{placeholders}` in settings and fill them in, in one pass."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache, partial
from typing import Final

from sabar.blocks.base import Block
from sabar.blocks.settings import Fill
from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.values import as_text, check_value, parse_json

_ROOTS = "input|last_output_parsed|last_output|event|outputs|state|run|item|args"
ROOTS = tuple(_ROOTS.split("|"))
# Possessive and bounded throughout, so that scanning stays linear on any text.
_QUOTED = r'"(?:[^"\\\n]|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}){0,1000}+"'
_SEGMENT = rf'\.([^.\[\]{{}}?"\n]++)|\[(\d++|{_QUOTED})\]'
_DEFAULT = rf"{_QUOTED}|'[^'\n]{{0,1000}}+'|\{{\}}|[^{{}}\n]*+"
_ROOT_AND_PATH = re.compile(rf"(?P<root>{_ROOTS}|response)(?P<path>(?:{_SEGMENT}){{0,100}}+)")


def _pattern(roots: str) -> re.Pattern[str]:
    path = rf"(?:{roots})(?:{_SEGMENT}){{0,100}}+"
    return re.compile(
        rf"\{{(?P<paths>{path}(?: *+\?\? *+{path} *+(?=\?\?|\}})){{0,20}}+)"
        rf"(?: *+\?\? *+(?P<default>{_DEFAULT}) *+)?\}}"
    )


_PLACEHOLDER = _pattern(_ROOTS)
_LOOKALIKE = re.compile(rf"\{{[{{ $]{{0,8}}+(?:{_ROOTS})(?:[.\[][^{{}}\n]*+| *+)\}}", re.IGNORECASE)
_LONGEST_CACHED = 8192


class Missing(Enum):
    VALUE = "missing"


MISSING: Final = Missing.VALUE

Lookup = Callable[[str, tuple[str, ...]], Json]
"""The value at a root and path, or MISSING."""


@dataclass(frozen=True, slots=True)
class Reference:
    """One path in a placeholder."""

    text: str
    """As written, in braces of its own."""
    root: str
    path: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Placeholder:
    text: str
    references: tuple[Reference, ...]
    """Its path, then those after each `??`."""
    default: str | None
    """The JSON after the last `??`."""

    def fallback(self, limits: Limits) -> Json:
        if self.default is None:
            return MISSING
        if self.default.startswith("'") and self.default.endswith("'"):
            return self.default[1:-1]
        return parse_json(self.default, limits, f"The default in {self.text}")


def parse(text: str) -> tuple[str | Placeholder, ...]:
    # The cache counts entries, so long texts would let it hold gigabytes.
    return _cached_split(text) if len(text) <= _LONGEST_CACHED else _split(text)


def parse_with_response(text: str) -> tuple[str | Placeholder, ...]:
    """For a condition on a response. Anywhere else, `{response}` is text, as it always was."""
    return _split(text, _pattern(f"{_ROOTS}|response"))


def _split(text: str, pattern: re.Pattern[str] = _PLACEHOLDER) -> tuple[str | Placeholder, ...]:
    pieces: list[str | Placeholder] = []
    position = 0
    for match in pattern.finditer(text):
        expect()
        paths = tuple(map(_reference, _ROOT_AND_PATH.finditer(match["paths"])))
        placeholder = Placeholder(match[0], paths, match["default"])
        pieces += (text[position : match.start()], placeholder)
        position = match.end()
    return tuple(piece for piece in (*pieces, text[position:]) if piece)


def _reference(match: re.Match[str]) -> Reference:
    path = tuple(
        name.strip() if name else json.loads(key, strict=False) if key[0] == '"' else key
        for name, key in re.findall(_SEGMENT, match["path"])
    )
    return Reference(f"{{{match[0].rstrip()}}}", match["root"], path)


_cached_split = lru_cache(maxsize=4096)(_split)


def placeholders(text: str) -> list[Placeholder]:
    return [piece for piece in parse(text) if isinstance(piece, Placeholder)]


def references(value: Json) -> list[Reference]:
    """Every path that a setting may read."""
    found = (
        each for _, text in (*texts(value), *filled_keys(value)) for each in placeholders(text)
    )
    return [reference for each in found for reference in each.references]


def unquoted_keys(reference: Reference) -> list[str]:
    """The keys of its path that follow a dot, as opposed to those in brackets."""
    return [name.strip() for name, _ in re.findall(_SEGMENT, reference.text) if name]


def around_placeholders(text: str) -> list[str]:
    """The text before each placeholder, then that after the last."""
    around = [""]
    for piece in parse(text):
        if isinstance(piece, str):
            around[-1] = piece
        else:
            around.append("")
    return around


def has_placeholder(value: object) -> bool:
    return isinstance(value, str) and bool(placeholders(value))


def lookalikes(text: str) -> list[str]:
    """What was probably meant as a placeholder, such as `{{ input }}` or `{Input}`."""
    return [found for found in _LOOKALIKE.findall(text) if not _PLACEHOLDER.fullmatch(found)]


def texts(value: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every string in a setting, with its place."""
    expect()
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, (*path, str(key)))


def is_filled_key(key: str) -> bool:
    """Whether a map's key takes placeholders. A bare `{state}` is another template's, and stays."""
    found = references(key) if "{" in key else []
    return bool(found) and all(each.path or each.root in ("input", "last_output") for each in found)


def filled_keys(value: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every key in a setting that takes placeholders, with its place."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if is_filled_key(str(key)):
                yield (*path, str(key)), str(key)
            yield from filled_keys(item, (*path, str(key)))


def dig(value: Json, path: tuple[str, ...]) -> Json:
    """Follow a path of keys and indexes into a value. MISSING if it leads nowhere."""
    for key in path:
        if isinstance(value, dict):
            value = value.get(key, MISSING)
        elif isinstance(value, list) and key.isdecimal() and len(key) < 10:
            value = value[int(key)] if int(key) < len(value) else MISSING
        else:
            return MISSING
    return value


class _AbsentArgument(SabarError):
    """Drops the key that holds the placeholder, where a key can be dropped."""


class Renderer:
    """Fills in one node's settings, within one size limit for them all."""

    def __init__(self, lookup: Lookup, limits: Limits) -> None:
        self._lookup = lookup
        self._limits = limits
        self._room = limits.max_value_bytes

    def settings(self, block: type[Block], settings: Mapping[str, Json]) -> dict[str, Json]:
        filled = dict(settings)
        for name, template in block.templates().items():
            if has_placeholder(default := block.model_fields[name].default):
                filled.setdefault(name, default)
            if name not in filled:
                continue
            try:
                if template.compose and isinstance(text := filled[name], str):
                    values = [self._resolve(found)[1] for found in placeholders(text)]
                    filled[name] = template.compose(around_placeholders(text), values)
                elif template.fill:
                    fill = partial(self._fitted, fill=template.fill, settings=filled, name=name)
                    filled[name] = self._filled(filled[name], fill)
                else:
                    filled[name] = self.value(filled[name], template.encode)
            except _AbsentArgument:
                if block.model_fields[name].is_required():
                    raise
                del filled[name]
            else:
                check_value(filled[name], self._limits, f"The setting '{name}'")
        return filled

    def value(self, value: Json, encode: Callable[[str], str] | None = None) -> Json:
        return self._filled(value, lambda text: self._text(text, encode))

    def resolve(self, placeholder: Placeholder) -> Json:
        return self._resolve(placeholder)[0]

    def _filled(self, value: Json, fill: Callable[[str], Json]) -> Json:
        if isinstance(value, str):
            return fill(value)
        expect()
        if isinstance(value, dict):
            return self._filled_map(value, fill)
        if isinstance(value, list):
            items: list[Json] = []
            for item in value:
                with suppress(_AbsentArgument):
                    items.append(self._filled(item, fill))
            return items
        return value

    def _filled_map(self, value: dict[str, Json], fill: Callable[[str], Json]) -> dict[str, Json]:
        filled: dict[str, Json] = {}
        for written, item in value.items():
            with suppress(_AbsentArgument):
                key = as_text(self._text(written, None)) if is_filled_key(written) else written
                if key in filled:
                    message = (
                        f"With its placeholders filled in, a map has the key '{key[:200]}' twice"
                    )
                    raise SabarError("invalid_setting", message)
                filled[key] = self._filled(item, fill)
        return filled

    def _fitted(self, text: str, fill: Fill, settings: Mapping[str, Json], name: str) -> Json:
        if not (values := [self.resolve(found) for found in placeholders(text)]):
            return text
        around = around_placeholders(text)
        if around == ["", ""] and not isinstance(values[0], str):
            return values[0]
        return fill(around, values, settings, isinstance(settings[name], str))

    def _text(self, text: str, encode: Callable[[str], str] | None) -> Json:
        pieces = parse(text)
        if len(pieces) == 1 and isinstance(pieces[0], Placeholder):
            return self.resolve(pieces[0])
        guard = encode or str
        return "".join(p if isinstance(p, str) else guard(self._resolve(p)[1]) for p in pieces)

    def _resolve(self, placeholder: Placeholder) -> tuple[Json, str]:
        for reference in placeholder.references:
            value = self._lookup(reference.root, reference.path)
            if value is not MISSING and value is not None:
                break
        if value is MISSING or (value is None and placeholder.default is not None):
            value = placeholder.fallback(self._limits)
        if value is MISSING:
            error = _AbsentArgument if reference.root == "args" else SabarError
            hint = f'{placeholder.text[:-1]} ?? "none"}}'
            raise error(
                "missing_value", f"{placeholder.text} has no value. A default helps: {hint}"
            )
        text = as_text(value)
        self._room -= len(text)
        expect()
        if self._room < 0:
            raise self._limits.exceeded("max_value_bytes", f"With {placeholder.text}, the step")
        return value, text

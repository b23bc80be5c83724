"""Read a workflow file, YAML 1.2 or JSON, and remember the line of each key."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.reader import ReaderError

from sabar.contracts.base import Json
from sabar.contracts.effort import expect
from sabar.contracts.failures import Finding, InvalidWorkflow, SabarError
from sabar.contracts.limits import Limits
from sabar.engine.definition import yaml_pitfalls
from sabar.engine.definition.json_nodes import TAG, compose_json
from sabar.engine.definition.yaml_pitfalls import Pitfall
from sabar.engine.expressions.placeholders import has_placeholder

Path = tuple[str, ...]
_JSON_START = re.compile(r'\s*+(//|\{\s*+("|//))')
_PASTED_SPACE = re.compile(r"^ *+(?:[\w-]++:)?\xa0", re.MULTILINE)
# Deeper keys share their parent's line, or a path for each could take a gigabyte.
_DEEPEST_LINE = 12
_MOST_PITFALLS = 10_000
_QUOTE_HINT = (
    "Text that starts with a sign such as {, * or @, or holds ': ', needs quotes, "
    "and indentation takes spaces"
)


@dataclass(frozen=True)
class Source:
    """A workflow file as JSON, with its lines and its YAML pitfalls."""

    data: dict[str, Json]
    lines: dict[Path, int]
    pitfalls: tuple[Pitfall, ...] = ()

    def line(self, path: Sequence[str]) -> int:
        """The line of a key or, when it is absent, of the nearest one above it."""
        prefixes = (tuple(path[:length]) for length in range(len(path), 0, -1))
        return next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), 1)


def decode(content: bytes, limits: Limits) -> str:
    if len(content) > limits.max_workflow_bytes:
        raise limits.exceeded("max_workflow_bytes", "The workflow")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        _refuse(
            "the file is not UTF-8 text; save it as UTF-8", content.count(b"\n", 0, error.start)
        )


class _Composer(Composer):
    def compose_node(self, parent: Any, index: Any) -> Any:
        expect()
        return super().compose_node(parent, index)


def read(text: str, limits: Limits) -> Source:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _Composer
    roots = _compose(text, yaml, limits)
    if len(roots) > 1:
        _refuse("a file holds one workflow, and a second starts here", roots[1].start_mark.line)
    builder = _Builder(text, yaml, limits)
    data = builder.build(roots[0], ()) if roots else None
    if not isinstance(data, dict):
        _refuse("a workflow is a map with `format`, `name` and `nodes`", 0)
    return Source(data, builder.lines, tuple(builder.pitfalls))


def _compose(text: str, yaml: YAML, limits: Limits) -> list[Node]:
    as_json = None
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        as_json = error
    except RecursionError:
        raise limits.exceeded("max_nesting", "The workflow") from None
    else:
        return [compose_json(text)]
    yaml.max_depth = limits.max_nesting + 1
    yaml.composer.warn_double_anchors = False
    try:
        return [root for root in yaml.compose_all(text) if root.value != ""]
    except MaxDepthExceededError:
        raise limits.exceeded("max_nesting", "The workflow") from None
    except ReaderError as error:
        message = f"the character U+{error.character:04X} cannot be written here"
        _refuse(message, text.count("\n", 0, error.position))
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        if _JSON_START.match(text):
            _refuse(f"not valid JSON: {as_json.msg}", as_json.lineno - 1)
        if pasted := _PASTED_SPACE.search(text):
            message = "a no-break space stands where YAML needs a plain one"
            _refuse(message, text.count("\n", 0, pasted.start()))
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        _refuse(f"not valid YAML: {problem}. {_QUOTE_HINT}", mark.line if mark else 0)


def _refuse(message: str, line_index: int) -> NoReturn:
    raise InvalidWorkflow([Finding(message=message, line=line_index + 1)]) from None


class _Builder:
    """Turns YAML's nodes into JSON. Aliases count as often as they are used."""

    def __init__(self, text: str, yaml: YAML, limits: Limits) -> None:
        self.lines: dict[Path, int] = {}
        self.pitfalls: list[Pitfall] = []
        self._file = text
        self._yaml = yaml
        self._limits = limits
        self._room = limits.max_workflow_bytes

    def build(self, node: Node, path: Path, depth: int = 0) -> Json:
        if isinstance(node, ScalarNode):
            self._spend(len(node.value) + 1)
            return self._scalar(node)
        self._spend(2)
        if depth >= self._limits.max_nesting:
            raise self._limits.exceeded("max_nesting", "The workflow")
        if isinstance(node, SequenceNode):
            return [
                self._child(item, item, (*path, str(index)), depth)
                for index, item in enumerate(node.value)
            ]
        if placeholder := _unquoted_placeholder(node):
            return placeholder
        mapping = self._mapping(node, path, depth)
        self._note(yaml_pitfalls.in_flow_map(self._file, node, path))
        return mapping

    def _child(self, key: Node, value: Node, path: Path, depth: int) -> Json:
        if depth < _DEEPEST_LINE:
            self.lines[path] = key.start_mark.line + 1
        built = self.build(value, path, depth + 1)
        # JSON's nodes have no end mark, and JSON no unquoted text.
        if isinstance(value, ScalarNode) and value.end_mark:
            self._note(yaml_pitfalls.in_scalar(self._file, key, value, built, path))
        return built

    def _note(self, pitfall: Pitfall | None) -> None:
        if pitfall and len(self.pitfalls) < _MOST_PITFALLS:
            self.pitfalls.append(pitfall)

    def _mapping(self, node: Node, path: Path, depth: int) -> dict[str, Json]:
        merged: dict[str, Json] = {}
        own: dict[str, Json] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                _refuse(f"a key must be text. {_QUOTE_HINT}", key.start_mark.line)
            name = self._text(key)
            self._spend(len(name))
            if key.tag == f"{TAG}merge":
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    inherited = self.build(base, path, depth + 1)
                    if not isinstance(inherited, dict):
                        _refuse("`<<` merges maps only", key.start_mark.line)
                    merged = inherited | merged
            elif name in own:
                _refuse(f"'{name}' is written twice", key.start_mark.line)
            else:
                own[name] = self._child(key, value, (*path, name), depth)
        return merged | own

    def _scalar(self, node: ScalarNode) -> Json:
        kind = str(node.tag).removeprefix(TAG)
        if kind in ("str", "timestamp", "value", "merge"):
            return self._text(node)
        if kind in ("null", "bool", "int", "float"):
            with suppress(ValueError, LookupError, OverflowError):
                value = getattr(self._yaml.constructor, f"construct_yaml_{kind}")(node)
                if value is None or math.isfinite(value):
                    return value
        _refuse(f"'{node.value[:50]}' ({kind}) is not a JSON value; quote it", node.start_mark.line)

    def _text(self, node: ScalarNode) -> str:
        try:
            # An emoji may be written as two escapes, which YAML reads as two halves.
            return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            _refuse("an escape here is half a character", node.start_mark.line)

    def _spend(self, size: int) -> None:
        expect()
        self._room -= size
        if self._room < 0:
            raise self._limits.exceeded("max_workflow_bytes", "With aliases expanded, the workflow")


def _unquoted_placeholder(node: Node) -> str | None:
    """Recognise a bare `{input}`, which to YAML is a map with one key and no value."""
    if isinstance(node, MappingNode) and node.flow_style and len(node.value) == 1:
        key, value = node.value[0]
        if isinstance(key, ScalarNode) and value.value == "" and not (key.style or value.style):
            text = f"{{{key.value}}}"
            return text if has_placeholder(text) else None
    return None


def with_quoted_placeholders(text: str) -> str:
    """Quote each bare `{input}` in valid YAML, so that other parsers take it for text too."""
    spans: dict[int, tuple[int, str]] = {}
    pending = list(YAML(typ="safe", pure=True).compose_all(text))
    while pending:
        node = pending.pop()
        if placeholder := _unquoted_placeholder(node):
            spans[text.index("{", node.start_mark.index)] = node.end_mark.index, placeholder
        elif isinstance(node, MappingNode):
            pending += (value for _, value in node.value)
        elif isinstance(node, SequenceNode):
            pending += node.value
    for start, (end, placeholder) in sorted(spans.items(), reverse=True):
        text = text[:start] + json.dumps(placeholder, ensure_ascii=False) + text[end:]
    return text


def findings_of(error: SabarError) -> tuple[Finding, ...]:
    if isinstance(error, InvalidWorkflow):
        return error.findings
    return (Finding(message=error.failure.message),)

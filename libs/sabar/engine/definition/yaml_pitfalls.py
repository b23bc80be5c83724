"""Find unquoted YAML that may not mean what its author meant."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal

from ruamel.yaml import MappingNode, Node, ScalarNode

from sabar.contracts.base import Json
from sabar.contracts.values import as_text

# Spellings that no identifier or version has, such as `.5`, `0.00001` and `1.5e-3`.
_PLAINLY_A_NUMBER = re.compile(
    r"-?(?:(?:0|[1-9]\d*+)?\.\d*[1-9]|\d\.\d++[eE][-+]?\d{1,3}|\d++[eE][-+]\d{1,3})"
)
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][-+]?\d{1,3})?")
# Quantities in a JSON Schema or in a request to a model, which no block's type describes.
_QUANTITY = re.compile(
    r"(?:exclusiveM|m)(?:in|ax)imum|multipleOf|temperature|top_p|\w*(?:penalty|threshold)"
)
# `# note` is a comment. `#42`, `#general` and `# {input.id}` may be the rest of the text.
_CUT = re.compile(r" (#(?:(?!TODO|FIXME|NOTE|XXX|noqa)[\w{]| \{\w++[.}])[^\r\n]*+)")
_CUT_BELOW = re.compile(r" *+\r?\n( ++)(#[\d{][^\r\n]*+)")
_LONGEST_QUOTED = 60


@dataclass(frozen=True)
class Pitfall:
    path: tuple[str, ...]
    line: int
    message: str
    text: str | None = None
    """What was probably meant. It matters only in a setting that would take this text."""
    only_in_free_text: bool = False
    """After a model's name or a condition, for example, it is a comment."""


def in_scalar(
    file: str, key: Node, node: ScalarNode, value: Json, path: tuple[str, ...]
) -> Pitfall | None:
    """Find text that is cut by a comment or read as a number.

    `key` is the node itself for an item of a list.
    """
    # The source starts with any anchor or tag, and a tag says which type is meant.
    if node.style or "!!" in file[node.start_mark.index : node.end_mark.index - len(node.value)]:
        return None
    return _cut_by_comment(file, key, node, value, path) or _read_as_number(node, value, path)


def in_flow_map(file: str, node: Node, path: tuple[str, ...]) -> Pitfall | None:
    """Find a word between braces with no colon after it, which YAML reads as a key."""
    for key, value in node.value if isinstance(node, MappingNode) and node.flow_style else ():
        has_colon = ":" in file[key.end_mark.index : value.end_mark.index]
        if key.style or value.value != "" or has_colon:
            continue
        if len(node.value) == 1:
            written = _short(f"{{{key.value}}}")
            message = f"{written} is not a placeholder: YAML reads it as a map with one empty key"
        else:
            message = (
                f"YAML reads '{_short(key.value)}' as a key with no value, since a comma ends "
                "unquoted text between braces. Put the whole text in quotes"
            )
        return Pitfall(path, key.start_mark.line + 1, message)
    return None


def _read_as_number(node: ScalarNode, value: Json, path: tuple[str, ...]) -> Pitfall | None:
    written = node.value
    if not isinstance(value, int | float) or written.lower() == (read := as_text(value)):
        return None
    if _DECIMAL.fullmatch(written) and path and _QUANTITY.fullmatch(path[-1]):
        return None
    if _PLAINLY_A_NUMBER.fullmatch(written) and Decimal(written) == Decimal(read):
        return None
    written, read = _short(written), _short(read)
    message = (
        f'YAML reads {written} as {read}. To keep it as written, put it in quotes: "{written}"'
    )
    return Pitfall(path, node.start_mark.line + 1, f"{message}; otherwise write {read}", written)


def _cut_by_comment(
    file: str, key: Node, node: ScalarNode, value: Json, path: tuple[str, ...]
) -> Pitfall | None:
    end, line = node.end_mark.index, node.end_mark.line
    if not node.value:
        # An empty value's marks may be at the next key.
        end, line = key.end_mark.index + (key is not node), key.end_mark.line
    if found := _CUT.match(file, end):
        rest = found[1].rstrip()
    elif (found := _CUT_BELOW.match(file, end)) and len(found[1]) > key.start_mark.column:
        rest, line = found[2].rstrip(), line + 1
    else:
        return None
    if node.value and not isinstance(value, str) and not rest[1:].split()[0].isdecimal():
        return None
    is_word, is_one_word = rest[1].isalpha(), " " not in node.value
    if is_word and is_one_word and "/" in node.value:
        return None
    whole = f"{node.value} {rest}".strip()
    kept = node.value if len(node.value) <= _LONGEST_QUOTED else f"…{node.value[-_LONGEST_QUOTED:]}"
    fixed = json.dumps(f"{kept} {_short(rest)}".strip(), ensure_ascii=False)
    message = (
        f"YAML takes '{_short(rest)}' for a comment and drops it. If it is part of the text, "
        f"put the text in quotes: {fixed}"
    )
    if not rest.startswith("# "):
        message += "; otherwise put a space after the #"
    may_be_a_comment = bool(node.value) and (is_word or is_one_word)
    return Pitfall(path, line + 1, message, whole, only_in_free_text=may_be_a_comment)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTED else f"{text[:_LONGEST_QUOTED]}…"

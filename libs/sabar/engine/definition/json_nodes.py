"""JSON as a tree of YAML's nodes, which know their lines.

A YAML parser will not do: it refuses JSON's tabs and long keys, and folds some of its characters.
"""

import json
import re

from ruamel.yaml import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import StreamMark

from sabar.contracts.effort import expect

TAG = "tag:yaml.org,2002:"

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\w.+-]++|[\[\]{}\n]')
_WORDS = {"true": "bool", "false": "bool", "null": "null"}


def compose_json(text: str) -> Node:
    """Parse JSON, which must be valid, into YAML nodes."""
    roots: list[Node] = []
    # The items of each collection that is still open.
    stack = [roots]
    mark = StreamMark(None, 0, 0, 0)
    for token in _TOKEN.findall(text):
        expect()
        if token == "\n":
            mark = StreamMark(None, 0, mark.line + 1, 0)
        elif token in ("{", "["):
            kind = MappingNode if token == "{" else SequenceNode
            stack[-1].append(kind(None, [], mark))
            stack.append([])
        elif token in ("}", "]"):
            items = stack.pop()
            pairs = zip(items[::2], items[1::2], strict=True)
            stack[-1][-1].value = list(pairs) if token == "}" else items
        else:
            stack[-1].append(_scalar(token, mark))
    return roots[0]


def _scalar(token: str, mark: StreamMark) -> ScalarNode:
    if token.startswith('"'):
        return ScalarNode(f"{TAG}str", json.loads(token), mark, style='"')
    kind = _WORDS.get(token, "int" if token.lstrip("-").isdecimal() else "float")
    return ScalarNode(f"{TAG}{kind}", token, mark)

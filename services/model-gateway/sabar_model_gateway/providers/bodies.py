"""Encode a request's body, without encoding again the parts that earlier calls have sent.

A wire builds each message and tool with `part`. The body stays ordinary JSON, which rules can read
and copy. A copy of a part, such as `part | {...}`, is a plain dict, and is encoded afresh.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar, TypeVarTuple

from pydantic_core import to_json

from sabar.contracts.base import Json
from sabar.contracts.memo import MEMO, once
from sabar.contracts.transcript import ChatMessage, ModelRequest

T = TypeVar("T")
Rest = TypeVarTuple("Rest")


class Part(dict[str, Json]):
    """A JSON object that keeps its encoding. Calls share it, so nothing in it may be changed."""

    __slots__ = (MEMO, "encoded")

    def __init__(self, content: dict[str, Json]) -> None:
        super().__init__(content)
        self.encoded = to_json(content, inf_nan_mode="null")


class _Text(str):
    encoded: bytes


_KEPT = frozenset({Part, _Text})


def part(write: Callable[[T, *Rest], dict[str, Json]]) -> Callable[[T, *Rest], Part]:
    """Make a function write the JSON of each message or tool once, as `once` does."""

    def make(owner: T, *rest: *Rest) -> Part:
        written = write(owner, *rest)
        return written if isinstance(written, Part) else Part(written)

    return lambda owner, *rest: once(make, owner, *rest)


def parts(write: Callable[[T], Iterable[dict[str, Json]]]) -> Callable[[T], list[Part]]:
    """Like `part`, for a message that becomes several objects."""

    def make(owner: T) -> list[Part]:
        return [*map(Part, write(owner))]

    return lambda owner: once(make, owner)


def each_changed(
    change: Callable[[dict[str, Json]], dict[str, Json]],
) -> Callable[[list[dict[str, Json]]], list[dict[str, Json]]]:
    """Make a function that applies a change to every item of a list, and to each part only once."""
    kept = part(change)
    return lambda items: [kept(each) if type(each) is Part else change(each) for each in items]


def instructions_of(request: ModelRequest) -> Json:
    """Give the instructions as a string that keeps its encoding."""
    return once(_text, request.messages[0], request.instructions)


def _text(_: ChatMessage, instructions: str) -> _Text:
    text = _Text(instructions)
    text.encoded = to_json(instructions)
    return text


def encoded(value: Json) -> bytes:
    return value.encoded if type(value) in _KEPT else to_json(value, inf_nan_mode="null")


def encode_body(body: dict[str, Json]) -> bytes:
    """Encode a body whose parts are its own values, or the items of its own lists."""
    pieces: list[bytes] = []
    for name, value in body.items():
        pieces += b"," if pieces else b"{", to_json(name), b":"
        if type(value) is list and value:
            items = [b","] * (2 * len(value) + 1)
            items[0], items[1::2], items[-1] = b"[", map(encoded, value), b"]"
            pieces += items
        else:
            pieces.append(encoded(value))
    pieces.append(b"}" if pieces else b"{}")
    return b"".join(pieces)

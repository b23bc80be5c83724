"""The JSON objects in a reply's bytes: server-sent events, one a line, or a single document.

The bytes decide, as servers mislabel their content type. The openai SDK's stream class is not
used because it hides `[DONE]`, the only end mark that some servers send, loses a last event that
has no blank line after it, and fails on an event without data.
"""

import json
from collections.abc import Iterator
from typing import Protocol

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar_model_gateway.providers.faults import bad_reply, cut_short

DONE: dict[str, Json] = {"done_marker": True}
"""Stands for `data: [DONE]`."""

_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def parse_object(data: bytes | bytearray) -> dict[str, Json] | None:
    try:
        value = from_json(data, cache_strings="keys")
    except ValueError:
        try:
            # Slower, but it takes lone surrogates, broken UTF-8 and raw control characters.
            value = json.loads(data.decode(errors="replace"), strict=False)
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


class Decoder(Protocol):
    @property
    def buffered(self) -> int: ...

    def feed(self, chunk: bytes) -> Iterator[dict[str, Json]]: ...


class EventDecoder:
    def __init__(self) -> None:
        self._line = bytearray()
        self._object = bytearray()
        """An object that is spread over several lines."""
        self._is_sse = False

    @property
    def buffered(self) -> int:
        return len(self._line) + len(self._object)

    def feed(self, chunk: bytes) -> Iterator[dict[str, Json]]:
        """Yield the events that a chunk completes. An empty chunk is the end of the body."""
        *lines, rest = (chunk or b"\n").split(b"\n")
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        for line in lines:
            if not self._object:
                # Nearly every line is blank, or one whole event.
                if not line:
                    continue
                if line.startswith(b"data: {") and (event := parse_object(line[6:])):
                    self._is_sse = True
                    yield event
                    continue
            if event := self._read(line):
                yield event
        if not chunk and self._object:
            if (event := parse_object(self._object)) is None:
                raise cut_short()
            yield event

    def _read(self, line: bytes) -> dict[str, Json] | None:
        line = line.strip().removeprefix(_BYTE_ORDER_MARK)
        if line.startswith(b"data:"):
            self._is_sse = True
            return self._read_data(line[5:].lstrip())
        if line:
            return None if line.startswith(_OTHER_FIELDS) else self._read_data(line)
        if not (self._is_sse and self._object):
            return None
        if (event := parse_object(self._object)) is None:
            raise bad_reply("an event in the reply is not JSON")
        self._object.clear()
        return event

    def _read_data(self, data: bytes) -> dict[str, Json] | None:
        if not self._object:
            if data == b"[DONE]":
                return DONE
            if not data.startswith(b"{"):
                if self._is_sse:
                    return None  # A keep-alive, such as `data: ping`.
                raise bad_reply("the reply is a web page or other text, not a model's answer")
            if (event := parse_object(data)) is not None:
                return event
        self._object += data + b"\n"
        return None

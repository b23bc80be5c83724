"""Send a model's earlier replies back in a form that its provider accepts."""

import re
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from pydantic_core import from_json

from sabar.contracts.base import Json
from sabar.contracts.memo import once
from sabar.contracts.transcript import AssistantMessage, ModelRequest, Native
from sabar_model_gateway.providers import bodies, json_fields

UNSIGNED = "skip_thought_signature_validator"
"""Google's stand-in for the signature of a call that another model made."""

Origin = tuple[str, str, str]
"""A wire, a connection and a model."""

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class Prefix:
    """A digest of what a body holds so far. Thinking is refused after any change to that."""

    def __init__(self, body: dict[str, Json], tools: str) -> None:
        self._messages = body["messages"]
        self._opening = body.get("system"), body.get(tools)
        self._hash: _Hash | None = None
        self._hashed = 0

    def digest(self) -> str:
        hashed = self._hash or _Hash(sha256(b"[%s,%s]" % tuple(map(_encoded, self._opening))))
        for message in self._messages[self._hashed :]:
            is_part = type(message) is bodies.Part
            hashed = once(_after, message, hashed) if is_part else _after(message, hashed)
        self._hash, self._hashed = hashed, len(self._messages)
        return hashed.digest[:16]

    def signs(self, message: AssistantMessage) -> bool:
        """True if the message has blocks of its provider's, made after this very prefix."""
        native = native_content(message)
        return bool(native and native["after"] == self.digest())


@dataclass(slots=True)
class _Hash:
    state: Any = field(compare=False)
    digest: str = field(init=False)

    def __post_init__(self) -> None:
        self.digest = self.state.hexdigest()


def _after(message: dict[str, Json], before: _Hash) -> _Hash:
    state = before.state.copy()
    state.update(bodies.encoded(message))
    return _Hash(state)


def _encoded(value: Json) -> bytes:
    if isinstance(value, list):
        return b"[%s]" % b",".join(map(bodies.encoded, value))
    return bodies.encoded(value)


def as_native(content: Json, wire: str, request: ModelRequest) -> Native | None:
    if not content:
        return None
    origin = {"connection": request.choice.connection, "model": request.choice.model}
    return Native(wire=wire, data=origin | {"content": content})


def is_own(native: Native, origin: Origin) -> bool:
    """True if this model made the reasoning. Others cannot decrypt it, or refuse it."""
    data = json_fields.mapping(native.data)
    return origin == (native.wire, data.get("connection"), data.get("model"))


def native_content(message: AssistantMessage) -> Json:
    return message.native.data["content"] if message.native else None


def tool_name(name: str) -> str:
    """Make a tool's name valid. A model can invent one that its own provider refuses."""
    name = _NOT_IN_A_NAME.sub("_", name) or "unnamed"
    return (name if name[0].isalpha() or name[0] == "_" else f"_{name}")[:64]


def is_object(arguments: str) -> bool:
    try:
        return isinstance(from_json(arguments, allow_inf_nan=False), dict)
    except ValueError:
        return False


def arguments_json(arguments: str) -> str:
    """Return a call's arguments, or `{}` for broken ones, since many servers parse them."""
    return arguments if is_object(arguments) else "{}"

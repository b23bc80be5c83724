"""A JSON-RPC message, less what the SDK need not keep for as long as its call lasts."""

from collections.abc import Mapping
from contextlib import suppress

from pydantic_core import from_json, to_json

from sabar.contracts.base import Json
from sabar.runtime.hosting.memory_budget import SMALL_BYTES, json_weight
from sabar.runtime.hosting.web.bodies import Intake


class ReceivedMessage:
    """Sets a large call's arguments aside, so that they can be dropped once its run is stored."""

    def __init__(self, content: bytes, headers: Mapping[str, str], intake: Intake) -> None:
        self.for_sdk = content
        self.intake = intake
        self._arguments: dict[str, Json] | None = None
        # The SDK compares these headers with the arguments.
        is_mirrored = any(name.startswith("mcp-param-") for name in headers)
        if json_weight(content) > SMALL_BYTES and not is_mirrored:
            with suppress(ValueError):  # The SDK words the refusal.
                self._set_aside(from_json(content))

    def _set_aside(self, message: Json) -> None:
        match message:
            case {"method": "tools/call", "params": {"arguments": dict(arguments)}}:
                message["params"]["arguments"] = {}
                self.for_sdk, self._arguments = to_json(message), arguments

    def take_arguments(self, seen_by_sdk: dict[str, Json]) -> dict[str, Json]:
        arguments, self._arguments = self._arguments, None
        return seen_by_sdk if arguments is None else arguments

    def stored(self) -> None:
        """Give its memory back, unless the SDK still has something large."""
        if json_weight(self.for_sdk) <= SMALL_BYTES:
            self.intake.close()

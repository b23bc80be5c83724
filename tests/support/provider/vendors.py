"""Chat Completions as single vendors speak it: their own refusals, fields and counts.

provider.vendor = Mistral()
"""

import json
import re
from hashlib import sha256
from itertools import pairwise

from tests.support.provider import chat_completions as plain
from tests.support.provider.checks import require
from tests.support.provider.script import Raw, Wait
from tests.support.provider.turn import THOUGHT, arguments_text, arguments_value, halves


class Vendor:
    NAME, CONTENT_TYPE, STREAMS_BY_DEFAULT = plain.NAME, plain.CONTENT_TYPE, False
    error = staticmethod(plain.error)

    def read(self, body, request):
        self.check(body)
        return plain.read(body, request)

    def check(self, body):
        """Refuse what this vendor refuses and others take."""

    def usage(self, turn, usage):
        return usage

    def screened(self, turn):
        """The turn, or the error that an unstreamed request gets in its place."""
        return turn

    def whole(self, turn):
        reply = plain.whole(turn)
        return reply | {"usage": self.usage(turn, reply["usage"])}

    def frames(self, turn):
        for frame in plain.frames(turn):
            if isinstance(frame, Wait) or '"usage"' not in frame:
                yield frame
            else:
                chunk = json.loads(frame.removeprefix("data: "))
                yield _frame(chunk | {"usage": self.usage(turn, chunk["usage"])})


def _frame(chunk):
    return f"data: {json.dumps(chunk)}\n\n"


def _assistants(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


class DeepSeek(Vendor):
    def check(self, body):
        wanted = body.get("response_format", {}).get("type")
        require(wanted != "json_schema", "This response_format type is unavailable now")
        require(
            all("reasoning_content" in message for message in _assistants(body)),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )


class Mistral(Vendor):
    def error(self, status, message, code, **_):
        return {"object": "error", "message": message, "type": "invalid_request", "code": "3230"}

    def check(self, body):
        for message in _assistants(body):
            require(message.get("content") or message.get("tool_calls"), "Empty assistant message")
            require("reasoning_content" not in message, "extra_forbidden: reasoning_content")
            for call in message.get("tool_calls", ()):
                require(
                    re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]),
                    f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9.",
                )
        roles = [message["role"] for message in body["messages"]]
        require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")


class Gpt56(Vendor):
    def check(self, body):
        require(
            "max_tokens" not in body,
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use "
            "'max_completion_tokens' instead.",
        )
        require(
            "tools" not in body or body.get("reasoning_effort") == "none",
            f"Function tools with reasoning_effort are not supported for {body['model']} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'.",
        )


class CompatibleGemini(Vendor):
    def usage(self, turn, usage):
        return usage | {"completion_tokens": turn.output_tokens - len(turn.reasoning.split())}


class Groq(Vendor):
    """Holds back a call that names no tool or lacks an argument, and reports it as an error."""

    def screened(self, turn):
        error = self._mistake(turn)
        return Raw(json.dumps({"error": error}), "application/json", 400) if error else turn

    def frames(self, turn):
        if error := self._mistake(turn):
            yield next(plain.frames(turn))
            yield "event: error\n" + _frame({"error": error | {"status_code": 400}})
        else:
            yield from super().frames(turn)

    def _mistake(self, turn):
        offered = {t["function"]["name"]: t["function"] for t in turn.request.get("tools", ())}
        for call in turn.calls:
            tool, given = offered.get(call.name), arguments_value(call)
            needed = tool["parameters"].get("required", ()) if tool else ()
            if not (tool and isinstance(given, dict) and given.keys() >= set(needed)):
                written = f'{{"name": "{call.name}", "arguments": {arguments_text(call)}}}'
                return {
                    "message": "Tool call validation failed",
                    "type": "invalid_request_error",
                    "code": "tool_use_failed",
                    "failed_generation": written,
                }
        return None


class OpenRouter(Vendor):
    """With Anthropic behind it, which wants its signed thinking back with each call."""

    def __init__(self, **billing):
        self.billing = billing

    def error(self, status, message, code, **_):
        raw = json.dumps({"type": "error", "error": {"type": code or "error", "message": message}})
        metadata = {"raw": raw, "provider_name": "Anthropic"}
        return {
            "error": {"code": status, "message": "Provider returned error", "metadata": metadata}
        }

    def read(self, body, request):
        messages = []
        asked = max(at for at, each in enumerate(body["messages"]) if each["role"] == "user")
        for at, message in enumerate(body["messages"]):
            calls = message.get("tool_calls", ())
            is_needed = at > asked or "reasoning_details" in message
            if is_needed and any(call["id"].endswith(THOUGHT) for call in calls):
                blocks = message.get("reasoning_details")
                require(blocks, "Expected `thinking` or `redacted_thinking`, but found `tool_use`")
                require(blocks == [_signed(blocks[0]["text"])], "Invalid `signature` in `thinking`")
                message = message | {"reasoning_content": blocks[0]["text"]}
            messages.append(message)
        seen = plain.read(body | {"messages": messages}, request)
        seen.body = body
        return seen

    def usage(self, turn, usage):
        return usage | self.billing

    def whole(self, turn):
        reply = super().whole(turn)
        message = reply["choices"][0]["message"]
        if text := message.pop("reasoning_content", None):
            message |= {"reasoning": text, "reasoning_details": [_signed(text)]}
        return reply

    def frames(self, turn):
        if turn.reasoning:
            block = _signed(turn.reasoning)
            head = {key: block[key] for key in ("type", "format", "index")}
            pieces = [{"text": half} for half in halves(turn.reasoning)]
            for piece in (
                {"text": "", "signature": ""},
                *pieces,
                {"signature": block["signature"]},
            ):
                delta = {"reasoning": piece.get("text"), "reasoning_details": [head | piece]}
                yield _frame({"choices": [{"index": 0, "delta": delta}]})
        for frame in super().frames(turn):
            if isinstance(frame, Wait) or "reasoning_content" not in frame:
                yield frame


def _signed(text):
    head = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    return head | {"text": text, "signature": sha256(text.encode()).hexdigest()}

"""Describe a model call on its span, in OpenTelemetry's GenAI conventions."""

from opentelemetry import trace

from sabar.contracts.base import Json
from sabar.contracts.transcript import (
    ChatMessage,
    ModelReply,
    ModelRequest,
    TextPart,
    ToolCallPart,
    ToolMessage,
)
from sabar.runtime.observability.telemetry import note_content

_STOPS = {"end": "stop", "length": "length", "refusal": "content_filter"}


def note_request(request: ModelRequest, provider: str) -> None:
    span = trace.get_current_span()
    if span.is_recording():
        span.set_attribute("gen_ai.provider.name", provider)
        note_content("gen_ai.system_instructions", lambda: [_text(request.instructions)])
        note_content("gen_ai.input.messages", lambda: [*map(_message, request.messages)])


def note_reply(reply: ModelReply) -> None:
    span, usage = trace.get_current_span(), reply.usage
    if span.is_recording():
        stop = "tool_call" if reply.message.tool_calls else _STOPS[reply.stop]
        span.set_attribute("gen_ai.response.finish_reasons", [stop])
        span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
        span.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens)
        span.set_attribute("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)
        if usage.cost is not None:
            span.set_attribute("sabar.cost", usage.cost)
        ending = {"finish_reason": stop}
        note_content("gen_ai.output.messages", lambda: [_message(reply.message) | ending])


def _text(text: str) -> Json:
    return {"type": "text", "content": text}


def _message(message: ChatMessage) -> Json:
    """Convert a message for a span, without its images."""
    if isinstance(message, ToolMessage):
        part = {"type": "tool_call_response", "id": message.call_id, "response": message.text}
        return {"role": message.role, "parts": [part]}
    parts = []
    for each in message.parts:
        if isinstance(each, TextPart):
            parts.append(_text(each.text))
        elif isinstance(each, ToolCallPart):
            parts.append({"type": "tool_call", **each.model_dump(exclude={"kind"})})
    return {"role": message.role, "parts": parts}

"""Build a reply from the pieces that a wire format's reader finds, without secrets."""

import json
from secrets import token_hex
from typing import Literal

from pydantic_core import to_json

from sabar.contracts.base import Json
from sabar.contracts.limits import Limits
from sabar.contracts.transcript import (
    AssistantMessage,
    HostedCall,
    ModelReply,
    Native,
    TextPart,
    ToolCallPart,
    Usage,
)
from sabar.contracts.values import Citation, check_value
from sabar.runtime.security.secrets import Credentials
from sabar_model_gateway.providers import hosted_tools, json_fields
from sabar_model_gateway.providers.answer_text import AnswerText
from sabar_model_gateway.providers.structured_output import AnswerFormat
from sabar_model_gateway.providers.visible_text import VisibleText


def arguments_text(arguments: Json) -> str:
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return json.dumps(arguments, ensure_ascii=False)


class ReplyBuilder:
    def __init__(
        self,
        credentials: Credentials,
        limits: Limits,
        subject: str,
        answer: AnswerFormat,
        text: AnswerText,
    ) -> None:
        self.stop: Literal["end", "length", "refusal"] = "end"
        self.hosted_results: list[hosted_tools.HostedResult] = []
        self.stated_cost: float | None = None
        self._credentials = credentials
        self._citations: list[Citation] = []
        self._answer = answer
        self._limits = limits
        self._subject = subject
        self._visible = VisibleText(credentials)
        self._unfiltered: list[str] = []
        self._most_bytes = limits.max_value_bytes
        self._text = text
        self._corrected: str | None = None
        self._is_final = False
        self._calls: dict[str, ToolCallPart] = {}
        self._usage = Usage()
        self._text_size = self._other_size = 0

    def add_text(self, piece: str) -> None:
        if piece:
            self._text_size += len(piece)
            self._unfiltered.append(piece)
            if self._text_size > self._most_bytes:
                self.check_size(self._text_size)

    def _filter(self) -> None:
        """Pass on the pieces that came together as one, which costs what a single piece does."""
        if self._unfiltered:
            text, self._unfiltered = "".join(self._unfiltered), []
            if shown := self._visible.add(text):
                if self._visible.had_think_block:
                    self._text.note_separate_reasoning()
                self._text.add(shown)

    @property
    def has_text(self) -> bool:
        return self._text_size > 0

    def note_separate_reasoning(self) -> None:
        """Note that the model's reasoning comes apart from its text."""
        self._filter()
        self._text.note_separate_reasoning()

    def replace_text(self, text: str) -> None:
        """Make this the answer, in place of what was said."""
        visible = VisibleText(self._credentials)
        self._corrected = visible.add(text) + visible.rest()

    def add_refusal(self, piece: str) -> None:
        if piece:
            self.stop = "refusal"
            self.add_text(piece)

    def add_tool_call(self, id: Json, name: Json, arguments: Json) -> ToolCallPart:
        clean = self._visible.clean
        id = clean(json_fields.text(id))
        if not id or id in self._calls:
            id = f"call_{token_hex(8)}"
        self._calls[id] = ToolCallPart(
            id=id, name=clean(json_fields.text(name)), arguments=clean(arguments_text(arguments))
        )
        return self._calls[id]

    def add_hosted_call(self, item: dict[str, Json]) -> None:
        """Add a hosted tool's call, and take its image out of the item."""
        image = item.pop("result", None)
        check_value(item, self._limits, self._subject)
        self.hosted_results.append(hosted_tools.HostedResult.of(self._cleaned(item), image))

    def add_citations(self, message: dict[str, Json]) -> None:
        for title, url in hosted_tools.citations(message):
            self._citations.append(Citation(title=self._cleaned(title), url=self._cleaned(url)))

    def set_usage(
        self, input: Json, output: Json, cached: Json = 0, cache_written: Json = 0
    ) -> None:
        input = json_fields.count(input)
        cached = min(json_fields.count(cached), input)
        self._usage = Usage(
            input_tokens=input,
            cached_tokens=cached,
            cache_write_tokens=min(json_fields.count(cache_written), input - cached),
            output_tokens=json_fields.count(output),
        )

    def count_size(self, value: Json) -> None:
        """Count what a reader holds besides text, so that an endless stream ends early."""
        self._other_size += len(str(value))
        self.check_size(self._other_size)

    @property
    def size(self) -> int:
        return self._text_size + self._other_size

    def check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise self._limits.exceeded("max_value_bytes", self._subject)

    def take_text(self) -> str:
        """Return the text that is new since the last time, unless it will be rewritten."""
        self._filter()
        if self._answer.rewrites and not self._is_final:
            return ""
        return self._text.take()

    def build(self, native: Native | None, hosted_calls: tuple[HostedCall, ...] = ()) -> ModelReply:
        self._filter()
        self._text.add(self._visible.rest())
        text = self._text.finish(has_calls=bool(self._calls), truncated=self.stop == "length")
        text = text if self._corrected is None else self._corrected
        drawn = [file.name for call in hosted_calls for file in call.output.files]
        if drawn and not (self._calls or text.strip()):
            # An empty answer would leave no trace in the conversation's history.
            text += f"[Image: {', '.join(drawn)}]"
        text, self._is_final = self._visible.clean(self._answer.restore(text)), True
        self._text.settle(text)
        if native:
            check_value(native.data, self._limits, self._subject)
            native = Native(wire=native.wire, data=self._cleaned(native.data))
        parts = (*([TextPart(text=text)] if text else ()), *self._calls.values())
        message = AssistantMessage(parts=parts, native=native)
        self.check_size(len(to_json(message)))
        return ModelReply(
            message=message,
            usage=self._usage,
            stop=self.stop,
            hosted_calls=hosted_calls,
            citations=tuple(dict.fromkeys(self._citations)),
            schema_withheld=self._answer.withheld,
            stated_cost=self.stated_cost,
        )

    def _cleaned(self, value: Json) -> Json:
        if isinstance(value, str):
            return self._visible.clean(value)
        if isinstance(value, list):
            return [self._cleaned(item) for item in value]
        if isinstance(value, dict):
            return {self._cleaned(key): self._cleaned(item) for key, item in value.items()}
        return value

"""The `openai_compatible` connection kind."""

from typing import Literal

from pydantic import Field

from sabar.sdk import BearerModelKind, WireFormat


class OpenAiCompatible(BearerModelKind):
    """Any server that speaks one of OpenAI's formats, such as vLLM, OpenRouter or Groq."""

    title = "OpenAI-compatible API"
    features = frozenset({"models", "embeddings", "images", "transcriptions", "hosted_tools"})

    api: Literal["chat_completions", "responses"] | None = Field(
        None,
        title="Format",
        json_schema_extra={
            "x-labels": {"chat_completions": "Chat Completions", "responses": "Responses"}
        },
    )
    """The wire format, Chat Completions by default."""

    def wire_format(self) -> WireFormat:
        return self.api or "chat_completions"

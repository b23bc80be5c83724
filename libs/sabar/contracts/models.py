"""The models that a connection offers."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from sabar.contracts.base import Contract, UserInput
from sabar.contracts.transcript import Usage

Capability = Literal["tools", "json_schema", "images"]
Support = Literal["confirmed", "unsupported", "unverified"]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)

MAX_MODEL_NAME = 300
LISTING_SECONDS = 20
"""How long a provider has to give its whole list."""
CACHE_WRITE_RATE = 1.25
"""The price of input that a provider writes to its cache, as a multiple of other input's."""

Rate = Annotated[float, Field(ge=0, le=1_000_000)]


class Price(UserInput):
    """US dollars for a million tokens."""

    input: Rate
    output: Rate
    cached_input: Rate | None = None
    """For input that is read from the provider's cache. By default, as other input."""
    audio_minute: Rate | None = Field(None, exclude_if=lambda rate: rate is None)
    """US dollars for a minute of speech. A transcription is then priced by its length alone."""

    def of(self, usage: Usage) -> float | None:
        """None if the provider counted nothing, unless the model is free."""
        if not usage.input_tokens and (self.input or self.output):
            return None
        cached = self.input if self.cached_input is None else self.cached_input
        fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        input = (fresh + usage.cache_write_tokens * CACHE_WRITE_RATE) * self.input
        total = input + usage.cached_tokens * cached + usage.output_tokens * self.output
        return round(total / 1_000_000, 9)


class ModelPrice(Contract):
    model: str
    price: Price


class Capabilities(Contract):
    """From the provider's metadata and from real calls, never from a model's name."""

    tools: Support = "unverified"
    json_schema: Support = "unverified"
    images: Support = "unverified"


class ListedModel(Contract):
    id: str
    """What a `chat_model` node gives as its `model`."""
    label: str | None = None
    capabilities: Capabilities = Capabilities()
    price: Price | None = None
    """None when it is unknown."""
    price_source: Literal["connection", "catalogue"] | None = None

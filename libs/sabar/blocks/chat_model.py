from typing import Annotated, Literal

from pydantic import Field, PositiveInt, model_validator

from sabar.blocks.base import Block, ModelResource
from sabar.blocks.providers import ANY_MODEL_PROVIDER
from sabar.blocks.settings import ConnectionOf
from sabar.contracts.base import Json
from sabar.contracts.transcript import ModelChoice


class Model(Block):
    connection: Annotated[str, Field(min_length=1), ConnectionOf(ANY_MODEL_PROVIDER)]
    """A connection to a model provider."""
    model: Annotated[str, Field(min_length=1)]
    """The name under which the provider lists it."""
    reasoning: Literal["low", "medium", "high"] | None = None
    """How hard the model thinks before it answers."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    """Higher is more varied."""
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of likely tokens that the model chooses among."""
    max_tokens: PositiveInt | None = None
    """The longest reply. One that is cut short fails with `output_truncated`."""
    context_window: PositiveInt | None = None
    """For Ollama, which drops what does not fit: the tokens that it keeps, 8,192 by default."""


class ChatModel(Model, ModelResource):
    """A provider's model. A setting that is left out is not sent."""

    fallbacks: Annotated[list[Model], Field(max_length=10)] = Field(default_factory=list)
    """Tried in order when a call fails: names, or maps that inherit only `connection`."""
    prompt_cache: bool = True
    """Ask the provider, and those of the fallbacks, to cache what later calls repeat."""

    @model_validator(mode="before")
    @classmethod
    def _share_the_connection(cls, settings: dict[str, Json]) -> dict[str, Json]:
        if not (given := settings.get("fallbacks")):
            return settings
        listed = given if isinstance(given, list) else [given]
        named = (each if isinstance(each, dict) else {"model": each} for each in listed)
        shared = {"connection": settings.get("connection")}
        return settings | {"fallbacks": [shared | each for each in named]}

    def parts(self) -> dict[tuple[str, ...], Block]:
        return {("fallbacks", str(index)): each for index, each in enumerate(self.fallbacks)}

    def choices(self) -> tuple[ModelChoice, ...]:
        models = (self, *self.fallbacks)
        choices = (ModelChoice.model_validate(each, from_attributes=True) for each in models)
        shared = {"prompt_cache": self.prompt_cache}
        return tuple(choice.model_copy(update=shared) for choice in choices)

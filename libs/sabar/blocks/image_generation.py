from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sabar.blocks.providers import ProvidersWith
from sabar.blocks.settings import ConnectionOf, Editor
from sabar.blocks.tools import CalledTool, one_text
from sabar.contracts.base import Json
from sabar.contracts.subjects import Queue
from sabar.contracts.tools import Effect, Offer
from sabar.contracts.transcript import HostedTool

_OPTIONS = {"model", "size", "quality", "background", "output_format"}


class ImageGeneration(CalledTool):
    """Draws an image, which becomes a file of the run. A setting that is left out is not sent."""

    default_timeout = 300

    description: Annotated[str, Field(min_length=1), Editor()] = (
        "Generate an image from a description. The user receives it as a file."
    )
    """Tells the model when to call the tool."""
    effect: Effect = "read"
    connection: Annotated[str | None, ConnectionOf(ProvidersWith("images"))] = None
    """A server with the Images API. Without one, the agent's model must be OpenAI's."""
    model: Annotated[str, Field(min_length=1)] | None = None
    """The image model. By default, the provider's choice."""
    size: Annotated[str, Field(pattern=r"^(auto|\d{2,4}x\d{2,4})$")] | None = None
    """Such as `1536x1024`."""
    quality: Literal["auto", "low", "medium", "high", "xhigh", "max"] | None = None
    """Higher costs more."""
    background: Literal["auto", "opaque", "transparent"] | None = None
    """Whether the image may be see-through."""
    output_format: Literal["png", "jpeg", "webp"] | None = None
    """The file's type."""

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if (self.background, self.output_format) == ("transparent", "jpeg"):
            raise ValueError("a JPEG cannot be transparent: choose png or webp")
        return self

    def offer(self) -> Offer:
        return self.offering(one_text("prompt", "The image, described in full", 32_000))

    def served_by(self) -> Queue:
        return Queue.HOSTED

    def options(self) -> dict[str, Json]:
        """The hosted tool and the Images API name them alike."""
        return self.model_dump(include=_OPTIONS, exclude_none=True)

    def hosted(self) -> HostedTool | None:
        return (
            None if self.connection else HostedTool(kind="image_generation", options=self.options())
        )

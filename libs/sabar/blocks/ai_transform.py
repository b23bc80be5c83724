from typing import Annotated, Self

from pydantic import Field, model_validator

from sabar.blocks.code import Code
from sabar.blocks.sandboxed import Function
from sabar.blocks.settings import Editor, Fixed, Source
from sabar.contracts.base import Json
from sabar.contracts.sandbox import prompt_digest

_REMEDY = "have a model write it, with Generate and try (`sabar transform FILE NODE`)"


class AiTransform(Code):
    """Runs Python that a model wrote once, from a prompt. A run calls no model."""

    prompt: Annotated[str, Field(min_length=1, max_length=10_000), Source(), Editor()]
    """What to make of the input, in words."""
    sample: Annotated[Json, Source()] = None
    """An input like the real ones, which the model sees and the code is tried on."""
    code: Function = ""
    """Written by the model, and yours to edit."""
    written_for: Annotated[str | None, Fixed()] = None
    """The digest of the prompt that the code was written for."""

    @model_validator(mode="after")
    def _is_written(self) -> Self:
        if not self.code:
            raise ValueError(f"there is no `code` yet: {_REMEDY}")
        if self.written_for != (digest := prompt_digest(self.prompt)):
            raise ValueError(
                f"the code is stale, as it was written for another prompt: {_REMEDY}. "
                f"To keep it as it is, write `written_for: {digest}`"
            )
        return self

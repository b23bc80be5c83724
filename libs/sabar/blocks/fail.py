from typing import Annotated

from pydantic import Field

from sabar.blocks.base import InlineBlock, InlineContext, Outcome
from sabar.blocks.settings import Fixed, Text
from sabar.contracts.failures import AuthoredFailure, SabarError


class Fail(InlineBlock):
    """Fails on purpose."""

    message: Text = "The workflow reached a `fail` node"
    """The message of the run's error."""
    code: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$"), Fixed()] = "failed"
    """The `code` of the run's error."""

    def ports(self) -> tuple[str, ...]:
        return ()

    def evaluate(self, scene: InlineContext) -> Outcome:
        is_usual = self.message == Fail.model_fields["message"].default
        raise (SabarError if is_usual else AuthoredFailure)(self.code, self.message)

"""The base class of blocks that the guardrail service runs."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar

from sabar.blocks.base import Input, Outcome, StepBlock
from sabar.blocks.settings import Fixed
from sabar.contracts.base import Json
from sabar.contracts.failures import Failure
from sabar.contracts.guardrails import Checks, Mode, PassageResult


class ScreenBlock(StepBlock):
    """Checks or masks its input. In `mask` mode, it also masks what any later model is sent."""

    inputs: ClassVar[Mapping[str, Input]] = {"model": Input("model")}

    mode: Annotated[Mode, Fixed()] = "check"
    """`check` takes the port `pass` or `fail`. `mask` replaces what it finds with tokens."""
    checks: Annotated[Checks, Fixed()]
    """What to look for, as in `{pii: true, keywords: [refund]}`."""
    input: Json = "{input}"
    """What to check or mask: a text or any JSON."""

    @abstractmethod
    def conclude(self, cleared: PassageResult) -> Outcome:
        """Turn the guardrail service's result into the step's output and port."""

    @abstractmethod
    def unchecked(self, failure: Failure) -> Outcome | None:
        """Return the outcome for when a check cannot run. None fails the step."""

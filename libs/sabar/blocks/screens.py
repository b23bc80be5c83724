"""The kind of block whose work the guardrail service does."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar

from sabar.blocks.base import Input, Outcome, StepBlock
from sabar.blocks.settings import Fixed
from sabar.contracts.base import Json
from sabar.contracts.failures import Failure
from sabar.contracts.guardrails import Checks, Cleared, Mode


class ScreenBlock(StepBlock):
    """In `mask` mode, its checks also apply to all that any later model is sent."""

    inputs: ClassVar[Mapping[str, Input]] = {"model": Input("model")}

    mode: Annotated[Mode, Fixed()] = "check"
    """`check` takes the port `pass` or `fail`. `mask` replaces what it finds with tokens."""
    checks: Annotated[Checks, Fixed()]
    """What to look for, as in `{pii: true, keywords: [refund]}`."""
    input: Json = "{input}"
    """What to check or mask: a text or any JSON."""

    @abstractmethod
    def conclude(self, cleared: Cleared) -> Outcome: ...

    @abstractmethod
    def unchecked(self, failure: Failure) -> Outcome | None:
        """Where to go if a check cannot run. None fails the step."""

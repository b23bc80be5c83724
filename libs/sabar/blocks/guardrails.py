from pydantic import model_validator
from pydantic_core import from_json

from sabar.blocks.base import Outcome
from sabar.blocks.screens import ScreenBlock
from sabar.contracts.failures import Failure
from sabar.contracts.guardrails import PassageResult
from sabar.contracts.values import Output


class Guardrails(ScreenBlock):
    """Checks a text for personal data, secrets, links, words or abuse, or masks what it finds."""

    @model_validator(mode="after")
    def _can_mask(self) -> "Guardrails":
        if self.mode == "mask" and (judged := self.checks.judged):
            raise ValueError(f"`{judged[0]}` judges a whole text, so it needs `mode: check`")
        return self

    def ports(self) -> tuple[str, ...]:
        return ("pass", "fail") if self.mode == "check" else super().ports()

    def only_steers(self) -> bool:
        return self.mode == "check"

    def conclude(self, cleared: PassageResult) -> Outcome:
        if cleared.blocked:
            findings = [flag.model_dump() for flag in cleared.blocked]
            return Outcome(Output.of({"findings": findings}), ("fail",))
        value = self.input
        if cleared.text is not None:
            value = from_json(cleared.text) if isinstance(value, dict | list) else cleared.text
        if self.mode == "check":
            return Outcome(Output.of(self.input), ("pass",))
        return Outcome(Output.of(value), rebinds=True, keeps_attachments=True)

    def unchecked(self, failure: Failure) -> Outcome | None:
        report = Output.of({"findings": [], **failure.as_output()})
        return Outcome(report, ("fail",)) if self.mode == "check" else None

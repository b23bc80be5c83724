from typing import Annotated, Literal

from pydantic import Field

from sabar.blocks.base import Outcome
from sabar.blocks.people import PersonBlock
from sabar.blocks.settings import Editor, Fixed, Text
from sabar.contracts.approvals import Approvers, PersonRequest, Verdict
from sabar.contracts.values import Output
from sabar.contracts.workflow import DEFAULT_PORT


class ChatRespond(PersonBlock):
    """Posts a message, a question or a request for approval in the chat."""

    mode: Annotated[Literal["message", "question", "approval"], Fixed()] = "message"
    """A question's answer is the step's output. A `message` waits for nothing."""
    message: Annotated[Text, Field(min_length=1), Editor()]
    """What it says."""
    choices: Annotated[list[Text], Field(max_length=20)] = Field(default_factory=list)
    """Answers to suggest for a question. Any other is taken too."""
    approvers: Annotated[Approvers, Fixed()] = Approvers(visitor=True)
    """Who may decide a request. By default the person in the chat may."""

    def ports(self) -> tuple[str, ...]:
        if self.mode == "approval":
            return "approved", "rejected", "expired"
        return (DEFAULT_PORT, "expired") if self.mode == "question" else (DEFAULT_PORT,)

    def only_steers(self) -> bool:
        return self.mode != "question"

    def post(self) -> str:
        return self.message

    def ask(self) -> PersonRequest | None:
        if self.mode == "question":
            return PersonRequest(kind="question", message=self.message, choices=tuple(self.choices))
        return PersonRequest(kind="step", message=self.message) if self.mode == "approval" else None

    def conclude(self, ask: PersonRequest, verdict: Verdict) -> Outcome:
        if verdict.status == "answered":
            return Outcome(Output.of(verdict.result))
        return super().conclude(ask, verdict)

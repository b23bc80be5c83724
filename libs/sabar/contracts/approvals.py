"""What a run asks of a person, and what the person decides."""

from datetime import datetime
from operator import not_
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from sabar.contracts.access import Actor, Role
from sabar.contracts.base import Contract, Json, Relayed, UserInput
from sabar.contracts.channels import Speaker
from sabar.contracts.tools import Effect

AskKind = Literal["tool", "step", "question", "outcome"]
"""A tool's call or a step to approve, a question in a chat, or a write that may have happened."""
Choice = Literal["approve", "reject", "answer", "retry", "done", "fail"]
Ending = Literal["approved", "rejected", "answered", "retried", "done", "failed", "expired"]
ApprovalStatus = Literal[Ending, "pending", "withdrawn"]

CHOICES: dict[AskKind, dict[Choice, Ending]] = {
    "tool": {"approve": "approved", "reject": "rejected"},
    "step": {"approve": "approved", "reject": "rejected"},
    "question": {"answer": "answered"},
    # Words of their own, so that a script which approves everything repeats no write.
    "outcome": {"retry": "retried", "done": "done", "fail": "failed"},
}
USUAL_EXPIRY = 7 * 86400
_SIGN_IN = "/sign-in"


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Members = Annotated[tuple[str, ...], BeforeValidator(listed), Field(max_length=200)]


class Approvers(UserInput):
    role: Role = Role.APPROVER
    """The least role that may decide."""
    members: Members = ()
    """If given, only these: members by their e-mail address, keys by their id."""
    visitor: bool = False
    """Whoever started the run may decide too, even from a public chat."""


class Recipient(Contract):
    """Of the notice of a request: an e-mail address, a chat in a channel, or a webhook."""

    connection: str
    to: str | None = None
    language: str | None = Field(None, exclude_if=not_)
    """Of an e-mail or a message. By default, English."""
    sign_in: bool = Field(False, exclude_if=not_)
    """Its link leads to the web app, and decides nothing by itself."""

    def stored(self) -> dict[str, Json]:
        """Give the form in which it is stored and sent between services.

        A release that knows no `sign_in` would send a link that decides. Under this name it finds
        no connection, so it sends nothing, and the notice stays due for another replica.
        """
        connection = self.connection + (_SIGN_IN if self.sign_in else "")
        return self.model_dump() | {"connection": connection}

    @model_validator(mode="before")
    @classmethod
    def _from_stored(cls, given: Json) -> Json:
        if isinstance(given, dict) and str(given.get("connection")).endswith(_SIGN_IN):
            name = given["connection"].removesuffix(_SIGN_IN)
            return given | {"connection": name, "sign_in": True}
        return given


class PersonRequest(Relayed):
    kind: AskKind
    tool: str | None = None
    effect: Effect | None = None
    connection: str | None = Field(None, exclude_if=not_)
    message: str = ""
    arguments: Json = None
    parameters: dict[str, Json] | None = None
    """The JSON Schema that edited arguments must fit."""
    choices: tuple[str, ...] = ()
    """Answers to suggest."""
    approvers: Approvers = Approvers()
    recipients: tuple[Annotated[Recipient, PlainSerializer(Recipient.stored)], ...] = ()


class Verdict(Relayed):
    status: Ending
    by: Actor | None = None
    edited: bool = False
    arguments: Json = None
    """Those that count, if they were edited."""
    result: Json = None
    """An answer, or what a write that was marked done gave."""
    comment: str | None = None
    pressed_by: Speaker | None = Field(None, exclude_if=not_)
    """The account in a channel, if it was decided with a button there."""


class PersonsDecision(UserInput):
    decision: Annotated[
        Choice,
        BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text),
    ]
    """`approve` or `reject`. For a write whose outcome is unknown: `retry`, `done` or `fail`."""
    arguments: Json = None
    """With `approve`: in place of the request's."""
    result: Json = None
    """With `done` or `answer`: what the run goes on with."""
    comment: Annotated[str, Field(max_length=2000)] | None = None
    """The model reads it."""


class NoticeView(Recipient):
    status: Literal["pending", "sent", "failed"] = "pending"
    error: str | None = None
    conversation: bool = Field(False, exclude_if=not_)
    """It goes to the conversation that the run answers."""


class ApprovalRequest(Contract):
    id: str
    kind: AskKind
    status: ApprovalStatus
    run_id: str
    ancestors: tuple[str, ...] = ()
    """The runs that wait for its run, the first of them first."""
    workflow: str
    step: str
    node: str
    call: str
    tool: str | None = None
    effect: Effect | None = None
    connection: str | None = Field(None, exclude_if=not_)
    """The one that the call goes through."""
    message: str = ""
    arguments: Json = None
    parameters: dict[str, Json] | None = None
    choices: tuple[str, ...] = ()
    approvers: Approvers
    started_by: Actor | None = None
    notices: tuple[NoticeView, ...] = ()
    verdict: Verdict | None = None
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None = None

    @property
    def first_run(self) -> str:
        return (*self.ancestors, self.run_id)[0]


# Names from earlier releases.
Ask = PersonRequest

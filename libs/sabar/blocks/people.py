"""Approval settings (approvers, expiry, notices, rights), and blocks that wait for a person."""

from abc import abstractmethod
from typing import Annotated

from pydantic import Field

from sabar.blocks.base import Block, Outcome, StepBlock
from sabar.blocks.notices import Address as Address
from sabar.blocks.notices import Notice as Notice
from sabar.blocks.notices import Notices as Notices
from sabar.blocks.settings import Condition, Fixed
from sabar.contracts.access import Role
from sabar.contracts.approvals import (
    USUAL_EXPIRY,
    Approvers,
    Members,
    PersonRequest,
    Verdict,
)
from sabar.contracts.base import Duration, Json, UserInput
from sabar.contracts.values import Output


class Rights(UserInput):
    """All that is given must hold."""

    role: Role | None = None
    """The least role of whoever started the run. A run that no key or member started has none."""
    members: Members = ()
    """Only runs that these started: members by their e-mail address, keys by their id."""
    when: Condition | None = None
    """Holds for the arguments, also those that an approver has edited. If it reads
    `{event.user}`, that person must be verified."""


class ApprovalSettings(Block):
    """The settings shared by every block or tool that may wait for a person's decision."""

    approvers: Annotated[Approvers, Fixed()] = Approvers()
    """Who may decide a request."""
    expires: Annotated[Duration, Field(gt=0), Fixed()] = USUAL_EXPIRY
    """How long a request waits. It never expires into an approval."""
    notify: Annotated[Notices, Fixed()] = ()
    """Who is told of a request."""

    def parts(self) -> dict[tuple[str, ...], Block]:
        return {("notify", str(index)): each for index, each in enumerate(self.notify)}

    def addressed(self, ask: PersonRequest) -> PersonRequest:
        """Return the request with this block's approvers and recipients filled in."""
        recipients = tuple(each for notice in self.notify for each in notice.recipients())
        return ask.model_copy(update={"approvers": self.approvers, "recipients": recipients})


class PersonBlock(ApprovalSettings, StepBlock):
    """A step that the approval service holds until a person decides."""

    def post(self) -> str | None:
        """Return the text that this step says in the chat, if any."""
        return None

    @abstractmethod
    def ask(self) -> PersonRequest | None:
        """Return the request to a person, or None if the step waits for nobody."""

    def conclude(self, ask: PersonRequest, verdict: Verdict) -> Outcome:
        """Turn the person's decision into the step's output and port."""
        decided: dict[str, Json] = {
            "decision": verdict.status,
            "comment": verdict.comment,
            "by": verdict.by and verdict.by.name,
            "arguments": verdict.arguments if verdict.edited else ask.arguments,
        }
        return Outcome(Output.of(decided), (verdict.status,))


# Names from earlier releases.
AsksPeople = ApprovalSettings

"""Tools as an agent is offered them, and calls that end in another run."""

from typing import Annotated, Literal

from pydantic import Field

from sabar.contracts.base import Contract, Json, UserInput

Effect = Literal["read", "write"]


class ApprovalCondition(UserInput):
    when: Annotated[str, Field(min_length=1, max_length=2000)]
    """CEL over the arguments, as in `{args.amount} > 100`."""


Approval = Literal["never", "always"] | ApprovalCondition


class Offer(Contract):
    """One thing that a model may ask for. Most tool nodes make one; an MCP server makes several."""

    name: str = ""
    """Its name within the node, if the node has several."""
    description: str
    parameters: dict[str, Json]
    effect: Effect
    approval: Approval
    idempotent: bool = False


class ChildRun(Contract):
    workflow: str
    input: Json = None
    trigger: str | None = None
    chats: bool = False
    """It is a message, for a trigger that converses."""
    conversation: str | None = None


class Ancestor(Contract):
    """A run that awaits the end of another."""

    run: str
    call: str
    workflow: str
    conversation: str | None = None

"""Tools as a model is offered them, and calls that start a child run."""

from operator import not_
from typing import Annotated, Literal

from pydantic import Field

from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.memo import MEMO

Effect = Literal["read", "write"]


class ApprovalCondition(UserInput):
    when: Annotated[str, Field(min_length=1, max_length=2000)]
    """CEL over the arguments, as in `{args.amount} > 100`."""


Approval = Literal["never", "always"] | ApprovalCondition


class Offer(Contract):
    """One tool that a model may call. Most tool nodes offer one; an MCP server offers several."""

    __slots__ = (MEMO,)

    name: str = ""
    """Its name within the node, if the node has several."""
    description: str
    parameters: dict[str, Json]
    effect: Effect
    approval: Approval
    idempotent: bool = False


class ChildRun(Contract):
    """A request to run another workflow."""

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
    draft: bool = Field(False, exclude_if=not_)
    """It is a test of its workflow's draft, which no pause of that workflow stops."""
    called_at: float | None = Field(None, exclude_if=not_)
    """When it asked for the child run."""

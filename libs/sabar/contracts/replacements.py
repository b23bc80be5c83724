"""Replacements: a failed run goes on as a new run, on another version of its workflow."""

from operator import not_
from typing import Literal

from pydantic import Field

from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError

SkipCode = Literal[
    "already_replaced",
    "approval_outdated",
    "child_run",
    "does_not_fit",
    "gone",
    "moved_on",
    "outcome_unknown",
    "schedule",
    "still_at_work",
    "trial",
    "unreadable",
]


class Skipped(SabarError):
    """A run is left as it is. Its `cause` may name nodes, and holds none of a run's text."""

    def __init__(self, reason: SkipCode, cause: str, run: str | None = None) -> None:
        """`run` is the parent, child or replacement to look at."""
        super().__init__("conflict", f"{cause}: {run}" if run else cause)
        self.reason, self.cause, self.run = reason, cause, run


class Predecessor(Contract):
    """The run that a replacement stands for."""

    run: str
    first_run: str
    """The first of the line, under whose id they all keep their masks, files and memories."""
    commits: int
    """How many commits the logs of the earlier runs have, added up."""


class CarriedStep(Contract):
    """How a step that had not ended goes on in a replacement."""

    step: str
    restarts: bool = Field(False, exclude_if=not_)
    """It has nothing worth keeping, so it begins afresh."""
    messages: int | None = Field(None, exclude_if=not_)
    """How much of its pass's transcript is kept."""
    listed: tuple[str, ...] = Field((), exclude_if=not_)
    """The tool nodes whose lists of tools still hold."""
    new_call: bool = Field(False, exclude_if=not_)
    """Its call has changed and had no effect, so it takes a new id and idempotency key."""
    changed: bool = Field(False, exclude_if=not_)
    """The node or tool of its call has changed, so no approval of that call holds."""

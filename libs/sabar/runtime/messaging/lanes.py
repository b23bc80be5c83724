"""Lanes: whose work a message is, so that a queue can be shared fairly."""

from contextvars import ContextVar
from typing import NamedTuple

from sabar.contracts.messages import Origin

_AWAITED = "!"


class Lane(NamedTuple):
    """A workflow has two: one for the runs that a caller waits for, and one for the rest."""

    org: str
    name: str
    """Empty for messages that name no workflow, such as a cancel or a timer's wake."""

    @property
    def awaited(self) -> bool:
        return not self.name or self.name.endswith(_AWAITED)


current_lane: ContextVar[Lane] = ContextVar("lane", default=Lane("", ""))  # noqa: B039
"""The lane of the message that is being handled, which its result and its child run inherit."""


def lane_name(origin: Origin) -> str:
    return origin.workflow + _AWAITED if origin.awaited else origin.workflow

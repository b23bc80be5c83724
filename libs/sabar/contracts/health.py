"""How a connection stands while its service is down or limits its rate, and what a call learns."""

from datetime import datetime
from operator import not_
from typing import Literal

from pydantic import Field

from sabar.contracts.base import Contract

CONNECTION_DOWN = "connection_down"
CONNECTION_RATE_LIMITED = "connection_rate_limited"
OUTAGE_CODES = frozenset({CONNECTION_DOWN, CONNECTION_RATE_LIMITED})
"""Why a run awaits a connection, when no person needs to act."""

HealthState = Literal["down", "rate_limited", "recovering", "degraded"]


class Health(Contract):
    """One incident of a connection. A healthy connection has none."""

    state: HealthState
    """With `degraded`, the calls of some nodes keep failing, while other calls succeed."""
    since: datetime
    """When the incident began. Failed probes and relapses leave it as it is."""
    cause: str
    """The code of the latest error."""
    message: str
    """The latest error. It never quotes a request or a response."""
    waiting_runs: int = 0


class Trouble(Contract):
    """Marks a failure as the connection's, in a call that can safely be made again."""

    connection: str
    route: str
    """Names the node's calls among the connection's."""
    limited: bool = False
    sent_at: float | None = None
    """When the request left. None if it never did."""
    next: Literal["turn", "timer", "give_up"] = "turn"
    """It waits to be woken, tries again by itself, or is to blame since other calls succeed."""
    down: bool = False
    """A caller who cannot wait need not try again."""


class Patience(Contract):
    """On a command whose run waits out an outage."""

    held: bool = Field(False, exclude_if=not_)
    """It has waited for its turn already."""
    failed_at: float = Field(0, exclude_if=not_)
    """When it was last sent in vain."""

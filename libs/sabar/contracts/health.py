"""How a connection stands while its service is down, or limits its rate."""

from datetime import datetime
from typing import Literal

from sabar.contracts.base import Contract

HealthState = Literal["down", "rate_limited", "recovering"]


class Health(Contract):
    """One incident of a connection. A healthy connection has none."""

    state: HealthState
    since: datetime
    """When the incident began. Failed probes and relapses leave it as it is."""
    cause: str
    """The code of the latest error."""
    message: str
    """The latest error, without secrets."""
    waiting_runs: int = 0

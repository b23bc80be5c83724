"""The record of one route: the calls that one node makes on a connection, to one model or tool.

Each route is judged by its own calls, so that a broken one holds up no other.
"""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from pydantic import BaseModel

from sabar.contracts.health import Patience
from sabar.contracts.messages import Command
from sabar.runtime.circuits.pace import Pace
from sabar.runtime.circuits.symptoms import Symptom

HOLDING_FAILURES = 2
"""After this many in a row, calls that can wait do. That costs them a second at worst."""
REFUSING_FAILURES = 5
"""After this many, calls that cannot wait fail without being sent."""
SETTLING_SECONDS = 1
"""Calls that begin closer together than this may reach the service in any order."""

_LONGEST_PROBE_SECONDS = 15
_LONGEST_WRITE_SECONDS = 600
_UNTESTED_SECONDS = 300
_LONG_RETRY_AFTER = 5
_BLAMELESS_FAILURES = 20
"""So many in a row were an outage, however short, and not so many bad requests."""
_KEPT_SECONDS = {False: 120, True: 600}


@dataclass(frozen=True, slots=True)
class Caller:
    """What a circuit needs to know of a call."""

    route: str
    call: str
    """The same for each of its tries."""
    model: str = ""
    patience: Patience | None = None
    """None if it cannot wait."""
    once: bool = False
    """It is a write that must not be sent twice."""

    @classmethod
    def of(
        cls, command: Command, *, model: str = "", tool: str = "", once: bool = False
    ) -> "Caller":
        workflow = command.payers[-1].workflow if command.payers else ""
        route = route_of(workflow, command.node, model or tool)
        return cls(route, f"{command.run}/{command.call}", model, command.patience, once)


@lru_cache(4096)
def route_of(workflow: str, node: str, target: str = "") -> str:
    named = f"{workflow}/{node}/{target}".encode(errors="replace")
    return hashlib.blake2b(named, digest_size=8).hexdigest()


class Route(BaseModel):
    symptom: Symptom
    """The latest."""
    model: str = ""
    once: bool = False
    failures: int = 0
    """In a row."""
    only_call: str | None = None
    """Set while they are all one call's, which may be at fault itself."""
    began_at: float = 0
    """When the first of them was sent."""
    latest_at: float = 0
    """When the last of them was sent."""
    failed_at: float = 0
    """When a call, and not a test, last failed."""
    presumed: bool = False
    """It is held because the connection's other routes fail."""
    confirmed: bool = False
    """Its failures have gone on for long enough to count as an outage."""
    doubted_at: float | None = None
    """When another route was first seen to work meanwhile."""
    faulty: bool = False
    """Its unclear failures are its own, so they are passed on."""
    well_at: float = 0
    """When its latest success was sent."""
    recovered_at: float = 0
    """No failure before then is held against its call."""
    relapses: int = 0

    not_before: float = 0
    """The service's `Retry-After`."""
    probes: int = 0
    probe_at: float = 0
    probed_at: float = 0
    risked_writes: int = 0
    pace: Pace | None = None
    touched_at: float = 0

    @property
    def is_blocked(self) -> bool:
        return self.failures >= HOLDING_FAILURES or self.presumed or self.confirmed

    @property
    def refuses(self) -> bool:
        return self.confirmed and (self.failures >= REFUSING_FAILURES or self.presumed)

    @property
    def is_limited(self) -> bool:
        return self.symptom.kind == "limited"

    @property
    def _may_be_one_request(self) -> bool:
        return self.only_call is not None and self.symptom.kind in ("unavailable", "unclear")

    @property
    def untested_at(self) -> float:
        """When a write is risked whatever the test says, as a test can fail for good."""
        return self.failed_at + _UNTESTED_SECONDS * 2.0 ** min(self.risked_writes, 10)

    def holds(self, caller: Caller) -> bool:
        if not self.is_blocked:
            return False
        if caller.patience is None:
            # A lone call keeps the tries that its node gives it.
            return self.refuses and self.only_call != caller.call
        return not self._may_be_one_request or self.only_call == caller.call

    def current_pace(self, now: float) -> Pace | None:
        return self.pace if self.pace and now < self.pace.until else None

    def is_stale(self, now: float) -> bool:
        last = max(
            self.touched_at, self.not_before, self.probe_at, self.pace.until if self.pace else 0
        )
        return now > last + _KEPT_SECONDS[self.is_blocked]

    def count_failure(self, call: str, symptom: Symptom, began_at: float, now: float) -> None:
        was_blocked = self.is_blocked
        if not (self.failures or self.presumed):
            self.only_call, self.began_at, self.doubted_at = call, began_at, None
        elif self.only_call != call:
            self.only_call = None
        self.failures += 1
        self.symptom, self.latest_at = symptom, max(self.latest_at, began_at)
        needed = 3 if symptom.kind != "unclear" else 8 if self.only_call else 5
        has_lasted = self.failures >= needed and now - self.began_at >= SETTLING_SECONDS
        is_announced = (symptom.retry_after or 0) >= _LONG_RETRY_AFTER
        self.confirmed = self.confirmed or has_lasted or is_announced or self.presumed
        if self.is_blocked and not was_blocked:
            self.schedule_probe(now)

    def schedule_probe(self, now: float) -> None:
        self.probe_at = now + min(2.0 ** min(self.probes, 10), _LONGEST_PROBE_SECONDS)

    def begin_probe(self, now: float, *, risks_write: bool) -> None:
        self.probes += 1
        self.probed_at = self.touched_at = now
        self.schedule_probe(now)
        if risks_write:
            pause = _LONGEST_PROBE_SECONDS * 2.0 ** min(self.risked_writes, 10)
            self.probe_at = now + min(pause, _LONGEST_WRITE_SECONDS)
            self.risked_writes += 1

    def spare_write(self, now: float) -> None:
        """The write that was to probe never left."""
        self.risked_writes = max(self.risked_writes - 1, 0)
        self.schedule_probe(now)

    def hurry(self) -> None:
        self.probes = self.risked_writes = 0
        self.probe_at = self.probed_at = 0

    def succeeded(self, began_at: float, now: float, *, is_probe: bool) -> None:
        self.well_at, self.faulty = max(self.well_at, began_at), False
        if is_probe or began_at >= self.latest_at:
            self._recover(now)
        elif self.failures:
            # It was sent before the failures, so it weighs no more than one of them.
            self.failures -= 1
            if not self.failures:
                self._recover(now)
        if pace := self.current_pace(now):
            pace.succeeded(now)

    def _recover(self, now: float) -> None:
        has_queue = self.confirmed or self.presumed or self.failures >= REFUSING_FAILURES
        if has_queue and not self._may_be_one_request:
            if self.is_limited and self.pace:
                self.pace.cut_at = now
                self.pace.extend(now)
            else:
                self.pace = Pace.beginning(now, self.relapses)
                self.relapses += 1
        if self.confirmed or self.failures >= _BLAMELESS_FAILURES:
            self.recovered_at = now
        self.unblock()

    def unblock(self) -> None:
        self.failures = self.risked_writes = 0
        self.presumed = self.confirmed = False
        self.only_call = self.doubted_at = None
        # After an outage, a relapse is probed less eagerly.
        self.probes = 0 if self.is_limited else self.probes // 2

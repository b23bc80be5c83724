"""Decide which of a troubled connection's calls go, from a record that replicas share.

It has no clock and no I/O. A healthy connection has no record.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from sabar.contracts.health import HealthState
from sabar.runtime.circuits.pace import Pace
from sabar.runtime.circuits.route import HOLDING_FAILURES, SETTLING_SECONDS, Caller, Route
from sabar.runtime.circuits.symptoms import Symptom

RELAPSE_SECONDS = 120
"""Trouble that returns within this time is the same incident."""

# Between any two probes of a connection that is down, which makes under one a second in all.
_HELD_PROBE_SECONDS = 3
_AWAITED_PROBE_SECONDS = 2
_NEGLECT_SECONDS = 15
_SILENCE_SECONDS = 3
_SHUT_SECONDS = 90
_READ_TRUST_SECONDS = 20
_SUCCESS_TRUST_SECONDS = 600
_SHOWN_REFUSALS = 3
_MOST_ROUTES = 500
_UNPACED_TURNS = 25

Admission = Literal["go", "probe", "risk", "test"]
"""A `risk` is a probe by a write. With `test`, it goes only if the kind's test passes first."""


@dataclass(frozen=True)
class Refusal:
    symptom: Symptom
    seconds: float
    """Until another try makes sense."""
    down: bool


@dataclass(frozen=True)
class Verdict:
    next: Literal["turn", "timer", "give_up"]
    down: bool = False


class Circuit(BaseModel):
    routes: dict[str, Route] = {}
    """Those that have failed lately."""
    well_at: float = 0
    """When the latest success of any route was sent."""
    answered_at: float = 0
    """When the latest success ended."""
    held_probe_at: float = 0
    awaited_probe_at: float = 0
    woken_at: float = 0
    """When a run was last woken to probe."""
    changed_at: float = 0
    """That of the connection, as last seen."""

    since: float | None = None
    troubled_at: float = 0
    symptom: Symptom | None = None

    @property
    def is_empty(self) -> bool:
        return not self.routes and self.since is None

    def state(self, now: float) -> HealthState | None:
        # Slow successes tell only later that they began after the failures.
        is_silent = self.since is not None or now > self.answered_at + _SILENCE_SECONDS
        # Nothing but 429s, for longer than a limit's window, is an outage too.
        is_down = (not r.is_limited or now > r.began_at + _SHUT_SECONDS for r in self._failing(now))
        if is_silent and any(is_down):
            return "down"
        paces = [pace for route in self.routes.values() if (pace := route.current_pace(now))]
        confirmed = [route for route in self.routes.values() if route.confirmed]
        is_slowed = any(pace.refusals >= _SHOWN_REFUSALS for pace in paces)
        if is_slowed or any(route.is_limited for route in confirmed):
            return "rate_limited"
        if confirmed:
            return "degraded"
        is_blocked = any(route.is_blocked for route in self.routes.values())
        return "recovering" if self.since and (paces or is_blocked) else None

    def began_at(self) -> float | None:
        """When its incident began, or else the failures of its routes."""
        blocked = (route.began_at for route in self.routes.values() if route.is_blocked)
        return self.since or min(blocked, default=None)

    def pace_of(self, key: str, now: float) -> Pace | None:
        return route.current_pace(now) if (route := self.routes.get(key)) else None

    def settle(self, now: float) -> None:
        """Forget what is over, and open or close the incident."""
        self.routes = {key: each for key, each in self.routes.items() if not each.is_stale(now)}
        state = self.state(now)
        if state in (None, "degraded"):
            if now > self.troubled_at + RELAPSE_SECONDS:
                self.since = None
        elif self.since is None or now > self.troubled_at + 1:
            self.since, self.troubled_at = self.began_at() or now, now

    def lets_pass(self, caller: Caller, now: float) -> bool:
        """True if `admit` would let the call go, and change nothing."""
        route = self.routes.get(caller.route)
        if self._precedent(caller, route, now):
            return False
        if route is None:
            return True
        must_queue = caller.patience and not caller.patience.held and route.current_pace(now)
        return not (now < route.not_before or route.holds(caller) or must_queue)

    def admit(self, caller: Caller, now: float) -> Admission | Refusal:
        if self.lets_pass(caller, now):
            return "go"
        if precedent := self._precedent(caller, self.routes.get(caller.route), now):
            self._presume(caller, precedent, now)
        route = self.routes[caller.route]
        if now < route.not_before:
            return Refusal(route.symptom, route.not_before - now, route.refuses)
        if route.holds(caller):
            probe = self._probe_by_held if caller.patience else self._probe_by_awaited
            return probe(route, now)
        if not (caller.patience and (pace := route.current_pace(now))):
            return "go"
        if now < pace.queued_until or not pace.room(now):
            pace.extend(now)
            return Refusal(route.symptom, 1 / pace.rate, down=False)
        pace.take(1, now)
        return "go"

    def failed(
        self,
        caller: Caller,
        admission: Admission,
        symptom: Symptom,
        began_at: float,
        now: float,
        well_at: float = 0,
    ) -> Verdict:
        """Count a call's failure or, for the admission `test`, that of the test before it.

        `well_at` is the route's latest success that the replica knows of.
        """
        is_known = caller.route in self.routes
        route = self._route(caller, symptom, now)
        route.well_at = max(route.well_at, well_at)
        if admission == "test" or (admission == "risk" and symptom.kind == "unreachable"):
            route.spare_write(now)
        if self._is_own_fault(caller, route, symptom, began_at, now):
            return Verdict("give_up")
        self.symptom = symptom
        if symptom.retry_after:
            route.not_before = max(route.not_before, now + symptom.retry_after)
        if symptom.kind == "limited":
            self._slow_down(route, symptom, began_at, now)
        if began_at >= route.well_at:
            if not is_known and any(not each.only_call for each in self._failing(now)):
                route.presumed, route.began_at = True, began_at
                route.schedule_probe(now)
            route.count_failure(caller.call, symptom, began_at, now)
            route.failed_at = route.failed_at if admission == "test" else now
            if symptom.kind == "unreachable" and began_at > self.well_at + SETTLING_SECONDS:
                route.doubted_at = None
        waits = route.is_blocked or symptom.kind == "limited"
        return Verdict("turn" if waits else "timer", route.refuses)

    def succeeded(self, key: str, began_at: float, now: float, *, is_probe: bool = False) -> None:
        """Count a call that the service answered, be it with a refusal of that one call."""
        self.well_at, self.answered_at = max(self.well_at, began_at), now
        for other_key, other in self.routes.items():
            is_news = other.doubted_at is None and began_at >= other.began_at + SETTLING_SECONDS
            if is_news and other_key != key and (other.failures or other.presumed):
                other.doubted_at = began_at
                other.probe_at = min(other.probe_at, now)
        if route := self.routes.get(key):
            route.succeeded(began_at, now, is_probe=is_probe)

    def not_tried(self, caller: Caller, admission: Admission, now: float) -> None:
        """A probe ended without a word from the service, so another call may take its place."""
        if route := self.routes.get(caller.route):
            if admission in ("risk", "test"):
                route.spare_write(now)
            route.probes, route.probe_at = max(route.probes - 1, 0), now

    def hurry(self) -> None:
        """Probe at once, as a person has changed or tested the connection."""
        self.held_probe_at = self.awaited_probe_at = self.woken_at = 0
        for route in self.routes.values():
            route.hurry()
            route.not_before, route.faulty, route.relapses = 0, False, 0
            route.failures = min(route.failures, HOLDING_FAILURES)
            if route.pace:
                route.pace.grow_quickly()

    def route_to_probe(self, waiting: list[str], now: float) -> str | None:
        """Choose, among the routes that runs wait for, the one whose run is to be woken."""
        if now < self.woken_at + _HELD_PROBE_SECONDS:
            return None
        routes = {key: self.routes[key] for key in waiting if key in self.routes}
        due = [k for k, each in routes.items() if each.is_blocked and self._due(each, now) <= now]
        return min(due, key=lambda key: (routes[key].once, routes[key].probed_at), default=None)

    def is_flowing(self, key: str, now: float) -> bool:
        """True if the calls that wait on a route are to go on, and not only to probe."""
        route = self.routes.get(key)
        return not (route and (route.is_blocked or now < route.not_before))

    def room(self, key: str, now: float) -> int:
        """How many of them may be woken at one look."""
        pace = self.pace_of(key, now)
        return (pace.room(now) if pace else _UNPACED_TURNS) if self.is_flowing(key, now) else 0

    def take_turns(self, key: str, waiting: int, now: float) -> int:
        calls = min(waiting, self.room(key, now))
        if pace := self.pace_of(key, now):
            pace.take(calls, now)
            pace.note_queue(now, is_empty=calls == waiting)
        return calls

    def _failing(self, now: float) -> list[Route]:
        """The routes whose outage is confirmed, while no other is known to work."""
        is_trusted = now < self.well_at + _SUCCESS_TRUST_SECONDS
        confirmed = (route for route in self.routes.values() if route.confirmed)
        return [route for route in confirmed if not (route.doubted_at and is_trusted)]

    def _precedent(self, caller: Caller, route: Route | None, now: float) -> Route | None:
        """Give a failing route, if its trouble is to be presumed for the caller's too."""
        if route and (route.is_blocked or route.faulty):
            return None
        for other in self._failing(now):
            if caller.model and other.model == caller.model and now < other.not_before:
                return other
            is_telling = other.only_call is None or other.symptom.kind == "unreachable"
            if caller.patience and is_telling and other.doubted_at is None:
                return other
        return None

    def _presume(self, caller: Caller, precedent: Route, now: float) -> None:
        """Let one call of the route find out, at once, while the others wait."""
        route = self._route(caller, precedent.symptom, now)
        route.symptom, route.presumed, route.probe_at = precedent.symptom, True, now
        route.failures, route.only_call, route.doubted_at = 0, None, None
        route.began_at = route.latest_at = route.failed_at = now
        if caller.model and caller.model == precedent.model:
            route.not_before = precedent.not_before

    def _route(self, caller: Caller, symptom: Symptom, now: float) -> Route:
        if caller.route not in self.routes and len(self.routes) >= _MOST_ROUTES:
            del self.routes[min(self.routes, key=lambda key: self.routes[key].touched_at)]
        route = self.routes.setdefault(caller.route, Route(symptom=symptom, model=caller.model))
        route.once, route.touched_at = caller.once, now
        return route

    def _due(self, route: Route, now: float) -> float:
        """When one of a blocked route's held calls may probe."""
        due = max(route.probe_at, route.not_before)
        if route.doubted_at or not route.confirmed:
            return due
        reads = (each for each in self._failing(now) if not (each.once or each.doubted_at))
        is_down = any(now < each.failed_at + _READ_TRUST_SECONDS for each in reads)
        if route.once and is_down and route.probed_at and route.symptom.kind != "unreachable":
            due = max(due, route.untested_at)  # No write is risked while reads say enough.
        return max(due, self.held_probe_at)

    def _probe_by_held(self, route: Route, now: float) -> Admission | Refusal:
        if now < (due := self._due(route, now)):
            return Refusal(route.symptom, due - now, route.refuses)
        is_free = route.symptom.kind == "unreachable"
        skips_test = is_free or route.doubted_at or now >= route.untested_at
        route.begin_probe(now, risks_write=route.once)
        self.held_probe_at, self.woken_at = now + _HELD_PROBE_SECONDS, 0
        return "probe" if not route.once else "risk" if skips_test else "test"

    def _probe_by_awaited(self, route: Route, now: float) -> Admission | Refusal:
        due = route.probed_at + _AWAITED_PROBE_SECONDS
        # A busy route must not take every probe, as another may be back before it.
        if not route.doubted_at and now < max(route.probed_at, route.failed_at) + _NEGLECT_SECONDS:
            due = max(due, self.awaited_probe_at)
        if now < due:
            return Refusal(route.symptom, due - now, down=True)
        route.probed_at = route.touched_at = now
        self.awaited_probe_at = now + _AWAITED_PROBE_SECONDS
        return "probe"

    def _is_own_fault(
        self, caller: Caller, route: Route, symptom: Symptom, began_at: float, now: float
    ) -> bool:
        """True if the call, or its route, failed both before and after others succeeded."""
        if symptom.kind in ("unreachable", "limited"):
            return False
        is_unclear = symptom.kind == "unclear"
        if is_unclear and route.is_blocked and began_at > (route.doubted_at or began_at):
            route.faulty = route.failures > 0
        if route.faulty:
            others = (each for each in self._failing(now) if each is not route)
            is_trusted = now < self.well_at + _SUCCESS_TRUST_SECONDS and not any(others)
            route.faulty = is_unclear and is_trusted
        if route.faulty:
            route.unblock()
            return True
        failed_at = caller.patience.failed_at if caller.patience else 0
        return route.recovered_at < failed_at < route.well_at

    def _slow_down(self, route: Route, symptom: Symptom, began_at: float, now: float) -> None:
        is_known = route.pace and route.is_blocked
        pace = route.pace if is_known else route.current_pace(now)
        route.pace = pace = pace or Pace.beginning(now)
        if not route.is_blocked:  # A probe says nothing about the rate.
            pace.slow_down(began_at, now, costs_writes=route.once)
        route.symptom = symptom
        pace.refusals += 1
        pace.extend(now)

"""A connection's circuit, its callers and its service, on a clock that the test moves."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from sabar.contracts.health import Patience
from sabar.runtime.circuits.circuit import Circuit, Refusal
from sabar.runtime.circuits.route import Caller
from sabar.runtime.circuits.symptoms import Symptom, of_status

OK, REFUSED = 200, 0
_TICK = 0.1


@dataclass
class Call:
    id: int
    route: str
    waits: bool
    once: bool
    poison: bool
    patience: Patience = field(default_factory=Patience)
    tried_at: float = 0

    @property
    def caller(self):
        patience = self.patience if self.waits else None
        return Caller(self.route, str(self.id), patience=patience, once=self.once)


class World:
    """`answer` maps a call, or None for the kind's test, to a status or (status, Retry-After).

    Held calls are woken as the orchestrator wakes them, and the circuit is stored between changes.
    """

    def __init__(self, answer, *, seconds=0.05):
        self.answer, self.seconds = answer, seconds
        self.circuit, self.now = Circuit(), 1000.0
        self.sent, self.tests = [], []
        self.ended = {}
        self.held = []
        self.incidents = set()
        self._events, self._ids, self._well_at = [], count(), {}
        self._at(0, self._sweep)

    @property
    def state(self):
        return self.circuit.state(self.now)

    @property
    def outcomes(self):
        return Counter(self.ended.values())

    def sent_since(self, at):
        return [call for when, call in self.sent if when >= at]

    def start(self, calls=1, route="a", *, every=0, waits=True, once=False, poison=False):
        made = [Call(next(self._ids), route, waits, once, poison) for _ in range(calls)]
        for n, call in enumerate(made):
            self._at(n * every, self._send, call)
        return made

    def run(self, seconds):
        end = self.now + seconds
        while self._events[0][0] <= end:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
            self.circuit.settle(self.now)
            self.incidents |= {self.circuit.since} - {None}
        self.now = end
        self.circuit = Circuit.model_validate(self.circuit.model_dump(exclude_defaults=True))

    def _at(self, delay, action, *arguments):
        heapq.heappush(self._events, (self.now + delay, next(self._ids), action, arguments))

    def _symptom(self, call):
        answer = 500 if call and call.poison else self.answer(call)
        status, retry_after = answer if isinstance(answer, tuple) else (answer, None)
        if status == REFUSED:
            return Symptom(kind="unreachable", cause="unreachable", message="Refused")
        return None if status == OK else of_status(status, "http_status", retry_after)

    def _send(self, call):
        admission = self.circuit.admit(call.caller, self.now)
        if admission == "test":
            self.tests.append(self.now)
            if symptom := self._symptom(None):
                self.circuit.failed(call.caller, admission, symptom, self.now, self.now)
                return self._hold(call)
            admission = "risk"
        if isinstance(admission, Refusal):
            return self._hold(call) if call.waits else self.ended.update({call.id: "held back"})
        self.sent.append((self.now, call))
        symptom = self._symptom(call)
        seconds = 0.01 if symptom else self.seconds
        return self._at(seconds, self._finish, call, admission, symptom, self.now)

    def _finish(self, call, admission, symptom, began_at):
        circuit, well_at = self.circuit, self._well_at.get(call.route, 0)
        if symptom is None:
            self._well_at[call.route] = max(well_at, began_at)
            circuit.succeeded(call.route, began_at, self.now, is_probe=admission != "go")
            self.ended[call.id] = "done"
            return
        verdict = circuit.failed(call.caller, admission, symptom, began_at, self.now, well_at)
        is_lost = call.once and symptom.kind != "unreachable"
        if is_lost or not call.waits or verdict.next == "give_up":
            self.ended[call.id] = "failed"
            return
        call.tried_at = 0 if symptom.kind == "unreachable" else began_at
        if symptom.kind in ("unavailable", "unclear"):
            call.patience = Patience(held=True, failed_at=began_at)
        if verdict.next == "turn":
            self._hold(call)
        else:
            self._at(symptom.retry_after or 1, self._send, call)

    def _hold(self, call):
        call.patience = call.patience.model_copy(update={"held": True})
        self.held.append(call)

    def _sweep(self):
        circuit, now = self.circuit, self.now
        routes = list(dict.fromkeys(call.route for call in self.held))
        if key := circuit.route_to_probe(routes, now):
            circuit.woken_at = now
            self._wake([min(self._line(key), key=lambda call: (call.tried_at, call.id))])
        for key in routes:
            if circuit.is_flowing(key, now):
                line = sorted(self._line(key), key=lambda call: call.id)
                self._wake(line[: circuit.take_turns(key, len(line), now)])
        self._at(_TICK, self._sweep)

    def _line(self, route):
        return [call for call in self.held if call.route == route]

    def _wake(self, calls):
        woken = {call.id for call in calls}
        self.held = [call for call in self.held if call.id not in woken]
        for call in calls:
            self._at(0.01, self._send, call)

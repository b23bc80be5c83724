"""Put a connection in trouble, as its failing calls would."""

from sabar.runtime.circuits.pace import Pace
from sabar.runtime.circuits.route import Route
from sabar.runtime.circuits.symptoms import Symptom


async def set_outage(platform, org, name, state="down", *, since=None, message="It is down"):
    """`state` is `down`, `rate_limited`, `recovering`, or None for an incident that is over."""

    def change(circuit, now):
        kind = "limited" if state == "rate_limited" else "unreachable"
        symptom = circuit.symptom = Symptom(kind=kind, cause="unreachable", message=message)
        route = Route(symptom=symptom, began_at=now, probed_at=now, probe_at=now + 3600)
        if state == "recovering":
            route.pace = Pace(cut_at=now, until=now + 3600)
        else:
            route.failures, route.confirmed = 5, True
        circuit.routes = {"any": route} if state else {}
        circuit.since = (circuit.since or since or now) if state else None

    await platform.connection_health.change(org, name, change)

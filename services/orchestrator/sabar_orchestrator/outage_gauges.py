"""Measure which connections are down or rate limited, and how many runs wait for them."""

import time

from sabar.runtime.observability import metrics
from sabar.runtime.storage.connection_health import ConnectionHealth
from sabar.runtime.storage.summaries.outages import OutageWaits


async def measure_outages(health: ConnectionHealth, waits: OutageWaits) -> None:
    circuits, counts = await health.circuits(), await waits.counts()
    metrics.CONNECTION_STATE.clear()
    for (org, name), circuit in circuits.items():
        if state := circuit.state(time.time()):
            metrics.CONNECTION_STATE.labels(org, name, state).set(1)
    metrics.OUTAGE_RUNS.clear()
    for (org, name), runs in counts.items():
        metrics.OUTAGE_RUNS.labels(org, name).set(runs)

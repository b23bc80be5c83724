"""Lists the queues that Sabar replaced, from the orchestrators' logs, each with its reason."""

import json
from datetime import datetime


def logged(logs, event):
    return [
        json.loads(line)
        for file in logs.glob("orchestrator-*.log*")
        for line in file.read_text().splitlines()
        if event in line
    ]


def replacements(logs, faults):
    """Yield a line for each. A symptom's start is known only to within a lease."""
    found = logged(logs, "replacing a queue")
    for each in sorted(found, key=lambda each: each["timestamp"]):
        noticed = datetime.fromisoformat(each["timestamp"]).timestamp() - each["seconds"]
        earlier = [fault for fault in faults if fault["at"] <= noticed]
        of_nats = [fault for fault in earlier[:-1] if "NATS" in fault["name"]]
        named = (f"fault {f['number']} ({f['name']})" for f in [*earlier[-1:], *of_nats[-1:]])
        after = ", and ".join(named) or "no fault"
        yield f"{each['queue']}: {each['reason']} ({each['detail']}), noticed after {after}"

"""Word the state of a connection that is down or rate limited."""

from datetime import datetime

from sabar.contracts.base import Json

_STATES = {"rate_limited": "rate limited", "degraded": "failing for some nodes"}


def outage_line(outage: Json) -> str:
    state, since = outage["state"], datetime.fromisoformat(outage["since"])
    began = "after trouble since" if state == "recovering" else "since"
    return (
        f"{_STATES.get(state, state)} {began} {since:%Y-%m-%d %H:%M:%S} UTC, "
        f"runs waiting: {outage['waiting_runs']:,}. {outage['message']}"
    )

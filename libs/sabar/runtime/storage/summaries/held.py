"""The field `held` of a summary: the connections that its run waits for, and since when."""

from collections.abc import AsyncIterator

from pymongo import IndexModel

from sabar.contracts.failures import CONSENT_NEEDED
from sabar.contracts.health import OUTAGE_CODES
from sabar.contracts.personal_grants import holder_of
from sabar.engine.machine.state import RunState
from sabar.runtime.storage.database import Document, Table

HELD_INDEX = IndexModel(["held.on", "held.since"], sparse=True)


def held_field(state: RunState) -> list[Document]:
    """A wait for the speaker's own grant is on `name/holder`, so nobody else's ends it."""
    speaker = state.origin.speaker if state.origin else None
    awaited = [each for step in state.running if step.hold for each in step.hold.awaiting]
    personal = {each.connection for each in awaited if each.code == CONSENT_NEEDED}
    holder = f"/{holder_of(speaker)}" if speaker and personal else ""
    return [
        {"on": f"{state.org}/{name}{holder if name in personal else ''}", "since": since}
        for name, since in state.held_since.items()
        if any(each.connection == name and each.code not in OUTAGE_CODES for each in awaited)
    ]


def held_on(summary: Document) -> list[str]:
    """The names of the connections that a summary's run waits for, be it for an outage."""
    waits = (*summary.get("held", ()), *summary.get("outage_waits", ()))
    return list(dict.fromkeys(each["on"].split("/")[1] for each in waits))


class HeldRuns:
    """Find the runs of all organisations whose calls a connection holds back."""

    def __init__(self, table: Table) -> None:
        self._table = table

    async def connections(self) -> list[tuple[str, str]]:
        """List the organisation and the name of each connection that a run waits for."""
        found = await self._table.unjournaled.distinct("held.on", {"held.on": {"$gt": ""}})
        return [(org, name) for org, _, name in (each.partition("/") for each in found)]

    async def sent_before(self, org: str, name: str, at: float) -> AsyncIterator[tuple[str, int]]:
        """Give each run with a held call that was sent before a time, and the length of its log."""
        query = {"held": {"$elemMatch": {"on": f"{org}/{name}", "since": {"$lt": at}}}}
        async for each in self._table.unjournaled.find(query, {"seq": 1}):
            yield each["_id"], each["seq"]

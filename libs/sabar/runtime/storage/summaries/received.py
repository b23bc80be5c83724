"""The field `received_by` of a summary: the channel's trigger whose message started its run."""

from pymongo import IndexModel

from sabar.contracts.messages import StartRun
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.summaries.filters import any_of
from sabar.runtime.storage.tombstones import since_generation

RECEIVED_INDEX = IndexModel(
    ["org", "workflow", "received_by", "order"],
    partialFilterExpression={"received_by": {"$gt": ""}},
)


def received_field(start: StartRun) -> Document:
    return {"received_by": start.origin.trigger} if start.origin.incoming else {}


class ReceivedMessages:
    def __init__(self, table: Table) -> None:
        self._table = table

    async def last_at(self, org: str, workflow: str, generation: int, node: str) -> float | None:
        """When a message last came, of those whose runs are still kept."""
        query = {"workflow": workflow, "received_by": any_of([node]), "forked_from": None}
        found = await self._table.latest(org).find(
            query | since_generation(generation), {"created_at": 1}, sort=[("order", -1)], limit=1
        )
        return found[0]["created_at"] if found else None

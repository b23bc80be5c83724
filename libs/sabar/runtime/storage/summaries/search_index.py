"""The indexes that the search reads, and the fields of a summary that fill them.

| Field | Meaning |
|---|---|
| `terms` | The run's words and tags. Without it, the run has yet to be indexed |
| `tags`, `sender`, `input_start` | What a list shows |

A healthy run writes each index once, as it is stored: no key or filter has a field that changes
with its progress. Only a run that has an error is in the partial ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

from pymongo import IndexModel, UpdateOne

from sabar.contracts.messages import Origin
from sabar.engine.machine.state import RunState
from sabar.runtime.finding.listings import Listings
from sabar.runtime.storage.database import Document, Table

_SHOWN = ("tags", "sender", "input_start")


@dataclass(frozen=True)
class Index:
    name: str
    keys: tuple[str, ...]
    only: Document | None = None
    """What a run must match to be in it."""

    @classmethod
    def of(cls, *keys: str) -> "Index":
        """Name an index that another module makes."""
        return cls("_".join(f"{key}_1" for key in keys), keys)

    @property
    def leading(self) -> tuple[str, ...]:
        """The keys whose values say where a scan starts and ends."""
        return tuple(takewhile(lambda key: key != "order", self.keys))


_PLACE = ("org", "workflow", "order")


def _of_failures(name: str, *first: str) -> Index:
    """With the cause in its keys, failures are filtered and grouped without reading a summary."""
    cause = ("error.code", "error.node", "status", "version", "replaced_by")
    return Index(name, tuple(dict.fromkeys((*first, *_PLACE, *cause))), {"error.code": {"$gt": ""}})


BY_TERM = Index("find_term", ("terms", *_PLACE))
BY_VERSION = Index("find_version", ("version", *_PLACE))
BY_TRACE = Index("find_trace", ("trace_id",))
REPLACED = Index("find_replaced", _PLACE, {"replaced_by": {"$gt": ""}})
FAILURES = _of_failures("find_failure")
FAILURES_BY_TERM = _of_failures("find_failure_term", "terms")
BY_CAUSE = {
    "error.code": _of_failures("find_failure_code", "error.code"),
    "error.node": _of_failures("find_failure_node", "error.node"),
}
_ALL = BY_TERM, BY_VERSION, BY_TRACE, REPLACED, FAILURES, FAILURES_BY_TERM, *BY_CAUSE.values()


class SearchIndex:
    def __init__(self, table: Table, listings: Listings) -> None:
        self._table = table
        self._listings = listings

    async def build(self) -> None:
        """Make the indexes. It can take minutes, so no service waits for it to start."""
        models = [
            IndexModel(
                list(index.keys),
                name=index.name,
                **({"partialFilterExpression": index.only} if index.only else {}),
            )
            for index in _ALL
        ]
        await self._table.unscoped.create_indexes(models)

    async def first_fields(self, org: str, origin: Origin) -> Document:
        return await self._listings.if_possible(org, origin)

    async def follow(self, before: RunState, state: RunState, *, again: bool) -> None:
        """Index a channel's message anew, once it has its transcript, files and sender's name.

        `again` is for a message that came twice, as it does after a crash just before this.
        """
        org, run, origin = state.org, state.run, state.origin
        if not (origin and origin.turn and origin.speaker) or origin.incoming:
            return
        first = before.origin if before.origin and before.origin.incoming else None
        if not (first or again):
            return
        fields = await self._listings.if_possible(org, origin)
        if first and fields == await self._listings.if_possible(org, first):
            return
        gone = dict.fromkeys({"terms", *_SHOWN} - fields.keys(), "")
        change = {"$set": fields, "$unset": gone}
        await self._table.of(org).update_all({"_id": run, "erased": None}, change)

    async def unindexed(self, limit: int) -> list[tuple[str, str]]:
        """List runs of all organisations that have no terms, each workflow's newest first."""
        query = {"terms": None, "workflow": {"$gt": ""}}
        backwards = [(key, -1) for key in BY_TERM.keys]
        found = self._table.unjournaled.find(
            query, {"org": 1}, hint=BY_TERM.name, sort=backwards, limit=limit
        )
        return [(each["org"], each["_id"]) async for each in found]

    async def fill(self, fields: Mapping[tuple[str, str], Document]) -> None:
        """Index these runs, unless they have been indexed or erased meanwhile."""
        updates = [
            UpdateOne({"_id": run, "org": org, "terms": None, "erased": None}, {"$set": given})
            for (org, run), given in fields.items()
        ]
        await self._table.update_each(updates)

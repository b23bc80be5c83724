"""Page through and count the runs that a filter matches."""

from collections.abc import Callable

from sabar.contracts.pages import Page
from sabar.contracts.run_filters import RunFilter
from sabar.contracts.runs import RunSummary
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.summaries.ids import order_at
from sabar.runtime.storage.tombstones import since_generation

_LIGHT = {"start": 0, "said": 0, "reply": 0, "files": 0, "terms": 0}


class RunSearch:
    """Find runs. `first_generation` hides those of earlier workflows of the same name."""

    def __init__(self, table: Table, read: Callable[[Document], RunSummary]) -> None:
        self._table = table
        self._read = read

    async def page(
        self, org: str, wanted: RunFilter, after: str | None, limit: int, first_generation: int = 0
    ) -> Page[RunSummary]:
        """List matches, newest first. A page may be short or empty: only `next` tells the end."""
        documents, cursor = await self._table.latest(org).page(
            {"$and": [_query(wanted, first_generation)]},
            _LIGHT,
            by="order",
            after=after,
            limit=limit,
            descending=True,
        )
        return Page(items=[self._read(document) for document in documents], next=cursor)

    async def count(self, org: str, wanted: RunFilter, first_generation: int = 0) -> int:
        return await self._table.latest(org).count(_query(wanted, first_generation))


def _query(wanted: RunFilter, first_generation: int) -> Document:
    equal = {
        "_id": wanted.id,
        "workflow": wanted.workflow,
        "status": wanted.status,
        "version": wanted.version,
        "conversation": wanted.conversation,
        "error.code": wanted.error,
        "error.node": wanted.node,
    }
    query: Document = {name: value for name, value in equal.items() if value}
    if terms := [*wanted.tag, *(wanted.q or "").casefold().split()]:
        query["terms"] = {"$all": terms}
    period = {"$gte": wanted.since, "$lt": wanted.until}
    if bounds := {side: order_at(at.timestamp()) for side, at in period.items() if at}:
        query["order"] = bounds
    if wanted.replaced is not None:
        query["replaced_by"] = {"$ne": None} if wanted.replaced else None
    return query | since_generation(first_generation) | {"erased": None}

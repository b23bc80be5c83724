"""Release holds, and erase the items that no other hold covers. Each step can be repeated."""

from collections.abc import Sequence

from pymongo import ASCENDING

from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.histories.spans import Span, by_book, page_id, page_of, without

BY_BOOK = [("books", ASCENDING), ("depth", ASCENDING)]

_BATCH = 200
_HOLD = dict.fromkeys(("run", "spans", "books", "digest", "depth"), "")


class ListEraser:
    def __init__(self, table: Table) -> None:
        self._table = table

    async def release(self, org: str, query: Document) -> None:
        """Mark, then look: of two erasers, or an eraser and a writer, one sees the other's work."""
        table = self._table.of(org)
        query = {"run": {"$exists": True}} | query
        while holds := await table.find(query, {"spans": 1, "nonce": 1}, limit=_BATCH):
            these = _these(holds)
            await table.update_all(these, {"$set": {"released": True}, "$unset": {"key": ""}})
            spans = (Span(*span) for hold in holds for span in hold["spans"])
            for book, released in by_book(spans).items():
                await self._erase_unheld(org, book, released)
            await table.delete(these | {"items": {}})
            await table.update_all(these, {"$unset": _HOLD})
            # Another eraser leaves a page that it has emptied while the hold is still on it.
            await table.delete(these | {"items": {}})

    async def _erase_unheld(self, org: str, book: str, spans: list[Span]) -> None:
        table = self._table.of(org)
        # A page's own hold covers all of it. Read before the holds, so that none is a later page.
        ids = {"$gte": page_id(book, spans[0].pages[0]), "$lte": page_id(book, spans[-1].pages[-1])}
        pages = await table.find({"_id": ids, "released": True}, {"count": 1, "nonce": 1})
        unheld = await self._unheld(org, book, spans) if pages else []
        emptied, touched = list[Document](), list[Document]()
        for page in pages:
            number, count = page_of(page["_id"])[1], page["count"]
            indexes = [index for span in unheld for index in span.indexes(number, count)]
            if len(indexes) == count:
                emptied.append(page)
            elif indexes:
                touched.append(page)
                gone = {f"items.{index}": "" for index in indexes}
                await table.update_all(_these([page]), {"$unset": gone})
        if emptied:
            await table.update_all(_these(emptied), {"$set": {"items": {}}})
        if emptied or touched:
            await table.delete(_these(emptied + touched) | {"items": {}, "run": None})

    async def _unheld(self, org: str, book: str, spans: list[Span]) -> list[Span]:
        """Take from these spans what the book's holds cover.

        A hold is deeper than its base, and is stored before that is released. So a scan by depth
        that finds a base released, however lately, has yet to reach the holds that rely on it.
        """
        query = {"books": book, "org": org, "released": None}
        holds = self._table.unscoped.find(query, {"spans": 1}, sort=[("depth", 1)], hint=BY_BOOK)
        async with holds:
            async for hold in holds:
                for held in hold["spans"]:
                    spans = list(without(spans, Span(*held)))
                if not spans:
                    break
        return spans


def _these(documents: Sequence[Document]) -> Document:
    ids, nonces = ([each[field] for each in documents] for field in ("_id", "nonce"))
    return {"_id": {"$in": ids}, "nonce": {"$in": nonces}}

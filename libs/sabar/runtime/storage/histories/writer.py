"""Store a list as the items that an earlier one, its base, does not have.

1. One insert stores the hold and its page. The page's id is the next of its base's book, or else,
   if another writer took that, the first of a new book.
2. The base is read again. If it is still held, whoever releases it will see the new hold, and spare
   the items that they share. If not, those may be gone, and the list is stored whole.
3. Only then does the hold get its `key`, by which a later list finds it as a base.

A hold belongs to its run from step 1, so what a crash leaves is erased with that run.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from operator import eq

from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.database import Document, Table, stamped
from sabar.runtime.storage.histories.eraser import ListEraser
from sabar.runtime.storage.histories.pages import Books, Page, Pages, StoredList, off_loop
from sabar.runtime.storage.histories.spans import (
    Place,
    compacted,
    matches,
    page_id,
    page_of,
    spans_of,
)

_BOOK_PAGES = 1000
"""Bounds the holds that an eraser reads for one book."""
_LARGEST_PAGE = 12 * 1024 * 1024
_FIELD_BYTES = 16
_SOURCE_HOLDS = 50
_NOTHING = StoredList((), (), {})


@dataclass(frozen=True)
class Lineage:
    """Where to look for a list's base. A wrong one costs room, and changes no content."""

    key: str
    """What the list is to be found by."""
    earlier: Sequence[str] = ()
    """Other keys that its base may have."""
    source: str | None = None
    """For a fork, the run whose lists it begins with."""

    @property
    def keys(self) -> list[str]:
        return [self.key, *self.earlier]


class ListWriter:
    def __init__(self, table: Table, pages: Pages, eraser: ListEraser) -> None:
        self._table = table
        self._pages = pages
        self._eraser = eraser
        self._inserts = Batcher(table.insert_each)

    async def put(
        self, org: str, run: str, items: Sequence[str], lineage: Lineage
    ) -> Document | None:
        """Give a hold of the run on these items. None if what is new does not fit a document."""
        base = await self._base(org, lineage)
        known = (base and await self._pages.read(org, base)) or _NOTHING
        if base and base["run"] == run and known.items == items:
            return base
        own = {"run": run, "depth": base["depth"] + 1 if base else 0}
        places = await off_loop(org, len(items), partial(_places_in, known, items))
        hold = None
        if base and any(places):
            next_page = _next_page(base, known) if base["key"] in lineage.keys else None
            hold = await self._insert(org, own, items, places, known.books, next_page)
            if hold and not await self._is_held(org, base):
                await self._eraser.release(org, _this(hold))
                hold = None
        hold = hold or await self._insert(org, own, items, [None] * len(items), {}, None)
        if hold:
            published = {"$set": {"key": lineage.key}}
            await self._table.latest(org).update_all(_this(hold) | {"released": None}, published)
        return hold

    async def _base(self, org: str, lineage: Lineage) -> Document | None:
        holds, fields = self._table.latest(org), {"items": 0}
        query: Document = {"key": {"$in": lineage.keys}}
        found = await holds.find(query, fields, sort=[("depth", -1)], limit=1)
        if not found and lineage.source:
            query = {"run": lineage.source, "key": {"$exists": True}}
            found = await holds.find(query, fields, limit=_SOURCE_HOLDS)
        return max(found, key=partial(_closeness, lineage.key), default=None)

    async def _is_held(self, org: str, hold: Document) -> bool:
        query = _this(hold) | {"released": None}
        return await self._table.of(org).get(query, {"_id": 1}) is not None

    async def _insert(
        self,
        org: str,
        own: Document,
        items: Sequence[str],
        places: Sequence[Place | None],
        books: Books,
        next_page: str | None,
    ) -> Document | None:
        new = [item for item, place in zip(items, places, strict=True) if place is None]
        if sum(len(item.encode()) + _FIELD_BYTES for item in new) > _LARGEST_PAGE:
            return None
        id_ = next_page if new else None
        while True:
            page = {"_id": id_ or page_id(secrets.token_urlsafe(12), 0), "count": len(new)}
            page["items"] = {str(index): item for index, item in enumerate(new)}
            hold, stored = await off_loop(
                org, len(items), partial(_held, page, items, places, books)
            )
            if await self._inserts.submit(stamped(org, hold | own)):
                self._pages.keep(org, stored.books)
                return hold
            id_ = None


def _places_in(known: StoredList, items: Sequence[str]) -> Sequence[Place | None]:
    found = matches(known.items, items)
    return compacted([None if index is None else known.places[index] for index in found])


def _held(
    page: Document, items: Sequence[str], shared: Sequence[Place | None], known: Books
) -> tuple[Document, StoredList]:
    """Add to a page the hold on a list, whose items are shared or else in that page."""
    own = Page.of(page)
    unused = iter(own.places)
    places = [place or next(unused) for place in shared]
    books: Books = {}
    for place, old in zip(places, shared, strict=True):
        books.setdefault(place.book, {})[place.page] = known[old.book][old.page] if old else own
    stored = StoredList(places, items, books)
    hold = {"spans": spans_of(places), "books": list(books), "digest": stored.digest}
    return page | hold | {"nonce": secrets.token_urlsafe(6)}, stored


def _this(hold: Document) -> Document:
    """Match one hold, and no later one that took its id after it was erased."""
    return {"_id": hold["_id"], "nonce": hold["nonce"]}


def _next_page(base: Document, known: StoredList) -> str | None:
    book, page = page_of(base["_id"]) if base["count"] else known.places[-1][:2]
    return page_id(book, page + 1) if page + 1 < _BOOK_PAGES else None


def _closeness(key: str, hold: Document) -> int:
    """Count the characters that two keys begin with alike."""
    return sum(takewhile(bool, map(eq, key, hold["key"])))

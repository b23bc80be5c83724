"""Read the items that a hold covers, through a cache that the hold's digest checks."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from cachetools import TTLCache

from sabar.runtime.hosting.heavy_work import in_thread
from sabar.runtime.storage.database import Document, Table
from sabar.runtime.storage.histories.spans import Place, Span, page_id, page_of

T = TypeVar("T")

_CACHE_BYTES = 32 * 1024 * 1024
_ITEM_BYTES = 1200
"""What a parsed item takes in memory, besides its text."""
_INLINE_ITEMS = 500


@dataclass(slots=True)
class Page:
    places: list[Place]
    items: dict[int, str]
    parsed: dict[int, object] = field(default_factory=dict)
    weight: int = field(init=False)

    def __post_init__(self) -> None:
        self.weight = sum(2 * len(item) + _ITEM_BYTES for item in self.items.values())

    @classmethod
    def of(cls, document: Document) -> "Page":
        (book, page), count = page_of(document["_id"]), document["count"]
        items = {int(index): item for index, item in document["items"].items()}
        return cls([Place(book, page, index, count) for index in range(count)], items)


Books = dict[str, dict[int, Page]]


@dataclass(frozen=True, slots=True)
class StoredList:
    """A list's items as JSON, each with its place."""

    places: Sequence[Place]
    items: Sequence[str]
    books: Books

    @property
    def digest(self) -> bytes:
        # With the pages' sizes, as a page that was erased may be written again with other items.
        sizes = str([place.items for place in self.places])
        return hashlib.sha256("\n".join((sizes, *self.items)).encode()).digest()[:16]

    async def parse(self, org: str, read: Callable[[str], object]) -> list[object]:
        """Give the items as objects, which the lists that have the same ones share."""
        parsed = [self.books[place.book][place.page].parsed for place in self.places]
        pairs = list(zip(parsed, self.places, strict=True))
        new = [at for at, (known, place) in enumerate(pairs) if place.item not in known]
        values = await off_loop(org, len(new), lambda: [read(self.items[at]) for at in new])
        for at, value in zip(new, values, strict=True):
            parsed[at][self.places[at].item] = value
        return [known[place.item] for known, place in pairs]


async def off_loop(org: str, items: int, work: Callable[[], T]) -> T:
    """Work in a thread if the items are many, so that other runs are not held up."""
    return await in_thread(org, work) if items > _INLINE_ITEMS else work()


def _weight(pages: dict[int, Page]) -> int:
    return min(sum(page.weight for page in pages.values()), _CACHE_BYTES // 2)


class Pages:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._books: TTLCache[tuple[str, str], dict[int, Page]] = TTLCache(
            _CACHE_BYTES, 300, getsizeof=_weight
        )

    async def read(self, org: str, hold: Document) -> StoredList | None:
        """None if its run is being erased."""
        spans = [Span(*each) for each in hold["spans"]]
        cached = {span.book: self._books.get((org, span.book), {}) for span in spans}
        for known in (cached, {}):
            books = await self._with_missing(org, spans, known)
            if (found := _assembled(spans, books)) and found.digest == hold["digest"]:
                self.keep(org, books)
                return found
        return None

    def keep(self, org: str, books: Books) -> None:
        """Cache these pages in place of their books' others, which a window has left behind."""
        for book, pages in books.items():
            self._books[org, book] = pages

    async def _with_missing(self, org: str, spans: Iterable[Span], known: Books) -> Books:
        books: Books = {}
        missing = set[str]()
        for span in spans:
            cached, pages = known.get(span.book, {}), books.setdefault(span.book, {})
            pages |= {page: cached[page] for page in span.pages if page in cached}
            missing.update(page_id(span.book, page) for page in span.pages if page not in cached)
        if missing:
            query = {"_id": {"$in": list(missing)}}
            found = await self._table.latest(org).find(query, {"items": 1, "count": 1})
            for page in await off_loop(org, len(found), lambda: [Page.of(each) for each in found]):
                for first in page.places[:1]:
                    books[first.book][first.page] = page
        return books


def _assembled(spans: Iterable[Span], books: Books) -> StoredList | None:
    places, items = list[Place](), list[str]()
    try:
        for span in spans:
            for number in span.pages:
                page = books[span.book][number]
                for index in span.indexes(number, len(page.places)):
                    places.append(page.places[index])
                    items.append(page.items[index])
    except KeyError:
        return None
    return StoredList(places, items, books)

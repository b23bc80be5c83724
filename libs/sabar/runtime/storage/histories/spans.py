"""Address the items of a list as ranges in books of pages, and find those that another list has."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

PAGE_ITEMS = 1_000_000
"""More than a page can have. An item's position is its page's number times this, plus its index."""
MOST_SPANS = 48

_LEAST_MATCH_CHARS = 100
"""A shorter match would take more room as a span than as a copy."""
_TRIED_MATCHES = 8


class Span(NamedTuple):
    """The items of a book from one position up to another."""

    book: str
    start: int
    stop: int

    @property
    def pages(self) -> range:
        return range(self.start // PAGE_ITEMS, (self.stop - 1) // PAGE_ITEMS + 1)

    def indexes(self, page: int, count: int) -> range:
        """Give the indexes that it covers in a page of `count` items."""
        first = page * PAGE_ITEMS
        return range(max(self.start - first, 0), min(self.stop - first, count))


class Place(NamedTuple):
    """Where an item is stored."""

    book: str
    page: int
    item: int
    items: int
    """How many its page was written with."""

    @property
    def position(self) -> int:
        return self.page * PAGE_ITEMS + self.item

    def follows(self, other: "Place") -> bool:
        if self.item:
            return self[:2] == other[:2] and self.item == other.item + 1
        return (self.book, self.page - 1, other.items - 1) == other[:3]


def page_id(book: str, page: int) -> str:
    return f"{book}/{page:03d}"


def page_of(id_: str) -> tuple[str, int]:
    book, _, page = id_.partition("/")
    return book, int(page)


def spans_of(places: Sequence[Place]) -> list[Span]:
    bounds = ((places[each[0]], places[each[-1]]) for each in _stretches(places))
    return [Span(first.book, first.position, last.position + 1) for first, last in bounds]


def compacted(places: Sequence[Place | None]) -> Sequence[Place | None]:
    """Give up the end of a list that is in too many pieces, so that it is stored again as one.

    Each piece that stays is longer than all after it, so an item is copied only a few times.
    """
    stretches = list(_stretches(places))
    if len(stretches) <= MOST_SPANS:
        return places
    kept = next(each.start for each in stretches if len(each) < len(places) - each.stop)
    return [*places[:kept], *[None] * (len(places) - kept)]


def _stretches(places: Sequence[Place | None]) -> Iterator[range]:
    """Cut a list where it takes a new span. Items with no place yet will follow one another."""
    start = 0
    for at in range(1, len(places)):
        before, place = places[at - 1], places[at]
        if not (place.follows(before) if place and before else place is before):
            yield range(start, at)
            start = at
    if places:
        yield range(start, len(places))


def matches(known: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """For each wanted item, give the index of an equal known one. None is given twice."""
    free: list[str | None] = list(known)
    where = defaultdict[str, deque[int]](deque)
    for index, item in enumerate(known):
        where[item].append(index)

    def stretch(start: int, at: int) -> range:
        stop = start
        while stop < len(free) and at < len(wanted) and free[stop] == wanted[at]:
            stop, at = stop + 1, at + 1
        return range(start, stop)

    found: list[int | None] = []
    while (at := len(found)) < len(wanted):
        starts = where[wanted[at]]
        while starts and free[starts[0]] is None:
            starts.popleft()
        tried = (stretch(start, at) for start in islice(starts, _TRIED_MATCHES))
        best = max(tried, key=len, default=range(0))
        if sum(len(known[index]) for index in best) < _LEAST_MATCH_CHARS:
            found.append(None)
            continue
        found += best
        free[best.start : best.stop] = [None] * len(best)
    return found


def by_book(spans: Iterable[Span]) -> dict[str, list[Span]]:
    """Group spans by their book, and join those that overlap."""
    books: dict[str, list[Span]] = {}
    for book, own in groupby(sorted(spans), key=lambda span: span.book):
        joined = books[book] = []
        for span in own:
            if joined and span.start <= joined[-1].stop:
                joined[-1] = joined[-1]._replace(stop=max(span.stop, joined[-1].stop))
            else:
                joined.append(span)
    return books


def without(spans: Iterable[Span], taken: Span) -> Iterator[Span]:
    for span in spans:
        if span.book != taken.book:
            yield span
            continue
        if span.start < taken.start:
            yield span._replace(stop=min(span.stop, taken.start))
        if span.stop > taken.stop:
            yield span._replace(start=max(span.start, taken.stop))
